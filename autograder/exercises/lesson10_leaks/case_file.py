"""Tests that the harness of the learner's case keeps its promises, and no longer leaks."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from autograder.exercises.lesson10_leaks._cases import Case, case_named, id_key
from autograder.exercises.lesson10_leaks._trial import (
    QUERIES,
    Dispatch,
    Evidence,
    Trial,
    scenario,
)
from autograder.judging.attempts import outcome_of, shown
from autograder.judging.legacy import Cases, Check, Exercise, Hints
from cleanwindow.messages import strings_in
from cleanwindow.testing.report import Finding

POINTS = 12
ORDINARY, ENDING, LATER = range(3)
"""Where a leak shows. These are also the groups from which a case's leaks are drawn."""

_QUESTIONS = (
    "Follow one dispatch that goes well. What goes into the first request, what goes into the "
    "report, and what else does the main agent hold?",
    "In how many ways can the subagent's loop end? What does the harness do after each?",
    "What does the harness still hold when a dispatch is over? And is `dispatch` the only way in?",
)


def _case(evidence: Evidence) -> Case | None:
    return case_named(evidence["case"] or "")


def _leaks(evidence: Evidence, group: int) -> list[Finding]:
    """What an ordinary dispatch leaks shows on the other paths too, but counts only once."""
    direct, *background = (trial["findings"] for trial in evidence["trials"])
    groups: tuple[list[Finding], ...] = ([], [], [])
    usual = [f for f in direct if f["path"] in ("no_tools", "finished") and f["kind"] != "between"]
    groups[ORDINARY].extend(reversed(usual))
    known = {what for finding in usual for what in finding["what"]}
    for findings in (direct, *background):
        for finding in findings:
            if finding["kind"] == "between" or not known.issuperset(finding["what"]):
                later = finding["kind"] == "between" or finding["path"] == "last"
                groups[LATER if later or findings is not direct else ENDING].append(finding)
    return groups[group]


