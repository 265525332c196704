"""The form of judge that `Exercise` replaces. It goes when the last judge has moved."""

from collections.abc import Callable, Sequence
from typing import Any

from autograder.judging import exercise
from autograder.judging.exercise import Cases, Check, Evidence, Hints
from autograder.judging.runs import Namespace

__all__ = ["GAVE_UP_WAITING", "Cases", "Check", "Exercise", "Hints", "Namespace"]

GAVE_UP_WAITING = "gave_up_waiting"


class Exercise(exercise.Exercise):
    def __init__(self, scenario: Any, picture: Any = None, scorecard: Any = None, **rest: Any):
        super().__init__(draw=picture, tabulate=scorecard, **rest)
        self._scenario = scenario

    def play(self, code: Namespace, seed: int) -> Evidence:
        return dict(self._scenario(code, seed))

    def check(  # type: ignore[override]
        self, title: str, points: int = 0, requires: Sequence[Check] = ()
    ) -> Callable[[Any], Check]:
        return lambda judge: self._add(judge.__name__, title, points, requires, judge)
