"""The course's assignments, read from the notebooks in solutions/."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from autograder.notebooks.starters import starter_of
from cleanwindow.material import SOLUTIONS
from cleanwindow.messages import Json

CHECK_SUFFIX = "-check"
"""An exercise's check cell has the grade_id of its answer cell, plus this."""


@dataclass(frozen=True)
class Assignment:
    id: str
    notebook: Path
    solutions: Mapping[str, str]
    """The source of each exercise's answer cell, by exercise id, in the notebook's order."""

    @property
    def exercise_ids(self) -> list[str]:
        return list(self.solutions)

    def starter(self, exercise_id: str) -> str:
        return starter_of(self.solutions[exercise_id])


@cache
def assignments() -> Mapping[str, Assignment]:
    notebooks = sorted(SOLUTIONS.glob("[0-9]*/*.ipynb"))
    return {path.parent.name: _read(path) for path in notebooks}


def source_of(cell: Json) -> str:
    return "".join(cell["source"])


def _read(notebook: Path) -> Assignment:
    solutions = {
        grading["grade_id"]: source_of(cell)
        for cell in json.loads(notebook.read_bytes())["cells"]
        if cell["cell_type"] == "code"
        and (grading := cell["metadata"].get("nbgrader", {})).get("solution")
    }
    return Assignment(notebook.parent.name, notebook, solutions)
