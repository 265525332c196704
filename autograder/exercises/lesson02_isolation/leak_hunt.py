"""Tests a learner's own leak detector on clean dispatchers, and on ones that leak in each way."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.legacy import Exercise, Namespace

# With this many clean suspects, and this many for each check that has points, guessing earns a
# point less than once in a million tries.
_FEWEST_CLEAN = 20
_FEWEST_LEAKING = 6

Subagent = Callable[[str], tuple[Sequence[str], str | None]]
Dispatcher = Callable[[list[str], str, Subagent], None]


class Answer(Attempt):
    leaked: bool
    """Whether the learner's test made a leaking suspect leak."""


class Evidence(TypedDict):
    answers: list[Answer]
    """One for each suspect, in the order of the line-up."""


@dataclass(frozen=True)
class _Run:
    """One dispatch, once the subagent has come back."""

    task: str
    steps: Sequence[str]
    summary: str | None

    @property
    def result(self) -> str:
        return "It gave up." if self.summary is None else self.summary


@dataclass(frozen=True)
class _Suspect:
    """`brief` gives what goes in before the task; `report` gives the messages that come out."""

    does: str
    brief: Callable[[list[str], list[_Run]], Sequence[str]] = lambda history, earlier: []
    report: Callable[[_Run], Sequence[str]] = lambda run: [run.result]


def _lines(*texts: object) -> str:
    return "\n".join(map(str, texts))


