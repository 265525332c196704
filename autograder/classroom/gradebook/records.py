"""What is kept about each grading, besides its scores.

A record lives in a table of the gradebook itself. It is written in the same transaction as the
scores, so neither an interrupted run nor a restored backup can part them.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from nbgrader.api import Gradebook
from sqlalchemy import insert

from autograder.classroom.database import RECORDS
from autograder.notebooks.assignments import CHECK_SUFFIX
from cleanwindow.messages import Json

FORMAT = 2

Status = Literal["graded", "blank", "held", "unreadable", "not-graded", "missing"]

_STORE = insert(RECORDS).prefix_with("OR REPLACE")


@dataclass(frozen=True)
class Mark:
    """What a person entered in the formgrader for one cell, and the answer that they saw."""

    name: str
    answer: str
    score: float | None = None
    extra_credit: float | None = None
    comment: str | None = None
    outdated: bool = False
    """The points were carried over from a still earlier answer, and never confirmed."""

    @property
    def has_points(self) -> bool:
        return self.score is not None or bool(self.extra_credit)


@dataclass(frozen=True)
class Record:
    fingerprint: str
    """Of the files that were graded. Empty once they have been replaced."""
    status: Status
    """As grading left it. A person's marks can change it: see `status_of`."""
    problems: list[str] = field(default_factory=list)
    """What a person should look at. The student reads these too."""
    repairs: list[str] = field(default_factory=list)
    """What was put right without one. The student reads these too."""
    causes: list[str] = field(default_factory=list)
    """Why the work is held."""
    flags: list[str] = field(default_factory=list)
    """For the instructor alone."""
    answers: Mapping[str, str] = field(default_factory=dict)
    """A digest of the answer behind each grade, by grade_id."""
    failures: Mapping[str, list[str]] = field(default_factory=dict)
    """What failed in each exercise, by exercise id."""
    judged_by: str = ""
    """A digest of all else that decided the scores. Empty if no code was run."""
    outdated_marks: Mapping[str, float | None] = field(default_factory=dict)
    """By grade_id, each score in the gradebook that was given to an earlier answer."""
    earlier_marks: list[Mark] = field(default_factory=list)
    """Those of replaced files, oldest first."""

    def answer_in(self, name: str) -> str:
        """What a mark in this cell is about: an answer or, if none was read, the whole file."""
        return self.answers.get(name) or self.answers.get(name + CHECK_SUFFIX) or self.fingerprint


def store(gradebook: Gradebook, submission_id: str, record: Record) -> None:
    """The caller commits, together with the scores."""
    row = {"submission_id": submission_id, "format": FORMAT, "record": asdict(record)}
    gradebook.db.execute(_STORE, row)


def parse(version: int | None, stored: Json) -> Record | None:
    """None if there is none, or if a later version wrote it."""
    if version == 1:
        return _from_format_1(dict(stored))
    if version == FORMAT:
        marks = [Mark(**each) for each in stored["earlier_marks"]]
        return replace(Record(**stored), earlier_marks=marks)
    return None


def _from_format_1(stored: Json) -> Record:
    stored["judged_by"] = stored.pop("paper")
    if stored["status"] == "grader-error":
        stored |= {"status": "held", "causes": stored["problems"], "problems": []}
    if stored["answers"] and not stored["judged_by"]:
        stored["fingerprint"] = ""  # Its marks are those of an earlier file, and must not count.
    return Record(**stored)
