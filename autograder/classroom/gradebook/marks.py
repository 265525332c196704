"""Decides what goes into the gradebook. A mark is never lost, and counts only for what was seen."""

from dataclasses import replace
from types import SimpleNamespace

from nbgrader import api
from nbgrader.preprocessors import AssignLatePenalties
from sqlalchemy import select
from traitlets.config import Config

from autograder.classroom.gradebook import rows
from autograder.classroom.gradebook.entries import Entry, entry_of
from autograder.classroom.gradebook.records import Mark, Record, store
from autograder.classroom.gradebook.scoring import ScoredSubmission

_NOT_GRADED = Record("", "not-graded")


def save_scores(
    gradebook: api.Gradebook, student: str, assignment: str, scored: ScoredSubmission
) -> Entry:
    """In one transaction."""
    rows.put_submission(gradebook, student, assignment, scored.timestamp)
    entry = entry_of(gradebook, student, assignment)
    before = entry.record or _NOT_GRADED
    same_files = before.fingerprint == scored.record.fingerprint
    record = replace(scored.record, earlier_marks=before.earlier_marks)
    if same_files:
        marks = _marks_in(entry)
    else:
        record = replace(record, earlier_marks=_with_earlier_marks(entry))
        marks = _marks_that_return(record)
        if entry.record or record.earlier_marks:
            rows.start_afresh(gradebook, entry)
            entry = entry_of(gradebook, student, assignment)

    rows.put_marks(gradebook, entry, scored.scores, marks)
    outdated = {name: mark.score for name, mark in marks.items() if mark.outdated}
    if (outdated and not same_files) or set(record.flags) - set(before.flags):
        rows.flag(gradebook, entry)
    store(gradebook, entry.id, replace(record, outdated_marks=outdated))
    gradebook.db.commit()
    return entry_of(gradebook, student, assignment)


def withdraw_scores(gradebook: api.Gradebook, student: str, assignment: str) -> None:
    """Empties the entry of files that were replaced. Its marks wait in its record."""
    rows.hold_write_lock(gradebook)
    entry = entry_of(gradebook, student, assignment)
    store(gradebook, entry.id, replace(_NOT_GRADED, earlier_marks=_with_earlier_marks(entry)))
    rows.start_afresh(gradebook, entry)
    gradebook.db.commit()


def _marks_in(entry: Entry) -> dict[str, Mark]:
    record, outdated = entry.record or _NOT_GRADED, entry.outdated
    marks = {}
    for name in entry.grades | entry.comments:
        grade, comment = entry.grades.get(name), entry.comments.get(name)
        marks[name] = Mark(
            name,
            record.answer_in(name),
            grade.manual_score if grade else None,
            grade.extra_credit if grade else None,
            comment.manual_comment if comment else None,
            outdated=name in outdated,
        )
    return marks


def _with_earlier_marks(entry: Entry) -> list[Mark]:
    record = entry.record or _NOT_GRADED
    # An empty mark is kept where it took the place of an earlier one: that was a decision.
    decided = {mark.name for mark in record.earlier_marks if record.answers}
    marks = [
        mark
        for mark in _marks_in(entry).values()
        if mark.has_points or mark.comment is not None or mark.name in decided
    ]
    replaced = {(mark.name, mark.answer) for mark in marks}
    return [
        mark for mark in record.earlier_marks if (mark.name, mark.answer) not in replaced
    ] + marks


def _marks_that_return(record: Record) -> dict[str, Mark]:
    """An unchanged answer gets its mark back. A changed one gets only the points, to confirm."""
    marks = {}
    for name, mark in {each.name: each for each in record.earlier_marks}.items():
        if mark.has_points and name in record.answers:
            marks[name] = replace(mark, comment=None, outdated=True)
    for mark in record.earlier_marks:
        if mark.answer == record.answer_in(mark.name):
            marks[mark.name] = mark
    return marks


def accept_marks(gradebook: api.Gradebook) -> None:
    """The formgrader keeps `needs_manual_grade` in step with a mark. A script often does not."""
    waiting, marked = api.Grade.needs_manual_grade, api.Grade.manual_score.is_not(None)
    for grade in gradebook.db.scalars(select(api.Grade).where(waiting, marked)).all():
        record = entry_of(gradebook, grade.student.id, grade.assignment.name).record
        if record and record.outdated_marks.get(grade.name) != grade.manual_score:
            grade.needs_manual_grade = False
    gradebook.db.commit()


def assign_late_penalty(gradebook: api.Gradebook, entry: Entry, config: Config) -> Entry:
    """A penalty depends on the marks, the due date and extensions, so it is never reused."""
    names = {
        "student": entry.student,
        "assignment": entry.assignment,
        "notebook": gradebook.find_submission_notebook_by_id(entry.notebook_id).name,
        "db_url": gradebook.engine.url,
    }
    no_cells = SimpleNamespace(cells=[])  # It works from the gradebook alone.
    AssignLatePenalties(config=config).preprocess(no_cells, {"nbgrader": names})
    return entry_of(gradebook, entry.student, entry.assignment)
