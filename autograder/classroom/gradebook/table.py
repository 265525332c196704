"""grades.csv: one row for each student and assignment, from the gradebook as it is now."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path

from nbgrader.api import Gradebook

from autograder.classroom.course import Course
from autograder.classroom.gradebook.entries import Entry, all_entries
from autograder.classroom.gradebook.marks import accept_marks
from autograder.classroom.gradebook.status import status_of
from autograder.classroom.lms.filing import history_of
from autograder.classroom.lms.tables import as_text, to_csv
from autograder.files import write_whole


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
    flags: str = ""


def write_rows(path: Path, rows: Iterable[GradeRow]) -> None:
    header = [each.name for each in fields(GradeRow)]
    text = to_csv([header, *([_cell(getattr(row, name)) for name in header] for row in rows)])
    write_whole(path, text.encode(errors="replace"))


def grade_rows(course: Course, gradebook: Gradebook) -> Iterator[GradeRow]:
    accept_marks(gradebook)
    entries = all_entries(gradebook)
    students = sorted(gradebook.students, key=lambda student: student.id)
    for assignment in sorted(gradebook.assignments, key=lambda assignment: assignment.name):
        for student in students:
            entry = entries.get((student.id, assignment.name))
            status = status_of(course.submitted / student.id / assignment.name, entry)
            history = history_of(course, student.id, assignment.name)
            row = GradeRow(
                student_id=student.id,
                last_name=student.last_name or "",
                first_name=student.first_name or "",
                email=student.email or "",
                assignment=assignment.name,
                status=status.status,
                auto_max=assignment.max_code_score,
                max_score=assignment.max_score,
                marked_late="yes" if history and history[-1].late else "",
                detail=" ".join(status.problems + status.repairs),
                flags=" ".join(status.flags),
            )
            yield _scored(row, entry) if entry and status.has_scores else row


def points(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def _scored(row: GradeRow, entry: Entry) -> GradeRow:
    return replace(
        row,
        auto_score=sum(grade.score for grade in entry.grades.values() if grade.is_code),
        score=None if entry.to_mark else entry.score,
        to_mark=entry.to_mark,
        late_penalty=entry.penalty or 0,
    )


def _cell(value: str | float | None) -> str:
    if value is None:
        return ""
    return as_text(value) if isinstance(value, str) else points(value)
