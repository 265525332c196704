"""Writes automatic scores into nbgrader's gradebook, and never touches a person's marks."""

from dataclasses import replace
from types import SimpleNamespace

from nbgrader.api import Grade, Gradebook, SubmittedAssignment
from nbgrader.preprocessors import AssignLatePenalties
from sqlalchemy import select
from traitlets.config import Config

from autograder.classroom.gradebook.scoring import ScoredSubmission
from autograder.classroom.gradebook.status import Record, record_of, store


def save_scores(
    gradebook: Gradebook, submission: SubmittedAssignment, scored: ScoredSubmission
) -> Record:
    """In one transaction. A mark whose answer has changed stands, but must be looked at again."""
    record = scored.record
    before = record_of(gradebook, submission)
    marked_answers = before.answers if before else {}
    if record.standing.current:
        submission.timestamp = scored.timestamp
    else:
        record = replace(record, answers=marked_answers)

    (notebook,) = submission.notebooks
    for grade in notebook.grades:
        grade.auto_score = scored.scores.get(grade.name)
        if not _is_marked(grade):
            grade.needs_manual_grade = grade.auto_score is None
        elif record.answers.get(grade.name) != marked_answers.get(grade.name):
            grade.needs_manual_grade = notebook.flagged = True
    for comment in notebook.comments:
        unanswered = comment.name in scored.scores
        comment.auto_comment = "No response." if unanswered else None
    outdated = filter(changed_since_marked, notebook.grades)
    record = replace(record, outdated_marks={grade.name: grade.manual_score for grade in outdated})
    store(gradebook, submission, record)
    gradebook.db.commit()
    return record


def accept_marks(gradebook: Gradebook) -> None:
    """The formgrader keeps `needs_manual_grade` in step with a mark. A script often does not."""
    waiting, marked = Grade.needs_manual_grade, Grade.manual_score.is_not(None)
    for grade in gradebook.db.scalars(select(Grade).where(waiting, marked)).all():
        record = record_of(gradebook, grade.notebook.assignment)
        if record and record.outdated_marks.get(grade.name) != grade.manual_score:
            grade.needs_manual_grade = False
    gradebook.db.commit()


def assign_late_penalty(
    gradebook: Gradebook, submission: SubmittedAssignment, config: Config
) -> None:
    """A penalty depends on the marks, the due date and extensions, so it is never reused."""
    (notebook,) = submission.notebooks
    if submission.total_seconds_late or notebook.late_submission_penalty is not None:
        names = {
            "student": submission.student_id,
            "assignment": submission.name,
            "notebook": notebook.name,
            "db_url": gradebook.engine.url,
        }
        no_cells = SimpleNamespace(cells=[])  # It works from the gradebook alone.
        AssignLatePenalties(config=config).preprocess(no_cells, {"nbgrader": names})
        gradebook.db.expire_all()


def changed_since_marked(grade: Grade) -> bool:
    return _is_marked(grade) and bool(grade.needs_manual_grade)


def _is_marked(grade: Grade) -> bool:
    return grade.manual_score is not None or bool(grade.extra_credit)
