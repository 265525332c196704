"""A learner's best score on each exercise, kept in their copy of the course."""

import json
import os
from pathlib import Path

from autograder.course import lessons
from autograder.files import write_whole
from autograder.judging.verdict import Verdict

STATE_FOLDER = ".clean-window"
"""The folder, in a learner's copy, that holds what the course keeps for itself."""
PROGRESS_FOLDER = f"{STATE_FOLDER}/progress"


def course_folder() -> Path | None:
    """The copy of the course, or the handout, that holds the running notebook at any depth.

    None in its solutions/, so that running a notebook there earns nothing.
    """
    here = Path.cwd()
    for folder in (here, *here.parents):
        signs = (name for each in lessons() for name in (each.notebook, f"exercises/{each.id}"))
        # Unlike Path.exists, this gives no error for a folder that may not be read.
        if any(os.path.exists(folder / name) for name in signs):  # noqa: PTH110
            return None if here.is_relative_to(folder / "solutions") else folder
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
