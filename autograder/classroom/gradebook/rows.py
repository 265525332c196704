"""The statements that write to nbgrader's tables. Unlike nbgrader's methods, they do not commit."""

from collections.abc import Mapping
from datetime import datetime

from nbgrader import api
from sqlalchemy import bindparam, delete, false, insert, select, update

from autograder.classroom.gradebook.entries import Entry
from autograder.classroom.gradebook.records import RECORDS, Mark

_SUBMISSIONS, _NOTEBOOKS = api.SubmittedAssignment.__table__, api.SubmittedNotebook.__table__
_GRADES, _COMMENTS, _CELLS = api.Grade.__table__, api.Comment.__table__, api.BaseCell.__table__

_ENROL = insert(api.Student.__table__).prefix_with("OR IGNORE")
_FIND = (
    select(api.Notebook.assignment_id, api.Notebook.id, _SUBMISSIONS.c.id)
    .join(api.Notebook.assignment)
    .outerjoin(
        _SUBMISSIONS,
        (_SUBMISSIONS.c.assignment_id == api.Assignment.id)
        & (_SUBMISSIONS.c.student_id == bindparam("student")),
    )
    .where(api.Assignment.name == bindparam("assignment"))
)
_CELLS_OF = select(_CELLS.c.id, _CELLS.c.type).filter_by(notebook_id=bindparam("notebook"))
_SET_SUBMISSION, _SET_NOTEBOOK, _SET_GRADE, _SET_COMMENT = (
    update(table).where(table.c.id == bindparam("row"))
    for table in (_SUBMISSIONS, _NOTEBOOKS, _GRADES, _COMMENTS)
)


def hold_write_lock(gradebook: api.Gradebook) -> None:
    """Until the commit, so that the formgrader saves no mark between our reading and writing."""
    gradebook.db.execute(delete(RECORDS).where(false()))


def put_submission(
    gradebook: api.Gradebook, student: str, assignment: str, timestamp: datetime | None
) -> None:
    """Adds the student and the submission if they are new. It takes the write lock too."""
    run = gradebook.db.connection().execute
    run(_ENROL, {"id": student})
    found = run(_FIND, {"student": student, "assignment": assignment}).one()
    assignment_id, notebook_id, submission_id = found
    if submission_id:
        run(_SET_SUBMISSION, {"row": submission_id, "timestamp": timestamp})
        return
    submission = {"assignment_id": assignment_id, "student_id": student, "timestamp": timestamp}
    (submission_id,) = run(insert(_SUBMISSIONS), submission).inserted_primary_key
    _add_notebook(gradebook, submission_id, notebook_id, flagged=False)


def start_afresh(gradebook: api.Gradebook, entry: Entry) -> None:
    """Puts empty rows, with new ids, in place of the entry's grades and comments.

    A formgrader tab that still shows the old answers knows only the old ids, so it saves nothing.
    """
    run = gradebook.db.connection().execute
    old = run(select(_NOTEBOOKS).filter_by(id=entry.notebook_id)).one()
    for table in (_GRADES, _COMMENTS):
        run(delete(table).filter_by(notebook_id=old.id))
    run(delete(_NOTEBOOKS).filter_by(id=old.id))
    _add_notebook(gradebook, entry.id, old.notebook_id, old.flagged)


def _add_notebook(
    gradebook: api.Gradebook, submission_id: str, notebook_id: str, flagged: bool
) -> None:
    run = gradebook.db.connection().execute
    notebook = {"assignment_id": submission_id, "notebook_id": notebook_id, "flagged": flagged}
    (new_id,) = run(insert(_NOTEBOOKS), notebook).inserted_primary_key
    cells = run(_CELLS_OF, {"notebook": notebook_id}).all()
    for table, kind in ((_GRADES, "GradeCell"), (_COMMENTS, "SolutionCell")):
        wanted = [cell.id for cell in cells if cell.type in (kind, "TaskCell")]
        run(insert(table), [{"notebook_id": new_id, "cell_id": each} for each in wanted])


def put_marks(
    gradebook: api.Gradebook, entry: Entry, scores: Mapping[str, float], marks: Mapping[str, Mark]
) -> None:
    """Both the automatic `scores` and a person's `marks` go by the cell's name."""
    grades, comments = [], []
    for name, grade in entry.grades.items():
        mark, score = marks.get(name, Mark(name, "")), scores.get(name)
        grades.append(
            {
                "row": grade.id,
                "auto_score": score,
                "manual_score": mark.score,
                "extra_credit": mark.extra_credit,
                "needs_manual_grade": mark.outdated or (score is None and mark.score is None),
            }
        )
    for name, comment in entry.comments.items():
        comments.append(
            {
                "row": comment.id,
                "auto_comment": "No response." if name in scores else None,
                "manual_comment": marks[name].comment if name in marks else None,
            }
        )
    run = gradebook.db.connection().execute
    run(_SET_GRADE, grades)
    run(_SET_COMMENT, comments)


def flag(gradebook: api.Gradebook, entry: Entry) -> None:
    gradebook.db.execute(_SET_NOTEBOOK, {"row": entry.notebook_id, "flagged": True})
