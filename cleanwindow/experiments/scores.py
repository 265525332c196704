"""Scored replies, and how sure a count of them is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cleanwindow.experiments.asking import Answer

_Z = 1.96


@dataclass(frozen=True)
class Trial:
    """One reply. `marks` holds, for each measure, one yes or no for each thing looked for."""

    answer: Answer
    truth: str
    marks: Mapping[str, Sequence[bool]]


class Score(NamedTuple):
    hits: int
    out_of: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays honest for small samples and for 0 or 100%."""
        hits, n = self
        if n == 0:
            return 0, 1
        middle = hits + _Z**2 / 2
        spread = _Z * math.sqrt(hits * (n - hits) / n + _Z**2 / 4)
        return max(0, (middle - spread) / (n + _Z**2)), min(1, (middle + spread) / (n + _Z**2))


def scores_of(trials: Sequence[Trial]) -> dict[str, Score]:
    """The score on each measure."""
    marks = {
        measure: [mark for trial in trials for mark in trial.marks[measure]]
        for measure in trials[0].marks
    }
    return {measure: Score(sum(each), len(each)) for measure, each in marks.items()}
