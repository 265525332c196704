"""The export plugin that a course folder's settings name."""

from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook
from nbgrader.plugins import ExportPlugin

from autograder.classroom.gradebook.results import refresh_results
from autograder.classroom.gradebook.table import write_rows
from autograder.classroom.plugins import working_in


class GradesExport(ExportPlugin):  # type: ignore[misc]
    """Makes `nbgrader export` write the table that `autograder export` writes."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        with working_in(self.parent.coursedir.root, self):
            pass  # nbgrader opens the gradebook next, and would meet a lock with a traceback.

    def export(self, gradebook: Gradebook) -> None:
        students, assignments = set(map(str, self.student)), set(map(str, self.assignment))
        with working_in(self.parent.coursedir.root, self) as course:
            rows = [
                row
                for row in refresh_results(course, self.config)
                if (not students or row.student_id in students)
                and (not assignments or row.assignment in assignments)
            ]
            write_rows(Path(self.to or course.grades_file), rows)
