"""Brings the records that earlier releases stored to today's format."""

from collections.abc import Iterator

from nbgrader.api import BaseCell, Comment, Grade, SubmittedNotebook
from sqlalchemy import Connection, delete, false, select, update

from autograder.classroom.course import Course
from autograder.classroom.database import RECORDS
from cleanwindow.messages import Json

FORMAT = 3

_OLD = RECORDS.c.format < FORMAT
_UNKNOWN_ANSWER = "earlier"


def upgrade(course: Course, db: Connection) -> None:
    """In one transaction, after a backup."""
    if not db.execute(select(RECORDS.c.format).where(_OLD).limit(1)).all():
        return
    course.back_up_gradebook()
    db.execute(delete(RECORDS).where(false()))  # Any write takes the lock.
    for row in db.execute(select(RECORDS).where(_OLD)).all():
        submission, version, record = row.submission_id, row.format, row.record
        if version == 1:
            record |= {"judged_by": record.pop("paper"), "earlier_marks": []}
            if record["status"] == "grader-error":
                record |= {"status": "held", "causes": record["problems"], "problems": []}
            if record["answers"] and not record["judged_by"]:
                record["fingerprint"] = ""  # Its marks are those of an earlier file.
        marks = [mark for old in record["earlier_marks"] for mark in _split(old)]
        for name, score in record.pop("outdated_marks").items():
            marks += _take_back(db, submission, name, score, with_comment=version == 1)
        upgraded = {"format": FORMAT, "record": record | {"earlier_marks": marks}}
        db.execute(update(RECORDS).filter_by(submission_id=submission), upgraded)
    db.commit()


def _split(mark: Json) -> Iterator[Json]:
    """An outdated mark had the points of an earlier answer, and the comment of its own."""
    if mark.pop("outdated"):
        yield mark | {"answer": _UNKNOWN_ANSWER, "comment": None}
        mark |= {"score": None, "extra_credit": None, "waiting": True}
    yield mark


def _take_back(
    db: Connection, submission: str, name: str, score: float | None, with_comment: bool
) -> Iterator[Json]:
    """Moves the points of an earlier answer out of nbgrader's tables, whose sums counted them."""
    notebooks = select(SubmittedNotebook.id).filter_by(assignment_id=submission)
    cells = select(BaseCell.id).filter_by(name=name)
    its_grade, its_comment = (
        table.notebook_id.in_(notebooks) & table.cell_id.in_(cells) for table in (Grade, Comment)
    )
    unconfirmed = its_grade & Grade.needs_manual_grade & (Grade.manual_score == score)
    for extra_credit in db.scalars(select(Grade.extra_credit).where(unconfirmed)).all():
        db.execute(update(Grade).where(its_grade).values(manual_score=None, extra_credit=None))
        mark = {"name": name, "answer": _UNKNOWN_ANSWER, "score": score}
        if with_comment:
            mark["comment"] = db.scalar(select(Comment.manual_comment).where(its_comment))
            db.execute(update(Comment).where(its_comment).values(manual_comment=None))
        yield mark | {"extra_credit": extra_credit}
