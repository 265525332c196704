"""Picks the notebook to grade from everything that one student uploaded."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

from nbgrader.utils import parse_utc

from autograder.classroom.gradebook.submitted import TIMESTAMP_FILE
from autograder.classroom.lms.downloads import require_within, zip_members
from autograder.classroom.lms.matching import Owner
from autograder.errors import UserError
from autograder.notebooks.assignments import assignments

MAX_NOTEBOOKS_IN_ZIP = 200
MAX_NOTEBOOK_BYTES = 200_000_000
"""For all of one student's notebooks together."""

# Browsers and mail programs add the second extension.
_NOTEBOOK_NAME = re.compile(r"\.ipynb(\.json|\.txt)?$", re.IGNORECASE)
_STAMP = re.compile(rb'"clean_window":\s*\{[^{}]{0,200}?"assignment":\s*"([\w-]+)"')

Files = dict[PurePosixPath, Owner]
"""One student's files, by their paths in the download."""


@dataclass(frozen=True)
class Upload:
    name: PurePosixPath
    """Its path in the download, continued inside the student's own zip."""
    content: bytes
    owner: Owner
    timestamp: bytes | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def time_of(timestamp: bytes) -> datetime:
    try:
        time: datetime = parse_utc(timestamp.decode().strip())
    except (ValueError, OverflowError) as error:
        raise UserError(f"{TIMESTAMP_FILE} holds no time that nbgrader can read.") from error
    return time


def choose(folder: Path, files: Files, assignment: str, starter: bytes) -> tuple[Upload, list[str]]:
    """The upload to file, and remarks on it. Raises UserError if a person has to choose."""
    if len({owner.account for owner in files.values() if owner.account}) > 1:
        raise UserError(f"uploads from different LMS accounts match: {_listed(files)}")
    uploads, damaged = _notebooks(folder, files)
    plausible = [upload for upload in uploads if not _is_something_else(upload, assignment)]
    candidates = [upload for upload in plausible if _is_for(upload, assignment)] or plausible
    if not candidates:
        raise UserError(" ".join(damaged) or f"no notebook for {assignment} in {_listed(files)}")

    latest = _latest(candidates)
    latest = [upload for upload in latest if upload.content != starter] or latest
    if len({upload.digest for upload in latest}) > 1:
        raise UserError(f"nothing says which is the latest of {_listed(u.name for u in latest)}")
    chosen = latest[0]
    passed_over = [upload.name for upload in plausible if upload.content != chosen.content]
    remarks = [f"took {chosen.name}, not {_listed(passed_over)}"] if passed_over else []
    return chosen, remarks + damaged


def _notebooks(folder: Path, files: Files) -> tuple[list[Upload], list[str]]:
    uploads: list[Upload] = []
    damaged = []
    room = MAX_NOTEBOOK_BYTES
    for name in files:
        try:
            for upload in _notebooks_in(folder, name, files, room):
                uploads.append(upload)
                room -= len(upload.content)
        except UserError as error:
            damaged.append(str(error))
    return uploads, damaged


def _notebooks_in(folder: Path, name: PurePosixPath, files: Files, room: int) -> Iterator[Upload]:
    path, owner = folder / name, files[name]
    if name.suffix.lower() == ".zip":
        with zip_members(path) as members:
            notebooks = [m for m in members if _NOTEBOOK_NAME.search(m.name.name) and not m.is_link]
            require_within(name.name, notebooks, MAX_NOTEBOOKS_IN_ZIP, room)
            for member in notebooks:
                with member.open() as file:
                    yield Upload(name / member.name, file.read(member.size), owner)
    elif _NOTEBOOK_NAME.search(name.name):
        if path.stat().st_size > room:
            raise UserError(f"{name.name} is over the limit of {room // 10**6:,} MB.")
        # In an LMS download, a timestamp.txt is one that the student wrote.
        stamp = name.with_name(TIMESTAMP_FILE)
        timestamp = (folder / stamp).read_bytes() if stamp in files and not owner.account else None
        yield Upload(name, path.read_bytes(), owner, timestamp)


def _is_for(upload: Upload, assignment: str) -> bool:
    """Judged from the bytes, not parsed, since a broken notebook must be recognised too."""
    if stamp := _STAMP.search(upload.content):
        return stamp[1].decode() == assignment
    if assignments()[assignment].notebook.stem in upload.name.name:
        return True
    return _checks(upload, assignment) and not _looks_like_a_lesson(upload)


def _is_something_else(upload: Upload, assignment: str) -> bool:
    if _is_for(upload, assignment):
        return False
    if _STAMP.search(upload.content) or any(_is_for(upload, other) for other in assignments()):
        return True
    return _looks_like_a_lesson(upload) and not _checks(upload, assignment)


def _checks(upload: Upload, assignment: str) -> bool:
    calls = (rf"check(\"{exercise}\")" for exercise in assignments()[assignment].exercise_ids)
    return any(call.encode() in upload.content for call in calls)


def _looks_like_a_lesson(upload: Upload) -> bool:
    names = (rf"{each}(-\d+| ?\(\d+\))?\.ipynb" for each in assignments())
    return b'"grade_id"' not in upload.content and bool(
        re.search("|".join(names), upload.name.name)
    )


def _latest(uploads: list[Upload]) -> list[Upload]:
    if all(upload.owner.canvas_file_id for upload in uploads):
        last_id = max(upload.owner.canvas_file_id or 0 for upload in uploads)
        return [upload for upload in uploads if upload.owner.canvas_file_id == last_id]
    times = [time_of(upload.timestamp) for upload in uploads if upload.timestamp]
    if len(times) == len(uploads):
        return [upload for upload, time in zip(uploads, times, strict=True) if time == max(times)]
    return uploads


def _listed(names: Iterable[PurePosixPath]) -> str:
    shown = list(map(str, names))
    return ", ".join(shown[:5]) + (f" and {len(shown) - 5} more" if len(shown) > 5 else "")
