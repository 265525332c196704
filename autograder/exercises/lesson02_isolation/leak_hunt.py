"""Tests a learner's own leak detector on clean dispatchers, and on ones that leak in each way."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace

# With this many clean suspects, and this many for each check that has points, guessing earns a
# point less than once in a million tries.
_FEWEST_CLEAN = 20
_FEWEST_LEAKING = 6

Subagent = Callable[[str], tuple[Sequence[str], str | None]]
Dispatcher = Callable[[list[str], str, Subagent], None]


class Evidence(TypedDict):
    answers: list[Attempt]
    """One for each suspect, in the order of the line-up."""


@dataclass(frozen=True)
class _Run:
    """One dispatch, once the subagent has come back."""

    task: str
    steps: Sequence[str]
    summary: str | None
    previous: "_Run | None"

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


def _left_by(run: _Run | None, *, finished: bool) -> Sequence[str]:
    """The steps of a dispatch, if there was one and it ended in this way."""
    return run.steps if run and (run.summary is not None) == finished else []


_CLEAN = [
    _Suspect("passes the task in and the summary out"),
    _Suspect(
        "puts long instructions of its own before the task",
        brief=lambda history, earlier: ["Give a path for every claim you make."] * 30,
    ),
    _Suspect(
        "repeats the task above the summary", report=lambda run: [_lines(run.task, run.result)]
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
    _Suspect("reports every step", report=lambda run: [_lines(*run.steps, run.result)]),
    _Suspect("reports the first step", report=lambda run: [_lines(*run.steps[:1], run.result)]),
    _Suspect(
        "reports the last step whenever there is a summary",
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
        "reports the last step, but only when the summary is None",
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
    _Suspect(
        "puts the oldest message in the brief, from its second call on",
        brief=lambda history, earlier: history[:1] if earlier else [],
    ),
    _Suspect(
        "puts the steps of a subagent that ran out of turns in the next brief",
        brief=lambda history, earlier: _left_by(earlier[-1], finished=False) if earlier else [],
    ),
    _Suspect(
        "puts the steps of a subagent that finished in the next brief",
        brief=lambda history, earlier: _left_by(earlier[-1], finished=True) if earlier else [],
    ),
    _Suspect(
        "adds the steps of a subagent that ran out of turns to the history, one dispatch later",
        report=lambda run: [_lines(*_left_by(run.previous, finished=False), run.result)],
    ),
    _Suspect(
        "adds the steps of a subagent that finished to the history, one dispatch later",
        report=lambda run: [_lines(*_left_by(run.previous, finished=True), run.result)],
    ),
]


def _line_up(seed: int) -> list[_Suspect]:
    suspects = _CLEAN * math.ceil(_FEWEST_CLEAN / len(_CLEAN))
    for kind in (_WAY_IN, _WAY_OUT, _AT_THE_CAP, _REMEMBERED):
        suspects += kind * math.ceil(_FEWEST_LEAKING / len(kind))
    return random.Random(seed).sample(suspects, len(suspects))


def _dispatcher(suspect: _Suspect) -> Dispatcher:
    earlier: list[_Run] = []

    def dispatch(history: list[str], task: str, subagent: Subagent) -> None:
        steps, summary = subagent(_lines(*suspect.brief(history, earlier), task))
        earlier.append(_Run(task, list(steps), summary, earlier[-1] if earlier else None))
        history.extend(suspect.report(earlier[-1]))

    return dispatch


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def answer_for(suspect: _Suspect) -> Attempt:
        return attempt(lambda: namespace["leaks"](_dispatcher(suspect)))

    return Evidence(answers=list(map(answer_for, _line_up(seed))))


exercise = Exercise(
    id="leak-hunt",
    title="Hunt for leaks",
    names=("leaks",),
    scenario=scenario,
    hints=(
        "You cannot look inside a dispatcher, but you write every text that it handles. How "
        "would you recognise one of them if it turned up in the wrong place?",
        "Make every message, task, step and summary a new marker, and have your stand-in keep "
        "the briefs that it is given. One dispatch is not enough: the subagent has two ways of "
        "ending, and a dispatcher cannot remember anything until its second call.",
        "Start a history of markers, and a list of what no brief may hold.\n"
        "Dispatch with a summary, with None, and once more, each time with new texts.\n"
        "After each: look for the forbidden texts in the brief, and for all steps so far in the "
        "history. Then forbid that dispatch's task, steps and summary too.\n"
        "Return True at the first find, and False at the end.",
    ),
)


def _misjudged(seed: int, evidence: Evidence, suspects: list[_Suspect], truth: bool) -> str | None:
    given = list(zip(_line_up(seed), evidence["answers"], strict=True))
    for suspect in suspects:
        if any(each is suspect and answer["value"] != truth for each, answer in given):
            return (
                f"leaks returned {not truth} for a dispatcher that {suspect.does}. "
                f"Expected {truth}."
            )
    return None


def _missed(seed: int, evidence: Evidence, suspects: list[_Suspect], advice: str) -> str | None:
    problem = _misjudged(seed, evidence, suspects, True)
    return problem and f"{problem}\n{advice}"


@exercise.check("leaks answers True or False")
def answers(seed: int, evidence: Evidence) -> str | None:
    for answer in evidence["answers"]:
        if answer["error"]:
            return f"leaks raised {answer['error']}"
        if not isinstance(answer["value"], bool):
            return f"leaks returned {shown(answer['value'])}. Expected True or False."
    return None


@exercise.check("Clean dispatchers are cleared", requires=[answers])
def clears_the_clean(seed: int, evidence: Evidence) -> str | None:
    problem = _misjudged(seed, evidence, _CLEAN, False)
    return problem and (
        f"{problem}\nLook for your own texts only, each a marker of its own, and only in the "
        "places where they are forbidden."
    )


@exercise.check("Leaks on the way in are found", 2, [clears_the_clean])
def way_in(seed: int, evidence: Evidence) -> str | None:
    return _missed(seed, evidence, _WAY_IN, "Search the brief for each message of the history.")


@exercise.check("Leaks on the way out are found", 2, [clears_the_clean])
def way_out(seed: int, evidence: Evidence) -> str | None:
    return _missed(seed, evidence, _WAY_OUT, "Search every message of the history for each step.")


@exercise.check("A leak at the turn cap is found", 1, [clears_the_clean])
def at_the_cap(seed: int, evidence: Evidence) -> str | None:
    return _missed(seed, evidence, _AT_THE_CAP, "Does your stand-in ever run out of turns?")


@exercise.check("Leaks from one dispatch to the next are found", 1, [clears_the_clean])
def between_dispatches(seed: int, evidence: Evidence) -> str | None:
    advice = (
        "Dispatch again after each kind of ending. Search that brief for all the earlier texts, "
        "and the history for all the steps so far."
    )
    return _missed(seed, evidence, _REMEMBERED, advice)
