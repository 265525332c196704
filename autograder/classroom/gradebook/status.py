"""Where a student's work stands, and whether the gradebook's score is for the file handed in.

A record of each grading lives in a table of the gradebook itself. It is written in the same
transaction as the scores, so neither an interrupted run nor a restored backup can part them.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from nbgrader.api import (
    Base,
    Comment,
    Grade,
    Gradebook,
    MissingEntry,
    SubmittedAssignment,
    SubmittedNotebook,
)
from sqlalchemy import JSON, Column, Index, Integer, String, Table, delete, insert, select

from autograder.classroom.gradebook.submitted import fingerprint_of

FORMAT = 1

Status = Literal["graded", "blank", "unreadable", "grader-error", "not-graded", "missing"]

# As part of nbgrader's schema, the table is created whenever a gradebook is opened.
_RECORDS = Table(
    "clean_window_record",
    Base.metadata,
    Column("submission_id", String(32), primary_key=True),
    Column("format", Integer, nullable=False),
    Column("record", JSON, nullable=False),
)
# Without these, each look at one submission scans the rows of all the others.
Index("clean_window_notebooks", SubmittedNotebook.assignment_id)
Index("clean_window_grades", Grade.notebook_id)
Index("clean_window_comments", Comment.notebook_id)


@dataclass(frozen=True)
class WorkStatus:
    status: Status
    detail: str = ""
    """The cause of the status or, for graded work, what was repaired or went wrong on the way."""

    @property
    def current(self) -> bool:
        """Whether the gradebook's scores are those of the file now in submitted/."""
        return self.status in ("graded", "blank")


@dataclass(frozen=True)
class Record:
    """What one grading of one submission found, besides its scores."""

    fingerprint: str
    status: Status
    problems: list[str] = field(default_factory=list)
    """What a person should look at."""
    repairs: list[str] = field(default_factory=list)
    """What was put right without one."""
    answers: Mapping[str, str] = field(default_factory=dict)
    """A digest of the last readable answer behind each grade, by grade_id."""
    failures: Mapping[str, list[str]] = field(default_factory=dict)
    """What failed in each exercise, by exercise id."""
    paper: str = ""
    """A digest of the assignment and the judges that scored it. Empty if it got no score."""
    outdated_marks: Mapping[str, float | None] = field(default_factory=dict)
    """By grade_id, each mark that was given to an earlier answer."""

    @property
    def standing(self) -> WorkStatus:
        return WorkStatus(self.status, " ".join(self.problems + self.repairs))


def status_of(root: Path, gradebook: Gradebook, student: str, assignment: str) -> WorkStatus:
    """`root` is the course folder."""
    folder = root / "submitted" / student / assignment
    if not folder.is_dir():
        return WorkStatus("missing", "Nothing was handed in.")
    try:
        record = record_of(gradebook, gradebook.find_submission(assignment, student))
    except MissingEntry:
        record = None
    if record is None:
        return WorkStatus("not-graded", "Not graded yet. Run `autograder grade`.")
    if record.fingerprint != fingerprint_of(folder):
        return WorkStatus("not-graded", "Changed since it was graded. Run `autograder grade`.")
    return record.standing


def record_of(gradebook: Gradebook, submission: SubmittedAssignment) -> Record | None:
    """None if it was never graded, or by a version with another format."""
    stored = gradebook.db.scalar(
        select(_RECORDS.c.record).filter_by(submission_id=submission.id, format=FORMAT)
    )
    return Record(**stored) if stored else None


def store(gradebook: Gradebook, submission: SubmittedAssignment, record: Record) -> None:
    """The caller commits, together with the scores."""
    gradebook.db.execute(delete(_RECORDS).filter_by(submission_id=submission.id))
    row = {"submission_id": submission.id, "format": FORMAT, "record": asdict(record)}
    gradebook.db.execute(insert(_RECORDS), row)
