"""The files in one submission's folder under submitted/."""

from datetime import datetime
from pathlib import Path

from nbgrader.utils import parse_utc

from autograder.classroom.course import TIMESTAMP_FILE, notebooks_in
from autograder.notebooks.assignments import Assignment
from autograder.notebooks.submission import Submission, Unreadable, read_submission
from cleanwindow.messages import Json


def read_work(folder: Path, assignment: Assignment, handed_out: list[Json]) -> Submission:
    """The notebook with the released name or, unless that holds work, the only other that does."""
    expected = folder / assignment.notebook.name
    worked: list[Submission] = []
    starter, errors = None, []
    for path in sorted(notebooks_in(folder), key=lambda path: path != expected):
        try:
            submission = read_submission(path, assignment.id, handed_out)
        except Unreadable as error:
            if path == expected:
                raise
            errors.append(error)
            continue
        if not submission.holds_work:
            starter = starter or submission
        elif path == expected:
            return submission
        elif worked:
            names = f"{worked[0].path.name} and {path.name}"
            raise Unreadable(folder, f"{names} could both be the answer. Name one {expected.name}")
        else:
            worked.append(submission)
    if worked:
        return worked[0]
    if errors:
        raise errors[0]  # Beside a starter too: the damaged file may be the student's work.
    if not starter:
        raise Unreadable(folder, "the folder holds no .ipynb file")
    return starter


def timestamp_in(folder: Path) -> datetime | None:
    path = folder / TIMESTAMP_FILE
    try:
        text = path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
        return parse_utc(text) if text else None
    except (ValueError, OverflowError) as error:
        raise Unreadable(path, "it must hold a time such as 2027-01-31 23:59:00 UTC") from error
