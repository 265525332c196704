"""Reads and runs one student's submission. Nothing here writes, so many can run at once."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path

from nbgrader.api import Gradebook, MissingEntry
from nbgrader.utils import parse_utc

import autograder
import cleanwindow
from autograder.classroom.course import Course
from autograder.classroom.gradebook.status import Record, Status
from autograder.classroom.gradebook.submitted import (
    TIMESTAMP_FILE,
    digest_of,
    fingerprint_of,
    notebooks_in,
)
from autograder.errors import UserError
from autograder.judging.attempts import describe
from autograder.judging.verdict import Verdict
from autograder.notebooks.alignment import Slot, align, extra_code, stray_prose
from autograder.notebooks.assignments import CHECK_SUFFIX, Assignment, assignments
from autograder.notebooks.layout import reworded_tasks
from autograder.notebooks.submission import Submission, Unreadable, read_submission
from autograder.runner import Runner
from cleanwindow.messages import Json

_TROUBLES = {
    "missing": "the answer is not defined",
    "error": "the answer raised an error",
    "timeout": "ran out of time",
    "crashed": "the process ended early",
}


@dataclass(frozen=True)
class ReleasedAssignment:
    """An assignment as this course released it."""

    assignment: Assignment
    released: Json
    digest: str
    """Of all that decides a score besides the submission: this notebook, and the judges."""
    cautions: list[str]

    @classmethod
    def of(cls, course: Course, gradebook: Gradebook, assignment: str) -> "ReleasedAssignment":
        course.require_assignment(assignment)
        path = course.released_notebook(assignment)
        try:
            released, installed = json.loads(path.read_bytes()), assignments()[assignment]
            graded_cells = gradebook.find_notebook(path.stem, assignment).grade_cells
        except (FileNotFoundError, MissingEntry) as error:
            raise UserError(
                f"{assignment} is missing from release/ or the gradebook. Run `autograder init .`"
            ) from error
        # A notebook restored from its handout may be older than the gradebook's points.
        points = {cell.name: cell.max_score for cell in graded_cells}
        for slot in map(Slot, released["cells"]):
            if slot.name in points:
                slot.grading["points"] = points[slot.name]
        digest = digest_of([released["cells"], installed.solutions, _installed_code()])
        return cls(installed, released, digest, _cautions(installed, released["cells"]))


@cache
def _installed_code() -> list[str]:
    folders = (Path(package.__path__[0]) for package in (autograder, cleanwindow))
    modules = (path for folder in folders for path in sorted(folder.rglob("*.py")))
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in modules]


def _cautions(installed: Assignment, cells: Sequence[Json]) -> list[str]:
    reworded = [
        f"{each} was handed out with other wording than the installed checks go with. "
        "Make sure that they ask no more than the class was told."
        for each in reworded_tasks(installed.id, cells)
    ]
    return reworded + [
        f"{slot.name} has no check in the installed course. Mark it in the formgrader."
        for slot in map(Slot, cells)
        if slot.takes_code and slot.name not in installed.exercise_ids
    ]


@dataclass(frozen=True)
class ScoredSubmission:
    record: Record
    slots: Sequence[Slot]
    timestamp: datetime | None = None
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """By the grade_id of the check cell."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """By grade_id. An answer that only a person can mark has none."""


def score_submission(folder: Path, release: ReleasedAssignment, runner: Runner) -> ScoredSubmission:
    fingerprint = fingerprint_of(folder)
    try:
        return _score(folder, release, runner, fingerprint)
    except Unreadable as error:
        record = Record(fingerprint, "unreadable", [f"{error.path.name}: {error.cause}."])
    except UserError:
        raise  # The runner itself is down, which is no student's fault.
    except Exception as error:  # One submission must never stop the class.
        cause = describe(error).splitlines()[0]
        record = Record(fingerprint, "grader-error", [f"The grader failed: {cause}"])
    return ScoredSubmission(record, align(release.released["cells"], []))


def _score(
    folder: Path, release: ReleasedAssignment, runner: Runner, fingerprint: str
) -> ScoredSubmission:
    timestamp = _timestamp_in(folder)
    submission = _choose_notebook(folder, release)
    path = submission.path
    outcome = runner.grade(submission)
    slots = align(release.released["cells"], submission.cells)
    verdicts = {each.exercise + CHECK_SUFFIX: each for each in outcome.verdicts}
    scores, answers = _scores_and_answers(slots, verdicts)

    problems = [
        f"{verdict.exercise}: {_TROUBLES[verdict.status]}."
        for verdict in outcome.verdicts
        if verdict.status in ("timeout", "crashed")
    ]
    problems += _about_written_answers(slots)
    if others := [each.name for each in notebooks_in(folder) if each != path]:
        problems.append(f"Graded {path.name}, and not {', '.join(others)}.")
    repairs = [" ".join(note.splitlines()) for note in (*submission.repairs, *outcome.notes)]
    if path.name != release.assignment.notebook.name:
        repairs.append(f"The file was renamed to {path.name}.")

    blank = not any(slot.answer or slot.extras for slot in slots)
    if blank:
        problems.append("The notebook is as it was handed out.")
    failures = {verdict.exercise: _failures_in(verdict) for verdict in outcome.verdicts}
    status: Status = "blank" if blank else "graded"
    record = Record(fingerprint, status, problems, repairs, answers, failures, release.digest)
    return ScoredSubmission(record, slots, timestamp, verdicts, scores)


def _choose_notebook(folder: Path, release: ReleasedAssignment) -> Submission:
    """The one with the released name, or else the only one that is this assignment."""
    expected = folder / release.assignment.notebook.name
    found = [expected] if expected.is_file() else notebooks_in(folder)
    readable, errors = [], []
    for path in found:
        try:
            readable.append(read_submission(path, release.assignment.id, release.released["cells"]))
        except Unreadable as error:
            errors.append(error)
        if len(readable) > 1:
            names = " and ".join(each.path.name for each in readable)
            raise Unreadable(folder, f"{names} could both be the answer. Name one {expected.name}")
    if not readable:
        raise errors[0] if errors else Unreadable(folder, "the folder holds no .ipynb file")
    return readable[0]


def _timestamp_in(folder: Path) -> datetime | None:
    path = folder / TIMESTAMP_FILE
    try:
        text = path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
        return parse_utc(text) if text else None
    except (ValueError, OverflowError) as error:
        raise Unreadable(path, "it must hold a time such as 2027-01-31 23:59:00 UTC") from error


def _scores_and_answers(
    slots: Sequence[Slot], verdicts: Mapping[str, Verdict]
) -> tuple[dict[str, float], dict[str, str]]:
    code = {slot.name + CHECK_SUFFIX: slot.text for slot in slots if slot.takes_code}
    strays = stray_prose(slots)
    scores, answers = {}, {}
    for slot in filter(lambda slot: slot.grading.get("grade"), slots):
        if verdict := verdicts.get(slot.name):
            scores[slot.name] = slot.grading["points"] * verdict.score / verdict.max_score
        if slot.name in code:
            answers[slot.name] = digest_of([code[slot.name], *extra_code(slots)])
        else:
            answers[slot.name] = digest_of(slot.text or strays)
            if slot.takes_prose and not slot.text and not strays:
                scores[slot.name] = 0.0
    return scores, answers


def _about_written_answers(slots: Sequence[Slot]) -> list[str]:
    problems = []
    for slot in filter(lambda slot: slot.takes_prose, slots):
        if not slot.text and stray_prose(slots):
            problems.append(f"{slot.name} is empty, but the answer may be in another cell.")
        if "(attachment:" in slot.text:
            problems.append(f"{slot.name} has a pasted image, shown only in the submitted file.")
    return problems


def _failures_in(verdict: Verdict) -> list[str]:
    if verdict.status in _TROUBLES:
        return [f"Not judged: {_TROUBLES[verdict.status]}"]
    return [check.title for check in verdict.checks if check.judged and not check.passed]
