"""Tests a learner's own leak detector on clean dispatchers, and on ones that leak in each way."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from autograder.judging import Exercise, Namespace, Run

exercise = Exercise(
    id="leak-hunt",
    title="Hunt for leaks",
    names=("leaks",),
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

# With this many of each, guessing earns a point less than once in a million tries.
_COPIES_OF_CLEAN, _FEWEST_LEAKING = 5, 6

Subagent = Callable[[str], tuple[Sequence[str], str | None]]
Dispatcher = Callable[[list[str], str, Subagent], None]


@dataclass(frozen=True)
class _Dispatch:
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
    brief: Callable[[list[str], list[_Dispatch]], Sequence[str]] = lambda history, earlier: []
    report: Callable[[_Dispatch], Sequence[str]] = lambda run: [run.result]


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
_LEAKING = {"in": _WAY_IN, "out": _WAY_OUT, "cap": _AT_THE_CAP, "between": _REMEMBERED}


def _dispatcher(suspect: _Suspect, crossed: list[str]) -> Dispatcher:
    """Notes in `crossed` what it adds to a brief, and each step that it reports."""
    earlier: list[_Dispatch] = []

    def dispatch(history: list[str], task: str, subagent: Subagent) -> None:
        added = list(suspect.brief(history, earlier))
        steps, summary = subagent(_lines(*added, task))
        earlier.append(_Dispatch(task, list(steps), summary))
        report = suspect.report(earlier[-1])
        history.extend(report)
        crossed.extend([*added, *(s for s in earlier[-1].steps if str(s) in _lines(*report))])

    return dispatch


@dataclass(kw_only=True)
class Hunt(Run):
    kind: str
    leaked: bool = False
    """Whether the learner's test made the suspect leak."""


@exercise.scenario
def line_up(code: Namespace, seed: int) -> Iterator[Hunt]:
    """The suspects are tried in a random order, and reported in the order above."""
    kinds = {"clean": _CLEAN * _COPIES_OF_CLEAN}
    kinds |= {k: each * math.ceil(_FEWEST_LEAKING / len(each)) for k, each in _LEAKING.items()}
    hunts = [
        (suspect, Hunt("leaks", f"a dispatcher that {suspect.does}", kind=kind))
        for kind, suspects in kinds.items()
        for suspect in suspects
    ]
    for suspect, hunt in random.Random(seed).sample(hunts, len(hunts)):
        crossed: list[str] = []
        hunt.call(code, _dispatcher(suspect, crossed))
        hunt.leaked = bool(crossed)
    return (hunt for _, hunt in hunts)


def _missed(hunt: Hunt, kind: str, *, where: str, needs: str) -> str | None:
    if hunt.kind != kind or hunt.value:
        return None
    problem = f"{hunt.outcome} Expected True."
    if hunt.leaked:
        return f"{problem}\nYour test made it leak, but did not find that text in {where}."
    return f"{problem}\nYour test never made it leak. That needs {needs}."


@exercise.check("leaks runs without an error", on=line_up)
def answers(hunt: Hunt) -> str | None:
    return hunt.raised


@exercise.check("A clean dispatcher is not reported", on=line_up, requires=[answers])
def clears_the_clean(hunt: Hunt) -> str | None:
    return f"{hunt.outcome} Expected False." if hunt.kind == "clean" and hunt.value else None


@exercise.check("Leaks on the way in are found", 2, on=line_up, requires=[clears_the_clean])
def way_in(hunt: Hunt) -> str | None:
    return _missed(hunt, "in", where="the brief", needs="a dispatch with messages in the history")


@exercise.check("Leaks on the way out are found", 2, on=line_up, requires=[clears_the_clean])
def way_out(hunt: Hunt) -> str | None:
    needs = "a subagent that returns steps and a summary"
    return _missed(hunt, "out", where="the history", needs=needs)


@exercise.check("A leak at the turn cap is found", 1, on=line_up, requires=[clears_the_clean])
def at_the_cap(hunt: Hunt) -> str | None:
    return _missed(hunt, "cap", where="the history", needs="a subagent that returns steps and None")


@exercise.check("Leaks between dispatches are found", 1, on=line_up, requires=[clears_the_clean])
def between_dispatches(hunt: Hunt) -> str | None:
    needs = "a second dispatch, after one that returned steps and a summary"
    return _missed(hunt, "between", where="the next brief", needs=needs)
