"""Reads and writes work in the gradebook and autograded/.

nbgrader's own objects cost a query for each attribute, and its methods commit at every step, so
this goes straight to its tables. A record is written in the same transaction as its scores:
neither an interrupted run nor a restored backup can part them.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import timedelta
from functools import cache, cached_property
from typing import Any

from nbgrader import api
from nbgrader.preprocessors import AssignLatePenalties
from sqlalchemy import Connection, Executable, Select, Table, bindparam, delete, select, update
from sqlalchemy.dialects.sqlite import insert
from traitlets.config import Config

from autograder.classroom.course import Course, fingerprint_of
from autograder.classroom.database import RECORDS
from autograder.classroom.grading.autograded import remove_autograded, write_autograded
from autograder.classroom.grading.upgrade import FORMAT, upgrade
from autograder.classroom.grading.work import Mark, Question, Record, Work
from autograder.classroom.lms.students import Student
from autograder.classroom.settings import nbgrader_config
from cleanwindow.messages import Json

_STUDENTS, _ASSIGNMENTS = api.Student.__table__, api.Assignment.__table__
_SUBMISSIONS, _NOTEBOOKS = api.SubmittedAssignment.__table__, api.SubmittedNotebook.__table__
_GRADES, _COMMENTS, _CELLS = api.Grade.__table__, api.Comment.__table__, api.BaseCell.__table__

_HANDED_IN = _SUBMISSIONS.join(_NOTEBOOKS).join(_ASSIGNMENTS)
_READ_SUBMISSIONS: Select[Any] = select(
    _SUBMISSIONS.c["id", "student_id", "timestamp", "extension"],
    _NOTEBOOKS.c.id.label("notebook_id"),
    _ASSIGNMENTS.c["name", "duedate"],
    RECORDS,
).select_from(_HANDED_IN.outerjoin(RECORDS, RECORDS.c.submission_id == _SUBMISSIONS.c.id))
_READ_GRADES, _READ_COMMENTS = (
    select(table, _CELLS.c.name).select_from(
        _HANDED_IN.join(table).join(_CELLS, _CELLS.c.id == table.c.cell_id)
    )
    for table in (_GRADES, _COMMENTS)
)
_ENROL = insert(_STUDENTS).prefix_with("OR IGNORE")


@contextmanager
def open_store(course: Course, config: Config | None = None) -> Iterator["Store"]:
    """`config` is that of the nbgrader command that is running, if one is."""
    with course.gradebook() as gradebook, gradebook.engine.connect() as connection:
        upgrade(course, connection)
        yield Store(course, gradebook, connection, config)


class Store:
    """Whoever saves or settles holds the course's lock. After an error, open it again."""

    def __init__(
        self, course: Course, gradebook: api.Gradebook, db: Connection, config: Config | None
    ) -> None:
        self.course, self._db, self._config = course, db, config
        self.students = {
            row.id: Student(row.id, row.first_name or "", row.last_name or "", row.email or "")
            for row in db.execute(select(_STUDENTS).order_by("id"))
        }
        self._notebooks = {e.name: e.notebooks[0] for e in gradebook.assignments if e.notebooks}
        self.questions = {
            assignment: {
                cell.name: Question(cell.max_score, cell.cell_type == "code")
                for cell in (*notebook.grade_cells, *notebook.task_cells)
            }
            for assignment, notebook in sorted(self._notebooks.items())
        }

    def read(self, student: str = "", assignment: str = "") -> list[Work]:
        """Each student's work on each assignment, handed in or not. The arguments narrow that."""
        only = [_SUBMISSIONS.c.student_id == student] if student else []
        only += [_ASSIGNMENTS.c.name == assignment] if assignment else []
        submissions = self._db.execute(_READ_SUBMISSIONS.where(*only))
        stored = {(row.student_id, row.name): row for row in submissions}
        grades: dict[str, list[Any]] = defaultdict(list)
        comments: dict[str, list[Any]] = defaultdict(list)
        for rows, query in ((grades, _READ_GRADES), (comments, _READ_COMMENTS)):
            for row in self._db.execute(query.where(*only)) if stored else ():
                rows[row.notebook_id].append(row)

        works, one = [], [self.students.get(student, Student(student))]
        for name in [assignment] if assignment else self.questions:
            for each in one if student else self.students.values():
                folder = self.course.submitted / each.id / name
                fingerprint = fingerprint_of(folder) if folder.is_dir() else ""
                work = Work(each, name, self.questions[name], fingerprint)
                if found := stored.get((each.id, name)):
                    key = found.notebook_id
                    work = self._penalised(_as_stored(work, found, grades[key], comments[key]))
                works.append(work)
        return works

    def save(self, graded: Work) -> Work:
        """Puts it in place of the stored work, and returns it as it is now stored."""
        student, assignment = graded.student_id, graded.assignment
        # Any write takes the lock, so the formgrader saves no mark between reading and writing.
        self._db.execute(_ENROL, {"id": student})
        (stored,) = self.read(student, assignment)
        self._write(graded.in_place_of(stored), stored)
        (work,) = self.read(student, assignment)
        if work != stored:
            self.course.withdraw(student, assignment)
        remove_autograded(self.course, work)  # Until it is back, `grade` runs the work again.
        self._db.commit()
        self.students[student], work = work.student, replace(work, notebook=graded.notebook)
        write_autograded(self.course, work)
        return work

    def settle(self, student: str = "") -> list[Work]:
        """Reads, and brings nbgrader's tables in line with files, marks and dates that changed."""
        works = {(work.student_id, work.assignment): work for work in self.read(student)}
        # The formgrader keeps this column in step with a mark. A script often does not.
        marked = _GRADES.c.needs_manual_grade, _GRADES.c.manual_score.is_not(None)
        self._db.execute(update(_GRADES).where(*marked).values(needs_manual_grade=False))
        changed = {work.assignment for work in works.values() if work.is_replaced}
        for assignment in changed.intersection(self.course.assignment_ids):
            for stored in self.read(student, assignment):  # Again, now that no mark can be saved.
                if stored.is_replaced:
                    emptied = replace(stored, record=Record(), scores={}).in_place_of(stored)
                    works[stored.student_id, assignment] = emptied
                    self._write(emptied, stored)
                    self.course.withdraw(stored.student_id, assignment)
                    remove_autograded(self.course, stored)
        penalties = [
            {"row": work.notebook_id, "late_submission_penalty": work.penalty or None}
            for work in works.values()
            if work.is_current
        ]
        if penalties:
            self._db.execute(update(_NOTEBOOKS).filter_by(id=bindparam("row")), penalties)
        self._db.commit()
        return list(works.values())

    def _write(self, work: Work, stored: Work) -> None:
        notebook, run = self._notebooks[work.assignment], self._db.execute
        old_id = stored.notebook_id
        replaced = work.record.fingerprint != stored.record.fingerprint
        flagged = old_id and run(select(_NOTEBOOKS.c.flagged).filter_by(id=old_id)).scalar()
        if replaced and old_id:
            # A formgrader tab that shows the old answers knows only the old ids, and saves nothing.
            for table in (_GRADES, _COMMENTS):
                run(delete(table).filter_by(notebook_id=old_id))
            run(delete(_NOTEBOOKS).filter_by(id=old_id))
        submission_id = stored.submission_id or api.new_uuid()
        notebook_id = api.new_uuid() if replaced or not old_id else old_id

        submission = {"assignment_id": notebook.assignment_id, "student_id": work.student_id}
        self._put(_SUBMISSIONS, submission | {"id": submission_id, "timestamp": work.timestamp})
        news = (replaced and work.to_review) or set(work.record.flags) - set(stored.record.flags)
        row = {"assignment_id": submission_id, "notebook_id": notebook.id}
        self._put(_NOTEBOOKS, row | {"id": notebook_id, "flagged": bool(flagged or news)})
        record = {"format": FORMAT, "record": asdict(work.record)}
        self._put(RECORDS, record | {"submission_id": submission_id})
        for table, cells, columns in (
            (_GRADES, notebook.grade_cells, _grade_columns),
            (_COMMENTS, notebook.solution_cells, _comment_columns),
        ):
            rows = (
                {"notebook_id": notebook_id, "cell_id": cell.id} | columns(work, cell.name)
                for cell in (*cells, *notebook.task_cells)
            )
            self._put(table, *rows)

    def _put(self, table: Table, *rows: Json) -> None:
        if rows:
            self._db.execute(_upsert(table, *rows[0]), rows)

    def _penalised(self, work: Work) -> Work:
        """A penalty follows the marks, the due date and extensions, so it is never reused."""
        if not (work.is_current and work.due and work.timestamp and work.timestamp > work.due):
            return work
        earned, seconds = work.total, (work.timestamp - work.due).total_seconds()
        penalty = self._late_policy.late_submission_penalty(work.student_id, earned, seconds)
        return replace(work, penalty=max(0, min(penalty or 0, earned)))

    @cached_property
    def _late_policy(self) -> Any:
        # nbgrader goes on after an error in the settings, and would then take no penalty.
        checked = nbgrader_config(self.course)
        step = AssignLatePenalties(config=checked if self._config is None else self._config)
        return step.plugin_class(parent=step)


