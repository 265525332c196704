"""Tests the choice between inline work, one subagent and several, with its reason, in six cases."""

from collections.abc import Iterator

from autograder.judging import Exercise, Namespace, Run, shown

exercise = Exercise(
    id="isolate-or-not",
    title="Isolate, or not?",
    names=("isolation_choices",),
    hints=(
        "For each job: how much has to be read, and how much of that does the main agent need "
        "afterwards?",
        "Isolation helps when the process is much larger than the conclusion. Several subagents "
        "help only when no part depends on what another part decides.",
        "Is it all in the window already, or needed there word for word? Inline.\n"
        "Do the parts have to agree with each other while they are written? Inline.\n"
        "Is it several large jobs that share nothing? Parallel.\n"
        "Is it one large job with a small result? Isolate.",
    ),
)

WAYS = ("inline", "isolate", "parallel")
REASONS = ("bulk", "coupled", "independent", "known", "verbatim")

# For each case: the way, the reason, and the question that leads to them.
_CASES = {
    "deprecated-class": ("isolate", "bulk", "How much is read, and how much is needed later?"),
    "off-by-one": ("inline", "known", "Is there anything new to read?"),
    "three-libraries": ("parallel", "independent", "Does any part need another's result?"),
    "new-interface": ("inline", "coupled", "Can either part be written without the other?"),
    "test-log": ("isolate", "bulk", "How much of the output will anyone look at again?"),
    "contract": ("inline", "verbatim", "What could a summary leave out?"),
}
# Wrong ways that the case's own question would not lead away from.
_OTHER_QUESTIONS = {
    ("deprecated-class", "parallel"): "Could a second subagent start before the first has read?",
    ("test-log", "parallel"): "There is one log. What would a second subagent do?",
    ("three-libraries", "isolate"): "It must be quick. Must one part wait for another?",
    ("three-libraries", "inline"): "How much is read, and how much is needed later?",
}


@exercise.scenario
def choices(code: Namespace, seed: int) -> Iterator[Run]:
    yield Run("isolation_choices").watch(lambda: code["isolation_choices"])


def _problem(case: str, choice: object) -> str | None:
    way, reason, question = _CASES[case]
    if choice is None:
        return f"“{case}” has no answer. Expected a pair: (way, reason)."
    if not (isinstance(choice, list) and len(choice) == 2):
        return f"“{case}” is {shown(choice)}. Expected a pair: (way, reason)."
    words = [str(word).strip().lower() for word in choice]
    for part, word, allowed in zip(("way", "reason"), words, (WAYS, REASONS), strict=True):
        if word not in allowed:
            return f"“{case}” has {shown(word)} as its {part}. Use one of: {', '.join(allowed)}."
    if words[0] != way:
        question = _OTHER_QUESTIONS.get((case, words[0]), question)
        return f"For “{case}” you chose “{words[0]}”, and another way is better. {question}"
    if words[1] != reason:
        return f"For “{case}”, “{way}” is right, but not because of “{words[1]}”. {question}"
    return None


def _problems(run: Run, *cases: str) -> str | None:
    if not isinstance(run.value, dict):
        return f"{run.name} is {shown(run.value)}. Expected a dict with a pair for each job."
    return "\n".join(filter(None, (_problem(case, run.value.get(case)) for case in cases))) or None


# The two cases of a check differ in way and in reason, so one answer for all earns nothing.
@exercise.check("deprecated-class and off-by-one", 1, on=choices)
def search_and_fix(run: Run) -> str | None:
    return _problems(run, "deprecated-class", "off-by-one")


@exercise.check("three-libraries and new-interface", 1, on=choices)
def jobs_in_parts(run: Run) -> str | None:
    return _problems(run, "three-libraries", "new-interface")


@exercise.check("test-log and contract", 1, on=choices)
def long_texts(run: Run) -> str | None:
    return _problems(run, "test-log", "contract")
