"""Which assignment a file is."""

import json
import re
from functools import cache

from autograder.course import COURSE, lessons
from autograder.notebooks.assignments import CHECK_SUFFIX, assignments, source_of
from autograder.notebooks.cells import roles_of
from autograder.notebooks.parsing import section
from cleanwindow.messages import Json

LESSON = "lesson"

_STAMP = re.compile(rb'"clean_window":\s*\{[^{}]{0,200}?"assignment":\s*"([\w-]+)"')


def exercises_in(notebook: Json) -> dict[str, list[str]]:
    """For each assignment, the exercises that have left a trace in the notebook."""
    roles = {role.removesuffix(CHECK_SUFFIX) for role in _roles_in(notebook)}
    return {
        assignment.id: [each for each in assignment.exercise_ids if each in roles]
        for assignment in assignments().values()
    }


def assignment_of(notebook: Json, expected: str | None = None) -> str | None:
    """An assignment's id, LESSON, or None. Its cells decide, and `expected` only breaks a tie."""
    stamped = section(notebook["metadata"], "clean_window").get("assignment")
    if not stamped and _is_a_lesson(notebook["cells"]):
        return LESSON
    # A check says more than a definition, which may be a part taken from an earlier assignment.
    roles = _roles_in(notebook)
    signs = {
        name: sum(3 if each + CHECK_SUFFIX in roles else 1 for each in found)
        for name, found in exercises_in(notebook).items()
    }
    best = max(signs, key=lambda each: (signs[each], each == stamped, each == expected))
    return best if signs[best] or best == stamped else None


def likely_assignment_of(name: str, data: bytes) -> str | None:
    """The same, for a file that has no cells to tell by."""
    if stamp := _STAMP.search(data):
        return stamp[1].decode()
    for each in assignments().values():
        if each.notebook.stem in name:
            return each.id
        if b'"grade_id"' not in data and re.search(rf"{each.id}(-\d+| ?\(\d+\))?\.ipynb", name):
            return LESSON
    for each in assignments().values():
        if any(rf"check(\"{exercise}\")".encode() in data for exercise in each.exercise_ids):
            return each.id
    return None


def _roles_in(notebook: Json) -> set[str]:
    return {role for cell in notebook["cells"] for role in roles_of(cell)}


def _is_a_lesson(cells: list[Json]) -> bool:
    """Its cells keep their ids from one edition to the next, and their text if ids are stripped."""
    if any("nbgrader" in cell["metadata"] for cell in cells):
        return False
    ids = {cell["id"] for cell in cells}
    return any(
        (cells and cells[0]["source"] == source_of(lesson[0]))
        or 2 * sum(cell["id"] in ids for cell in lesson) > len(lesson)
        for lesson in _lessons()
    )


@cache
def _lessons() -> list[list[Json]]:
    return [json.loads((COURSE / each.notebook).read_bytes())["cells"] for each in lessons()]
