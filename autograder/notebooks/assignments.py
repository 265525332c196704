"""The course's assignments, read from the notebooks in solutions/."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from autograder.course import COURSE, Lesson, lessons
from autograder.notebooks.starters import starter_of
from cleanwindow.errors import UserError
from cleanwindow.messages import Json

CHECK_SUFFIX = "-check"
"""An exercise's check cell has the grade_id of its answer cell, plus this."""


@dataclass(frozen=True)
class Assignment:
    id: str
    notebook: Path
    cells: Sequence[Json]
    """With starters in place of the solutions."""
    solutions: Mapping[str, str]
    """The source of each exercise's answer cell, by exercise id, in the notebook's order."""

    @property
    def exercise_ids(self) -> list[str]:
        return list(self.solutions)

    def starter(self, exercise_id: str) -> str:
        return starter_of(self.solutions[exercise_id])

    def points(self, exercise_id: str) -> int:
        grading = (cell["metadata"].get("nbgrader", {}) for cell in self.cells)
        return sum(e["points"] for e in grading if e.get("grade_id") == exercise_id + CHECK_SUFFIX)

    @cached_property
    def given_words(self) -> set[str]:
        """Every word that a learner finds in the notebook."""
        return {word for cell in self.cells for word in re.findall(r"\w+", source_of(cell))}


@cache
def assignments() -> Mapping[str, Assignment]:
    return {lesson.id: _read(lesson) for lesson in lessons() if lesson.exercises}


def assignment_with(exercise_id: str) -> Assignment | None:
    """None for a lesson's practice."""
    return next((each for each in assignments().values() if exercise_id in each.solutions), None)


def source_of(cell: Json) -> str:
    return "".join(cell["source"])


def _read(lesson: Lesson) -> Assignment:
    notebook, solutions = COURSE / lesson.solution, {}
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
    except (FileNotFoundError, ValueError):
        raise UserError(f"course.toml needs a notebook at {notebook}.") from None
    for cell in cells:
        grading = cell["metadata"].get("nbgrader", {})
        cell["id"] = grading.get("grade_id", cell["id"])  # As it is released.
        if grading.get("solution") and cell["cell_type"] == "code":
            solutions[grading["grade_id"]] = source_of(cell)
            cell["source"] = starter_of(source_of(cell))
        elif grading.get("solution"):
            cell["source"] = "YOUR ANSWER HERE"
    if list(solutions) != lesson.exercise_ids:
        raise UserError(
            f"course.toml lists the exercises {lesson.exercise_ids} for {lesson.id}, "
            f"but the answer cells in {notebook} have the grade_ids {list(solutions)}."
        )
    return Assignment(lesson.id, notebook, cells, solutions)
