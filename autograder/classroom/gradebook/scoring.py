"""Reads and runs one student's submission. Nothing here writes, so many can run at once."""

import errno
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from autograder.classroom.course import digest_of, fingerprint_of, notebooks_in
from autograder.classroom.gradebook.records import Record, Status
from autograder.classroom.gradebook.released import ReleasedAssignment
from autograder.classroom.gradebook.submitted import read_work, timestamp_in
from autograder.errors import UserError
from autograder.judging.attempts import describe
from autograder.judging.verdict import Verdict
from autograder.notebooks.alignment import Slot, align, extra_code, stray_prose
from autograder.notebooks.assignments import CHECK_SUFFIX
from autograder.notebooks.submission import Unreadable
from autograder.runner import Runner

_TROUBLES = {
    "missing": "the answer is not defined",
    "error": "the answer raised an error",
    "timeout": "ran out of time",
    "crashed": "the process ended early",
}


@dataclass(frozen=True)
class ScoredSubmission:
    record: Record
    slots: Sequence[Slot]
    timestamp: datetime | None = None
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """By the grade_id of the check cell. A held exercise has none."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """By grade_id. An answer that only a person can mark has none."""


def score_submission(
    folder: Path, release: ReleasedAssignment, runner: Runner, student_ids: Sequence[str]
) -> ScoredSubmission:
    fingerprint, timestamp = fingerprint_of(folder), None
    try:
        timestamp = timestamp_in(folder)
        scored = _score(folder, release, runner, student_ids, fingerprint)
        return replace(scored, timestamp=timestamp)
    except Unreadable as error:
        record = Record(fingerprint, "unreadable", [f"{error.path.name}: {error.cause}."])
    except UserError:
        raise  # The runner itself is down, which is no student's fault.
    except Exception as error:  # One submission must never stop the class.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        cause = describe(error).splitlines()[0]
        record = Record(fingerprint, "held", causes=[f"The grader failed: {cause}"])
    return ScoredSubmission(record, align(release.notebook["cells"], []), timestamp)


def _score(
    folder: Path,
    release: ReleasedAssignment,
    runner: Runner,
    student_ids: Sequence[str],
    fingerprint: str,
) -> ScoredSubmission:
    submission = read_work(folder, release.installed, release.notebook["cells"])
    path = submission.path
    outcome = runner.grade(replace(submission, student_ids=student_ids))
    slots = align(release.notebook["cells"], submission.cells)
    verdicts = {each.exercise + CHECK_SUFFIX: each for each in outcome.verdicts if not each.held}
    scores, answers = _scores_and_answers(slots, verdicts)
    causes = [f"{each.exercise}: {each.message}" for each in outcome.verdicts if each.held]

    problems = [
        f"{verdict.exercise}: {_TROUBLES[verdict.status]}."
        for verdict in outcome.verdicts
        if verdict.status in ("timeout", "crashed")
    ]
    problems += _about_written_answers(slots)
    if others := [each.name for each in notebooks_in(folder) if each != path]:
        problems.append(f"Graded {path.name}, and not {', '.join(others)}.")
    repairs = [" ".join(note.splitlines()) for note in (*submission.repairs, *outcome.notes)]
    if path.name != release.installed.notebook.name:
        repairs.append(f"The file was renamed to {path.name}.")

    blank = not any(slot.answer or slot.extras for slot in slots)
    if blank:
        problems.append("The notebook is as it was handed out.")
    status: Status = "held" if causes else "blank" if blank else "graded"
    record = Record(
        fingerprint,
        status,
        problems,
        repairs,
        causes=[" ".join(cause.split()) for cause in causes],
        flags=list(outcome.flags),
        answers=answers,
        failures={verdict.exercise: _failures_in(verdict) for verdict in verdicts.values()},
        judged_by=release.digest,
    )
    return ScoredSubmission(record, slots, verdicts=verdicts, scores=scores)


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
