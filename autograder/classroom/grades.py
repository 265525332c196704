"""grades.csv: one row for each student and assignment, from the gradebook as it is now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path

from nbgrader.api import Grade, Gradebook, GradeCell, SubmittedAssignment, SubmittedNotebook
from nbgrader.plugins import ExportPlugin
from sqlalchemy import select

from autograder.classroom.course import Course
from autograder.classroom.gradebook.marks import accept_marks
from autograder.classroom.gradebook.status import status_of
from autograder.classroom.lms.filing import history_of
from autograder.classroom.lms.tables import as_text, to_csv
from cleanwindow.files import write_whole


@dataclass(frozen=True, kw_only=True)
class GradeRow:
    student_id: str
    last_name: str
    first_name: str
    email: str
    assignment: str
    status: str
    auto_score: float | None = None
    auto_max: float
    score: float | None = None
    max_score: float
    to_mark: int | None = None
    late_penalty: float | None = None
    marked_late: str
    detail: str


@dataclass
class _Totals:
    code: float = 0
    everything: float = 0
    to_mark: int = 0
    unscored_code: bool = False
    penalty: float = 0


class GradesExport(ExportPlugin):  # type: ignore[misc]
    """Makes `nbgrader export` write the same table."""

    def export(self, gradebook: Gradebook) -> None:
        course = Course(self.parent.coursedir.root)
        students, assignments = set(map(str, self.student)), set(map(str, self.assignment))
        rows = [
            row
            for row in grade_rows(course, gradebook)
            if (not students or row.student_id in students)
            and (not assignments or row.assignment in assignments)
        ]
        write_rows(Path(self.to or course.grades_file), rows)


def write_grades(course: Course) -> None:
    with course.gradebook() as gradebook:
        write_rows(course.grades_file, grade_rows(course, gradebook))


def write_rows(path: Path, rows: Iterable[GradeRow]) -> None:
    header = [each.name for each in fields(GradeRow)]
    text = to_csv([header, *([_cell(value) for value in astuple(row)] for row in rows)])
    write_whole(path, text.encode(errors="replace"))


def grade_rows(course: Course, gradebook: Gradebook) -> Iterator[GradeRow]:
    accept_marks(gradebook)
    totals = _totals(gradebook)
    students = sorted(gradebook.students, key=lambda student: student.id)
    for assignment in sorted(gradebook.assignments, key=lambda assignment: assignment.name):
        for student in students:
            standing = status_of(course.root, gradebook, student.id, assignment.name)
            history = history_of(course, student.id, assignment.name)
            row = GradeRow(
                student_id=student.id,
                last_name=student.last_name or "",
                first_name=student.first_name or "",
                email=student.email or "",
                assignment=assignment.name,
                status=standing.status,
                auto_max=assignment.max_code_score,
                max_score=assignment.max_score,
                marked_late="yes" if history and history[-1].late else "",
                detail=standing.detail,
            )
            yield _scored(row, totals[student.id, assignment.id]) if standing.current else row


def points(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def _scored(row: GradeRow, totals: _Totals) -> GradeRow:
    return replace(
        row,
        auto_score=None if totals.unscored_code else totals.code,
        score=None if totals.to_mark else max(0, totals.everything - totals.penalty),
        to_mark=totals.to_mark,
        late_penalty=totals.penalty,
    )


def _totals(gradebook: Gradebook) -> dict[tuple[str, str], _Totals]:
    """In one query: nbgrader's own sums scan every grade in the class once for each submission."""
    code_cells = set(gradebook.db.scalars(select(GradeCell.id).filter_by(cell_type="code")))
    totals: dict[tuple[str, str], _Totals] = defaultdict(_Totals)
    query = (
        select(
            SubmittedAssignment.student_id,
            SubmittedAssignment.assignment_id,
            SubmittedNotebook.late_submission_penalty,
            Grade.cell_id,
            Grade.score,
            Grade.needs_manual_grade,
            Grade.auto_score,
        )
        .select_from(Grade)
        .join(Grade.notebook)
        .join(SubmittedNotebook.assignment)
    )
    for student, assignment, penalty, cell, score, unmarked, auto in gradebook.db.execute(query):
        total = totals[student, assignment]
        total.code += score if cell in code_cells else 0
        total.unscored_code |= cell in code_cells and unmarked and auto is None
        total.everything += score
        total.to_mark += unmarked
        total.penalty = penalty or 0  # An assignment has one notebook.
    return totals


def _cell(value: str | float | None) -> str:
    if value is None:
        return ""
    return as_text(value) if isinstance(value, str) else points(value)
