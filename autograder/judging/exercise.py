"""What an exercise is: a scenario that calls the learner's code, and checks that judge it."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

from autograder.course import lessons
from autograder.errors import UserError
from cleanwindow.windows import Panel

Evidence = dict[str, Any]
Namespace = Mapping[str, Any]
Hints = tuple[str, str, str]
"""A question, a pointer and an outline."""

GAVE_UP_WAITING = "gave_up_waiting"
"""Evidence holds True under this key if one of its scenario's waits ran out of time."""

E = TypeVar("E")
"""An exercise's own type of evidence: a TypedDict that JSON can hold."""

Judge = Callable[[int, E], str | None]
"""A pure function of seed and evidence: the diagnosis, or None if all is well."""


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    points: int
    judge: Judge[Any]
    requires: Sequence["Check"]


@dataclass(frozen=True)
class Cases(Generic[E]):
    """For an exercise of which each learner has their own case. The evidence says which."""

    checks: Callable[[E], Sequence[Check]]
    """The exercise's checks, with its points shared out as this case needs."""
    hints: Callable[[E], Hints | None]
    not_theirs: Callable[[E, Sequence[str], Sequence[str]], str | None]
    """Given a student's ids and those of the whole class: None if the case is theirs, or else
    whose it is. The student reads this too, so it gives away no id that they did not type."""


@dataclass(frozen=True)
class Exercise(Generic[E]):
    id: str
    title: str
    names: Sequence[str]
    """What the learner defines."""
    scenario: Callable[[Namespace, int], E]
    hints: Hints
    picture: Callable[[int, E], Sequence[Panel]] | None = None
    """The windows to draw when a check fails."""
    scorecard: Callable[[int, E], Sequence[Sequence[str]]] | None = None
    """A table, header first, to show whether or not the checks pass."""
    cases: Cases[E] | None = None
    checks: list[Check] = field(default_factory=list)

    @property
    def max_score(self) -> int:
        return sum(check.points for check in self.checks)

    def check(
        self, title: str, points: int = 0, requires: Sequence[Check] = ()
    ) -> Callable[[Judge[E]], Check]:
        """Make a function the exercise's next check, with the function's name as its id.

        A check without points is a guard. A check is judged only if all it `requires` passed.
        """

        def add(judge: Judge[E]) -> Check:
            check_id = judge.__name__.replace("_", "-")
            self.checks.append(Check(check_id, title, points, judge, requires))
            return self.checks[-1]

        return add


def exercise_ids() -> list[str]:
    return list(_modules())


def exercise_named(exercise_id: str) -> Exercise[Any]:
    if exercise_id not in (known := _modules()):
        raise UserError(f"There is no exercise {exercise_id!r}. Try: {', '.join(known)}.")
    exercise: Exercise[Any] = importlib.import_module(known[exercise_id]).exercise
    return exercise


@cache
def _modules() -> dict[str, str]:
    """The name of each exercise's module, by exercise id."""
    return {
        each: f"autograder.exercises.lesson{lesson.id}.{each}".replace("-", "_")
        for lesson in lessons()
        for each in (*lesson.practice, *lesson.exercise_ids)
    }
