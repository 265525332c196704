"""Keeps the gradebook, autograded/, feedback/ and grades.csv in step. It runs no student's code.

The caller holds the course's lock.
"""

import json
import secrets
import shutil
from functools import cache, cached_property, partial
from pathlib import Path

from nbgrader.api import Gradebook
from traitlets.config import Config

from autograder.classroom.course import TIMESTAMP_FILE, Course
from autograder.classroom.feedback.page import feedback_page
from autograder.classroom.gradebook.autograded import autograded_path, read_autograded
from autograder.classroom.gradebook.entries import Entry, all_entries, entry_of
from autograder.classroom.gradebook.formgrader import marker_notes, rubrics_of
from autograder.classroom.gradebook.marks import accept_marks, assign_late_penalty, withdraw_scores
from autograder.classroom.gradebook.settings import nbgrader_config
from autograder.classroom.gradebook.status import WorkStatus, status_of
from autograder.classroom.gradebook.table import GradeRow, grade_rows, write_rows
from autograder.errors import UserError
from autograder.files import write_whole
from cleanwindow.messages import Json

_SECRET_FILE = "submission_secret.txt"


def mark_ungraded(course: Course) -> None:
    """Withdraws the results of all work that was replaced, changed or removed since grading."""
    with course.gradebook() as gradebook:
        withdraw_replaced(course, gradebook)
        ResultWriter(course, gradebook, None).write_table()


def refresh_results(course: Course, config: Config | None = None) -> list[GradeRow]:
    """Does what `mark_ungraded` does, and brings the feedback up to date."""
    with course.gradebook() as gradebook:
        writer = ResultWriter(course, gradebook, config)
        for entry in withdraw_replaced(course, gradebook).values():
            writer.write(entry, read_autograded(course, entry))
        return writer.write_table()


def page_of(
    course: Course, gradebook: Gradebook, student: str, assignment: str, addressee: str
) -> str:
    """A student's feedback page for someone else, such as their group. It names no student."""
    entry = entry_of(gradebook, student, assignment)
    if not (notebook := read_autograded(course, entry)):
        raise UserError(f"{student}'s {assignment} is not in autograded/. Run `autograder grade`.")
    status = status_of(course.submitted / student / assignment, entry)
    return feedback_page(entry, status, notebook, addressee)


def withdraw_replaced(course: Course, gradebook: Gradebook) -> dict[tuple[str, str], Entry]:
    """Returns the other entries, by student and assignment."""
    accept_marks(gradebook)
    assignments, current = course.assignment_ids, {}
    for (student, assignment), entry in all_entries(gradebook).items():
        if assignment not in assignments:
            continue
        if not status_of(course.submitted / student / assignment, entry).needs_grading:
            current[student, assignment] = entry
        elif entry.record and entry.record.status != "not-graded":
            withdraw_scores(gradebook, student, assignment)
    for assignment in assignments:
        for folder in list(course.autograded.glob(f"*/{assignment}/")):
            if (folder.parent.name, assignment) not in current:
                shutil.rmtree(folder)  # The formgrader lists it as graded while this exists.
        for page in list(course.feedback.glob(f"*/{assignment}/{_page_name(course, assignment)}")):
            if (page.parent.parent.name, assignment) not in current:
                page.unlink()
    return current


class ResultWriter:
    """Writes what follows from an entry: its late penalty, autograded notebook and feedback."""

    def __init__(self, course: Course, gradebook: Gradebook, config: Config | None) -> None:
        self._course, self._gradebook, self._given_config = course, gradebook, config
        self._rubrics = cache(partial(rubrics_of, course))
        self._penalised: set[str] = set()

    @cached_property
    def _config(self) -> Config:
        # nbgrader goes on after an error in the settings, and would then take no penalty.
        checked = nbgrader_config(self._course)
        return checked if self._given_config is None else self._given_config

    def write_table(self) -> list[GradeRow]:
        """A penalty follows the marks, which may have changed in work that was not written."""
        for entry in all_entries(self._gradebook).values():
            if entry.record and entry.id not in self._penalised:
                self._with_penalty(entry)
        rows = list(grade_rows(self._course, self._gradebook))
        write_rows(self._course.grades_file, rows)
        return rows

    def _with_penalty(self, entry: Entry) -> Entry:
        if not entry.late and entry.penalty is None:
            return entry
        entry = assign_late_penalty(self._gradebook, entry, self._config)
        self._penalised.add(entry.id)
        return entry

    def write(self, entry: Entry, notebook: Json | None) -> WorkStatus:
        course, student, assignment = self._course, entry.student, entry.assignment
        submitted = course.submitted / student / assignment
        autograded = autograded_path(course, student, assignment)
        page = course.feedback / student / assignment / _page_name(course, assignment)
        entry = self._with_penalty(entry)
        status = status_of(submitted, entry)
        if not notebook:
            page.unlink(missing_ok=True)  # It may be out of date, and only grading can remake it.
            return status

        notes = marker_notes(entry, status, self._rubrics(assignment))
        if notebook["metadata"].get("marker_notes") != notes:
            metadata = notebook["metadata"] | {"marker_notes": notes}
            write_whole(autograded, json.dumps(notebook | {"metadata": metadata}).encode())
        _write_if_changed(page, feedback_page(entry, status, notebook).encode())
        _pass_on_exchange_files(submitted, page.parent)
        return status


def _page_name(course: Course, assignment: str) -> str:
    return Path(course.notebook_name(assignment)).with_suffix(".html").name


def _pass_on_exchange_files(submitted: Path, feedback: Path) -> None:
    """`nbgrader release_feedback` stops at the first folder that lacks either of these."""
    for name, substitute in ((TIMESTAMP_FILE, ""), (_SECRET_FILE, secrets.token_hex())):
        if (submitted / name).is_file():
            _write_if_changed(feedback / name, (submitted / name).read_bytes())
        elif not (feedback / name).exists():
            write_whole(feedback / name, substitute.encode())


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_whole(path, content)
