"""A learner's best score on each exercise, kept in their copy of the course."""

import json
from pathlib import Path

from autograder.files import write_whole
from autograder.judging.verdict import Verdict

STATE_FOLDER = ".clean-window"
"""The folder, in a learner's copy, that holds what the course keeps for itself."""
PROGRESS_FOLDER = f"{STATE_FOLDER}/progress"


def course_folder() -> Path | None:
    """The copy of the course whose lessons/ or exercises/ holds the running notebook.

    None anywhere else, so that running a notebook in solutions/ earns nothing.
    """
    here = Path.cwd()
    for folder in (here, here.parent):
        if folder.name in ("lessons", "exercises"):
            return folder.parent
    return None


def best_score(course: Path, exercise_id: str) -> int | None:
    """None if the exercise was never checked, or its record is damaged."""
    try:
        return int(json.loads(_record(course, exercise_id).read_bytes())["score"])
    except (OSError, ValueError, LookupError, TypeError):
        return None


def record(course: Path, verdict: Verdict) -> None:
    best = best_score(course, verdict.exercise)
    if best is None or verdict.score > best:
        content = json.dumps({"format": 1, "score": verdict.score})
        write_whole(_record(course, verdict.exercise), content.encode())


def _record(course: Path, exercise_id: str) -> Path:
    # A file for each exercise, so that two kernels never write the same one.
    return course / PROGRESS_FOLDER / f"{exercise_id}.json"
