"""Lays a student's cells beside the released notebook's, whatever became of their metadata.

This finds the written answers and decides what a marker sees. Which code counts is the runner's
business.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nbformat import from_dict
from nbgrader.utils import compute_checksum

from autograder.notebooks.assignments import source_of
from autograder.notebooks.layout import grade_id_of
from cleanwindow.messages import Json


@dataclass
class Slot:
    """One released cell, and what the student put in and under it."""

    released: Json
    answer: list[Json] = field(default_factory=list)
    extras: list[Json] = field(default_factory=list)

    @property
    def name(self) -> str:
        return grade_id_of(self.released)

    @property
    def grading(self) -> Json:
        grading: Json = self.released["metadata"].get("nbgrader", {})
        return grading

    @property
    def takes_code(self) -> bool:
        return bool(self.grading.get("solution")) and is_code(self.released)

    @property
    def takes_prose(self) -> bool:
        return bool(self.grading.get("solution")) and not is_code(self.released)

    @property
    def text(self) -> str:
        """The answer, with copies of a cell counted once. Empty if the cell was left untouched."""
        return "\n\n".join(dict.fromkeys(map(source_of, self.answer)))


def is_code(cell: Json) -> bool:
    return bool(cell["cell_type"] == "code")


def align(released: Sequence[Json], cells: Sequence[Json]) -> list[Slot]:
    slots = [Slot(cell) for cell in released]
    by_name = {slot.name: index for index, slot in enumerate(slots)}
    by_words = {_words(slot.released): i for i, slot in enumerate(slots) if not slot.takes_prose}
    unchanged = {"", *(_words(cell) for cell in released)}
    homes = [by_name.get(grade_id_of(cell), by_words.get(_words(cell))) for cell in cells]
    claimed = set(homes)

    position = 0
    for cell, home in zip(cells, homes, strict=True):
        position = position if home is None else home
        if _words(cell) in unchanged or _is_released_prose(cell):
            continue
        here, following = slots[position], min(position + 1, len(slots) - 1)
        below = slots[following]
        if here.takes_prose and (home is not None or not is_code(cell)):
            here.answer.append(cell)
        elif below.takes_prose and not is_code(cell):
            below.answer.append(cell)
        elif here.takes_code and is_code(cell) and home is not None and not here.answer:
            here.answer.append(cell)
        elif below.takes_code and is_code(cell) and following not in claimed:
            below.answer.append(cell)
            position = following
        else:
            here.extras.append(cell)
    return slots


def extra_code(slots: Sequence[Slot]) -> list[str]:
    return [source_of(cell) for slot in slots for cell in slot.extras if is_code(cell)]


def stray_prose(slots: Sequence[Slot]) -> list[str]:
    """The extra cells that could be a written answer in the wrong place."""

    def strays(slot: Slot) -> Iterator[Json]:
        near_question = slot.takes_prose or slot.name.endswith("-written-task")
        return (cell for cell in slot.extras if near_question or not is_code(cell))

    return [source_of(cell) for slot in slots for cell in strays(slot)]


def _is_released_prose(cell: Json) -> bool:
    """Text from another edition of the course. Code is always shown, as it runs."""
    if is_code(cell):
        return False
    try:
        node = from_dict(cell)  # type: ignore[no-untyped-call]
        return bool(node.metadata.nbgrader.checksum == compute_checksum(node))
    except (KeyError, TypeError, ValueError, AttributeError):
        return False  # Its metadata was stripped or damaged.


def _words(cell: Json) -> str:
    return " ".join(source_of(cell).split())