def _middle(texts: Sequence[str]) -> Sequence[str]:
    return texts[len(texts) // 2 :][:1]


_CLEAN = [
    _Suspect("sends only the task, and appends only the summary"),
    _Suspect(
        "puts long instructions of its own before the task",
        brief=lambda history, earlier: ["Give a path for every claim you make."] * 30,
    ),
    _Suspect(
        "adds a long message of its own before the summary",
        report=lambda run: ["Verify what follows. " * 30, run.result],
    ),
    _Suspect(
        "numbers its briefs and counts the steps, without quoting any",
        brief=lambda history, earlier: [f"Job {len(earlier) + 1}."],
        report=lambda run: [f"After {len(run.steps)} moves: {run.result}"],
    ),
]
_WAY_IN = [
    _Suspect("puts the whole history in the brief", brief=lambda history, earlier: history),
    _Suspect("puts the oldest message in the brief", brief=lambda history, earlier: history[:1]),
    _Suspect("puts the newest message in the brief", brief=lambda history, earlier: history[-1:]),
    _Suspect("puts a middle message in the brief", brief=lambda history, earlier: _middle(history)),
]
_WAY_OUT = [
    _Suspect("appends every step", report=lambda run: [_lines(*run.steps, run.result)]),
    _Suspect("appends the first step", report=lambda run: [_lines(*run.steps[:1], run.result)]),
    _Suspect(
        "appends the last step whenever there is a summary",
        report=lambda run: [_lines(run.result, *(run.steps[-1:] if run.summary else []))],
    ),
    _Suspect(
        "adds the steps as messages of their own, before a clean summary",
        report=lambda run: [*run.steps, run.result],
    ),
    _Suspect(
        "adds a middle step as a message of its own, after a clean summary",
        report=lambda run: [run.result, *_middle(run.steps)],
    ),
]
_AT_THE_CAP = [
    _Suspect(
        "appends the last step, but only when the summary is None",
        report=lambda run: [_lines(*run.steps[-1:]) if run.summary is None else run.summary],
    ),
]
_REMEMBERED = [
    _Suspect(
        "remembers earlier tasks, and puts them in the next brief",
        brief=lambda history, earlier: [run.task for run in earlier],
    ),
    _Suspect(
        "remembers earlier steps, and puts them in the next brief",
        brief=lambda history, earlier: [step for run in earlier for step in run.steps],
    ),
    _Suspect(
        "remembers earlier summaries, and puts them in the next brief",
        brief=lambda history, earlier: [run.summary for run in earlier if run.summary],
    ),
]


def _line_up(seed: int) -> list[_Suspect]:
    suspects = _CLEAN * math.ceil(_FEWEST_CLEAN / len(_CLEAN))
    for kind in (_WAY_IN, _WAY_OUT, _AT_THE_CAP, _REMEMBERED):
        suspects += kind * math.ceil(_FEWEST_LEAKING / len(kind))
    return random.Random(seed).sample(suspects, len(suspects))


def _dispatcher(suspect: _Suspect, crossed: list[str]) -> Dispatcher:
    """Notes in `crossed` what it adds to a brief, and each step that it reports."""
    earlier: list[_Run] = []

    def dispatch(history: list[str], task: str, subagent: Subagent) -> None:
        added = list(suspect.brief(history, earlier))
        steps, summary = subagent(_lines(*added, task))
        earlier.append(_Run(task, list(steps), summary))
        report = suspect.report(earlier[-1])
        history.extend(report)
        crossed.extend([*added, *(s for s in earlier[-1].steps if str(s) in _lines(*report))])

    return dispatch


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def answer_for(suspect: _Suspect) -> Answer:
        crossed: list[str] = []
        answer = attempt(lambda: namespace["leaks"](_dispatcher(suspect, crossed)))
        return {**answer, "leaked": bool(crossed)}

    return Evidence(answers=list(map(answer_for, _line_up(seed))))


exercise = Exercise(
    id="leak-hunt",
    title="Hunt for leaks",
    names=("leaks",),
    scenario=scenario,
    hints=(
        "You cannot look inside a dispatcher, but you write every text that it handles. How "
        "would you recognize one of those texts in the wrong place?",
        "Use a new marker for every message, task, step and summary. Make your subagent save the "
        "brief that it receives. Dispatch more than once: a subagent can end in two ways, and a "
        "dispatcher has nothing to remember until its second call.",
        "Start with a history of markers, and a list of the texts that no brief may hold.\n"
        "Dispatch with a summary, and then with None. Use new markers each time.\n"
        "After each dispatch, search the brief for the texts in your list, and search the history "
        "for the steps. Then add that dispatch's task, steps and summary to your list.\n"
        "Return True as soon as you find one, and False at the end.",
    ),
)


def _misjudged(
    seed: int, evidence: Evidence, suspects: list[_Suspect], truth: bool
) -> tuple[str, Answer] | None:
    given = list(zip(_line_up(seed), evidence["answers"], strict=True))
    for suspect in suspects:
        for each, answer in given:
            if each is suspect and bool(answer["value"]) != truth:
                said = f"leaks returned {shown(answer['value'])}"
                return f"{said} for a dispatcher that {suspect.does}. Expected {truth}.", answer
    return None


def _missed(
    seed: int, evidence: Evidence, suspects: list[_Suspect], *, where: str, needs: str
) -> str | None:
    if not (found := _misjudged(seed, evidence, suspects, True)):
        return None
    problem, answer = found
    if answer["leaked"]:
        return f"{problem}\nYour test made it leak, but did not find that text in {where}."
    return f"{problem}\nYour test never made it leak. That needs {needs}."


@exercise.check("leaks runs without an error")
def answers(seed: int, evidence: Evidence) -> str | None:
    errors = (answer["error"] for answer in evidence["answers"] if answer["error"])
    return next((f"leaks raised {error}" for error in errors), None)


@exercise.check("A clean dispatcher is not reported", requires=[answers])
def clears_the_clean(seed: int, evidence: Evidence) -> str | None:
    found = _misjudged(seed, evidence, _CLEAN, False)
    return found[0] if found else None


@exercise.check("Leaks on the way in are found", 2, [clears_the_clean])
def way_in(seed: int, evidence: Evidence) -> str | None:
    needs = "a dispatch with messages in the history"
    return _missed(seed, evidence, _WAY_IN, where="the brief", needs=needs)


@exercise.check("Leaks on the way out are found", 2, [clears_the_clean])
def way_out(seed: int, evidence: Evidence) -> str | None:
    needs = "a subagent that returns steps and a summary"
    return _missed(seed, evidence, _WAY_OUT, where="the history", needs=needs)


@exercise.check("A leak at the turn cap is found", 1, [clears_the_clean])
def at_the_cap(seed: int, evidence: Evidence) -> str | None:
    needs = "a subagent that returns steps and None"
    return _missed(seed, evidence, _AT_THE_CAP, where="the history", needs=needs)


@exercise.check("Leaks from one dispatch to the next are found", 1, [clears_the_clean])
def between_dispatches(seed: int, evidence: Evidence) -> str | None:
    needs = "a second dispatch, after one that returned steps and a summary"
    return _missed(seed, evidence, _REMEMBERED, where="the next brief", needs=needs)