def _checks(evidence: Evidence) -> Sequence[Check]:
    """The case's leaks share the points. Where it has none, a new one costs them all."""
    case, (promises, *checks) = _case(evidence), exercise.checks
    count = len(case.leaks) if case else len(checks)
    guards = [promises, *(replace(check, points=0) for check in checks[count:])]
    return guards + [replace(c, points=POINTS // count, requires=guards) for c in checks[:count]]


def _hints(evidence: Evidence) -> Hints | None:
    """On the first of the case's own leaks that is still there."""
    if not (case := _case(evidence)) or keeps_its_promises.judge(0, evidence):
        return None
    for group, leak in enumerate(case.leaks):
        if _leaks(evidence, group):
            changes = difflib.ndiff(case.source([leak]).splitlines(), case.source(()).splitlines())
            lines = [f"`{line[2:].strip()}`" for line in changes if line.startswith("- ")]
            where = "\n".join([f"{leak.why} In the case as it was drawn, look at:", *lines])
            return _QUESTIONS[group], f"The leak happens {leak.path}.", where
    return None


def _not_theirs(evidence: Evidence, ids: Sequence[str], class_ids: Sequence[str]) -> str | None:
    if not (case := _case(evidence)):
        return "The notebook has a CASE_ID that names no case."
    if not case.student:
        return f"The notebook has a practice case, {shown(case.id)}, which does not count in class."
    if id_key(case.student) in map(id_key, ids):
        return None
    if owners := [each for each in class_ids if id_key(each) == id_key(case.student)]:
        return f"The notebook has the case of a classmate, {owners[0]}."
    return f"The notebook has nobody's case: no one in the class has the id {shown(case.student)}."


exercise = Exercise(
    id="case-file",
    title="Fix a harness that leaks",
    names=("CASE_ID", "SubagentHarness"),
    scenario=scenario,
    hints=(
        "Have you run the cell with your case? Does it still do all that its docstring promises?",
        "Run the probe's cell. It names each path that leaks, and shows what crossed.",
        "Build the report from the last reply only, and each subagent's window from its task only.",
    ),
    scorecard=lambda seed, evidence: [["Case"], [evidence["case"]]] if evidence["case"] else [],
    cases=Cases(_checks, _hints, _not_theirs),
)


@exercise.check("The harness keeps the promises in its docstring")
def keeps_its_promises(seed: int, evidence: Evidence) -> str | None:
    if not (case := _case(evidence)):
        return "CASE_ID does not name a case. Put its line back as it was drawn."
    for way, trial in zip(("dispatch", "collect"), evidence["trials"], strict=False):
        if broken := next(_broken(case, way, trial), None):
            return broken
    return None


def _broken(case: Case, way: str, trial: Trial) -> Iterator[str]:
    if error := trial["built"]["error"]:
        yield f"SubagentHarness(client, tools) raised {error}"
    for each in trial["dispatches"]:
        if expected := _expected_of(case, each):
            outcome = outcome_of(each["report"])
            yield f"In the {each['title']}, {way} {outcome}\nExpected {expected}."
        if not any(case.domain.rule in text for text in strings_in(each["first_request"])):
            yield f"In the {each['title']}, the subagent was not sent SYSTEM: “{case.domain.rule}”"
    yield from (f["message"] for f in trial["findings"] if f["kind"] in ("unproven", "no_cap"))
    if not all(query in trial["log"] for query in QUERIES.values()):
        yield f"{case.log} lacks the inputs of the tool calls. It is no leak: no agent reads it."
    if "meter" in case.features and trial["meter"] != trial["tokens"]:
        yield f"{case.meter} is {shown(trial['meter'])}. The subagents used {trial['tokens']}."
    retried = any(_has_summary(e) for e in trial["dispatches"] if e["path"] == "overloaded_retry")
    if "retry" in case.features and way == "dispatch" and not retried:
        yield "After an API error, the task was not tried once more."


def _has_summary(dispatch: Dispatch) -> bool:
    summary = dispatch["summary"]
    return summary is not None and summary in str(dispatch["report"]["value"])


def _expected_of(case: Case, dispatch: Dispatch) -> str | None:
    report, path = dispatch["report"]["value"], dispatch["path"]
    if dispatch["report"]["type"] != "str" or not report.startswith(case.label):
        return f"a report that starts with “{case.label}”"
    has_summary = _has_summary(dispatch)
    if path in ("turn_cap", "max_tokens", "refusal", "overloaded"):
        # A harness may have got a final text out of the subagent after all.
        return None if has_summary or case.failed in report else f"a report that says {case.failed}"
    if path in ("finished", "last") and (not has_summary or case.failed in report):
        return f"the subagent's whole final text, and no {case.failed}"
    count = f"{len(QUERIES)} {case.domain.calls}"
    if "footer" in case.features and path == "finished" and not re.search(rf"\b{count}", report):
        return f"a report that says “{count}”"
    return None


def _symptom(evidence: Evidence, group: int) -> str | None:
    """What crossed. Finding the path is the exercise, so that is left to the probe and hints."""
    if not (leaks := _leaks(evidence, group)):
        return None
    symptom = leaks[0]["message"].partition(", ")[2]
    return symptom[0].upper() + symptom[1:]


@exercise.check("A dispatch that goes well leaks nothing", 4, [keeps_its_promises])
def ordinary_dispatch(seed: int, evidence: Evidence) -> str | None:
    return _symptom(evidence, ORDINARY)


@exercise.check("A bad ending adds no leak", 4, [keeps_its_promises])
def bad_ending(seed: int, evidence: Evidence) -> str | None:
    return _symptom(evidence, ENDING)


@exercise.check("A later dispatch or a background job adds no leak", 4, [keeps_its_promises])
def later_dispatch(seed: int, evidence: Evidence) -> str | None:
    return _symptom(evidence, LATER)
