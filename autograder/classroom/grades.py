"""The export plugin that a course folder's settings name."""

from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook
from nbgrader.plugins import ExportPlugin

from autograder.classroom.plugins import working_in
from autograder.classroom.reports.results import refresh
from autograder.classroom.reports.table import row_of, write_table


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
                row_of(course, work)
                for work in refresh(course, self.config)
                if (not students or work.student_id in students)
                and (not assignments or work.assignment in assignments)
            ]
            write_table(Path(self.to or course.grades_file), rows)
