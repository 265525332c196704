"""An assignment as this course released it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from nbgrader.api import Gradebook, MissingEntry

from autograder.classroom.course import Course, digest_of
from autograder.classroom.gradebook.code_version import code_version
from autograder.errors import UserError
from autograder.notebooks.alignment import Slot
from autograder.notebooks.assignments import Assignment, assignments
from autograder.notebooks.repairs import reworded_tasks
from cleanwindow.messages import Json


@dataclass(frozen=True)
class ReleasedAssignment:
    installed: Assignment
    notebook: Json
    digest: str
    """Of all that decides a score besides the submission."""
    cautions: list[str]

    @classmethod
    def of(cls, course: Course, gradebook: Gradebook, assignment: str, time_limit: float) -> Self:
        course.require_assignment(assignment)
        path = course.released_notebook(assignment)
        try:
            notebook, installed = json.loads(path.read_bytes()), assignments()[assignment]
            graded_cells = gradebook.find_notebook(path.stem, assignment).grade_cells
        except (FileNotFoundError, MissingEntry) as error:
            raise UserError(
                f"{assignment} is missing from release/ or the gradebook. Run `autograder init .`"
            ) from error
        # A notebook restored from its handout may be older than the gradebook's points.
        points = {cell.name: cell.max_score for cell in graded_cells}
        for slot in map(Slot, notebook["cells"]):
            if slot.name in points:
                slot.grading["points"] = points[slot.name]
        code = code_version(installed.exercise_ids)
        digest = digest_of([notebook["cells"], installed.solutions, code, time_limit])
        return cls(installed, notebook, digest, _cautions(installed, notebook["cells"]))


def _cautions(installed: Assignment, cells: Sequence[Json]) -> list[str]:
    reworded = [
        f"{each} was handed out with other wording than the installed checks go with. "
        "Make sure that they ask no more than the class was told."
        for each in reworded_tasks(installed.id, cells)
    ]
    return reworded + [
        f"{slot.name} has no check in the installed course. Mark it in the formgrader."
        for slot in map(Slot, cells)
        if slot.takes_code and slot.name not in installed.exercise_ids
    ]
