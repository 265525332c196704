"""grades.csv: one row for each student and assignment."""

import csv
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from autograder.classroom.course import Course
from autograder.classroom.grading.work import Work
from autograder.classroom.lms.filing import history_of
from autograder.classroom.lms.tables import as_text, to_csv
from autograder.classroom.reports.summary import problems_of, repairs_of
from autograder.files import write_whole

Row = Mapping[str, str]

_COLUMNS = [
    *("student_id", "last_name", "first_name", "email", "assignment", "status"),
    *("auto_score", "auto_max", "score", "max_score", "to_mark", "late_penalty"),
    *("marked_late", "detail", "flags"),
]


def row_of(course: Course, work: Work) -> Row:
    code = {name: each.points for name, each in work.questions.items() if each.is_code}
    history = history_of(course, work.student_id, work.assignment) if work.fingerprint else []
    values: dict[str, str | float | None] = {
        "student_id": work.student_id,
        "last_name": work.student.last_name,
        "first_name": work.student.first_name,
        "email": work.student.email,
        "assignment": work.assignment,
        "status": work.status,
        "auto_score": sum(map(work.points_for, code)) if work.has_scores else None,
        "auto_max": sum(code.values()),
        "score": work.score,
        "max_score": work.max_score,
        "to_mark": work.to_mark,
        "late_penalty": work.penalty if work.has_scores else None,
        "marked_late": "yes" if history and history[-1].late else "",
        "detail": " ".join(" ".join(problems_of(work) + repairs_of(work)).split()),
        "flags": " ".join(work.record.flags if work.is_current else []),
    }
    return {name: _cell(value) for name, value in values.items()}


def write_table(path: Path, rows: Iterable[Row]) -> None:
    text = to_csv([_COLUMNS, *([row[name] for name in _COLUMNS] for row in rows)])
    write_whole(path, text.encode(errors="replace"))


def read_table(path: Path) -> list[Row]:
    """Empty unless the file is there, in the form in which it was written."""
    with suppress(OSError, ValueError, csv.Error), path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file, restval="")
        if reader.fieldnames == _COLUMNS:
            return list(reader)
    return []


def points(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def _cell(value: str | float | None) -> str:
    if value is None:
        return ""
    return as_text(value) if isinstance(value, str) else points(value)
