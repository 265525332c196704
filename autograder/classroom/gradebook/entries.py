"""Reads submissions from the gradebook as plain values, in three queries however many there are.

nbgrader's own objects cost a query for each attribute, and its sums scan the whole class.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from nbgrader import api
from sqlalchemy import Select, bindparam, select

from autograder.classroom.gradebook.records import RECORDS, Record, parse
from autograder.errors import UserError


@dataclass(frozen=True)
class Grade:
    id: str
    name: str
    cell_type: str | None
    max_score: float
    auto_score: float | None
    manual_score: float | None
    extra_credit: float | None
    score: float
    needs_manual_grade: bool

    @property
    def is_code(self) -> bool:
        return self.cell_type == "code"

    @property
    def marked(self) -> bool:
        return self.manual_score is not None or bool(self.extra_credit)

    @property
    def waiting(self) -> bool:
        return self.needs_manual_grade or (self.manual_score is None and self.auto_score is None)


@dataclass(frozen=True)
class Comment:
    id: str
    name: str
    manual_comment: str | None
    text: str | None


@dataclass(frozen=True)
class Entry:
    """One student's work on one assignment, which has one notebook."""

    id: str
    notebook_id: str
    student: str
    student_name: str
    assignment: str
    late: bool
    penalty: float | None
    record: Record | None
    grades: dict[str, Grade]
    comments: dict[str, Comment]

    @property
    def score(self) -> float:
        """Of what has been marked so far."""
        earned = sum(grade.score for grade in self.grades.values() if not grade.waiting)
        return max(0, earned - (self.penalty or 0))

    @property
    def to_mark(self) -> int:
        return sum(grade.waiting for grade in self.grades.values())

    @property
    def outdated(self) -> dict[str, Grade]:
        """The grades that hold the points of an earlier answer, not yet confirmed."""
        names = self.record.outdated_marks if self.record else {}
        return {
            name: grade
            for name, grade in self.grades.items()
            if name in names and grade.marked and grade.needs_manual_grade
        }


_Submission, _Notebook = api.SubmittedAssignment, api.SubmittedNotebook
_CELLS, _GRADED_CELLS = api.BaseCell.__table__, api.GradeCell.__table__.alias()

_SUBMISSIONS: Select[Any] = (
    select(
        _Submission.id,
        _Submission.student_id,
        _Submission.timestamp,
        _Submission.extension,
        _Notebook.id.label("notebook_id"),
        _Notebook.late_submission_penalty,
        api.Assignment.name,
        api.Assignment.duedate,
        api.Student.first_name,
        api.Student.last_name,
        RECORDS.c.format,
        RECORDS.c.record,
    )
    .join_from(_Submission, _Notebook)
    .join(_Submission.assignment)
    .join(_Submission.student)
    .outerjoin(RECORDS, RECORDS.c.submission_id == _Submission.id)
)
_GRADES: Select[Any] = (
    select(
        api.Grade.notebook_id,
        api.Grade.id,
        _CELLS.c.name,
        _GRADED_CELLS.c.cell_type,
        api.Grade.max_score,
        api.Grade.auto_score,
        api.Grade.manual_score,
        api.Grade.extra_credit,
        api.Grade.score,
        api.Grade.needs_manual_grade,
    )
    .join_from(api.Grade, _CELLS, _CELLS.c.id == api.Grade.cell_id)
    .outerjoin(_GRADED_CELLS, _GRADED_CELLS.c.id == api.Grade.cell_id)
)
_COMMENTS: Select[Any] = select(
    api.Comment.notebook_id,
    api.Comment.id,
    _CELLS.c.name,
    api.Comment.manual_comment,
    api.Comment.comment,
).join_from(api.Comment, _CELLS, _CELLS.c.id == api.Comment.cell_id)

_ONE_SUBMISSION = _SUBMISSIONS.where(
    _Submission.student_id == bindparam("student"), api.Assignment.name == bindparam("assignment")
)
_ITS_GRADES = _GRADES.where(api.Grade.notebook_id == bindparam("notebook"))
_ITS_COMMENTS = _COMMENTS.where(api.Comment.notebook_id == bindparam("notebook"))


def all_entries(gradebook: api.Gradebook) -> dict[tuple[str, str], Entry]:
    """By student and assignment."""
    run = gradebook.db.connection().execute
    entries = _assemble(run(_SUBMISSIONS).all(), run(_GRADES), run(_COMMENTS))
    return {(entry.student, entry.assignment): entry for entry in entries}


def find_entry(gradebook: api.Gradebook, student: str, assignment: str) -> Entry | None:
    run = gradebook.db.connection().execute
    if not (row := run(_ONE_SUBMISSION, {"student": student, "assignment": assignment}).first()):
        return None
    notebook = {"notebook": row.notebook_id}
    return next(_assemble([row], run(_ITS_GRADES, notebook), run(_ITS_COMMENTS, notebook)))


def entry_of(gradebook: api.Gradebook, student: str, assignment: str) -> Entry:
    if not (entry := find_entry(gradebook, student, assignment)):
        raise UserError(f"The gradebook has no {assignment} for {student}. Run `autograder grade`.")
    return entry


def _assemble(
    submissions: Iterable[Any], grade_rows: Iterable[Any], comment_rows: Iterable[Any]
) -> Iterator[Entry]:
    grades: dict[str, dict[str, Grade]] = defaultdict(dict)
    comments: dict[str, dict[str, Comment]] = defaultdict(dict)
    for row in grade_rows:
        grades[row.notebook_id][row.name] = Grade(*row[1:])
    for row in comment_rows:
        comments[row.notebook_id][row.name] = Comment(*row[1:])
    for row in submissions:
        due = row.duedate and row.duedate + (row.extension or timedelta())
        yield Entry(
            id=row.id,
            notebook_id=row.notebook_id,
            student=row.student_id,
            student_name=" ".join(filter(None, [row.first_name, row.last_name])),
            assignment=row.name,
            late=bool(due and row.timestamp and row.timestamp > due),
            penalty=row.late_submission_penalty,
            record=parse(row.format, row.record),
            grades=grades[row.notebook_id],
            comments=comments[row.notebook_id],
        )
