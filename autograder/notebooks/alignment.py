"""Lays a student's cells beside the released notebook's, whatever became of their metadata."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from autograder.notebooks.assignments import assignments, source_of
from autograder.notebooks.cells import grade_id_of, is_code, names_defined, roles_of, words_of
from autograder.notebooks.repairs import HandedOut
from cleanwindow.messages import Json

_COMMENT_OR_STRING = re.compile(r"""\#.*|("{3}|'{3})(?s:.*?)\1|(["'])(?:\\.|(?!\2).)*+\2""")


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


def align(released: Sequence[Json], cells: Sequence[Json]) -> list[Slot]:
    slots = [Slot(cell) for cell in released]
    by_name = {slot.name: index for index, slot in enumerate(slots)}
    by_words = {words_of(slot.released): i for i, slot in enumerate(slots) if not slot.takes_prose}
    unchanged = {"", *map(words_of, released)}

    position = 0
    for cell in cells:
        home = by_name.get(grade_id_of(cell), by_words.get(words_of(cell)))
        position = position if home is None else home
        if words_of(cell) in unchanged or _is_released_prose(cell):
            continue
        here, below = slots[position], slots[min(position + 1, len(slots) - 1)]
        roles = (by_name[role] for role in roles_of(cell) if role in by_name and is_code(cell))
        unanswered = [
            index for index in roles if slots[index].takes_code and not slots[index].answer
        ]
        if here.takes_prose and (home is not None or not is_code(cell)):
            here.answer.append(cell)
        elif below.takes_prose and not is_code(cell):
            below.answer.append(cell)
        elif unanswered:
            slots[unanswered[0]].answer.append(cell)
            position = max(position, unanswered[0])
        else:
            here.extras.append(cell)
    return slots


def holds_work(cells: Sequence[Json], assignment_id: str, handed_out: HandedOut) -> bool:
    """Whether any cell has an answer or a definition that no edition of the starter has."""
    editions = (assignments()[assignment_id].cells, handed_out)
    return all(
        any(
            slot.answer or any(names_defined(source_of(cell)) for cell in slot.extras)
            for slot in align(edition, cells)
        )
        for edition in filter(None, editions)
    )


def extra_code(slots: Sequence[Slot]) -> list[str]:
    return [source_of(cell) for slot in slots for cell in slot.extras if is_code(cell)]


def stray_prose(slots: Sequence[Slot]) -> list[str]:
    """The student's text that could be a written answer in the wrong place: extra cells, and
    comments and strings of a few words in their code.
    """
    given, strays = "\n".join(source_of(slot.released) for slot in slots), []
    for slot in slots:
        near_question = slot.takes_prose or slot.name.endswith("-written-task")
        for cell in slot.extras + (slot.answer if slot.takes_code else []):
            if near_question or not is_code(cell):
                strays.append(source_of(cell))
                continue
            texts = (found[0] for found in _COMMENT_OR_STRING.finditer(source_of(cell)))
            strays += (e for e in texts if e not in given and (e.split()[2:] or not e.isascii()))
    return strays


def _is_released_prose(cell: Json) -> bool:
    """Text from another edition of the course. Code is always shown, as it runs."""
    if is_code(cell):
        return False
    from nbformat import from_dict  # Both are slow to import, and `autograder check` needs neither.
    from nbgrader.utils import compute_checksum

    try:
        node = from_dict(cell)  # type: ignore[no-untyped-call]
        return bool(node.metadata.nbgrader.checksum == compute_checksum(node))
    except (KeyError, TypeError, ValueError, AttributeError):
        return False  # Its metadata was stripped or damaged.