def _as_stored(work: Work, row: Any, grades: list[Any], comments: list[Any]) -> Work:
    record = Record()
    if row.format == FORMAT:  # Not if a later version wrote it, or nbgrader alone.
        earlier = [Mark(**each) for each in row.record["earlier_marks"]]
        record = Record(**row.record | {"earlier_marks": earlier})
    typed = {each.name: each.manual_comment for each in comments}
    marks = {name: Mark(name, record.answer_in(name), comment=typed[name]) for name in typed}
    for grade in grades:
        name, unsure = grade.name, grade.auto_score is None or grade.needs_manual_grade
        entered = grade.manual_score, grade.extra_credit, typed.get(name)
        waiting = unsure and grade.manual_score is None
        marks[name] = Mark(name, record.answer_in(name), *entered, waiting)
    return replace(
        work,
        record=record,
        scores={each.name: each.auto_score for each in grades if each.auto_score is not None},
        marks=marks,
        timestamp=row.timestamp,
        due=row.duedate and row.duedate + (row.extension or timedelta()),
        submission_id=row.id,
        notebook_id=row.notebook_id,
    )


def _grade_columns(work: Work, name: str) -> Json:
    mark = work.mark(name)
    return {
        "auto_score": work.scores.get(name),
        "manual_score": mark.score,
        "extra_credit": mark.extra_credit,
        "needs_manual_grade": mark.waiting,
    }


def _comment_columns(work: Work, name: str) -> Json:
    return {"auto_comment": work.automatic_comment(name), "manual_comment": work.mark(name).comment}


@cache
def _upsert(table: Table, *columns: str) -> Executable:
    """Inserts a row or, if the table has it, changes only these columns."""
    keys = ["notebook_id", "cell_id"] if "cell_id" in columns else table.primary_key
    statement = insert(table)
    changes = {name: statement.excluded[name] for name in columns}
    return statement.on_conflict_do_update(index_elements=keys, set_=changes)
