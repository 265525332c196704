"""Picks the notebook to grade from everything that one student uploaded."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PurePosixPath

from nbgrader.utils import parse_utc

from autograder.classroom.course import TIMESTAMP_FILE
from autograder.classroom.lms.downloads import require_within, zip_members
from autograder.classroom.lms.matching import Owner
from autograder.errors import UserError
from autograder.notebooks.alignment import holds_work
from autograder.notebooks.identity import assignment_of, likely_assignment_of
from autograder.notebooks.parsing import Damaged, parse
from cleanwindow.messages import Json

MAX_NOTEBOOKS_IN_ZIP = 200
MAX_NOTEBOOK_BYTES = 200_000_000
"""For all of one student's notebooks together."""

# Browsers and mail programs add the second extension.
_NOTEBOOK_NAME = re.compile(r"\.ipynb(\.json|\.txt)?$", re.IGNORECASE)

Files = dict[PurePosixPath, Owner]
"""One student's files, by their paths in the download."""


@dataclass(frozen=True)
class Upload:
    name: PurePosixPath
    """Its path in the download, continued inside the student's own zip."""
    content: bytes
    owner: Owner
    timestamp: bytes | None = None
    assignment: str | None = None
    """What its content says that it is, if anything."""
    untouched: bool = False
    """It is the starter, though it may have been run and saved."""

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
    handed_out = json.loads(starter)["cells"]
    uploads = [_identified(upload, assignment, handed_out) for upload in uploads]
    plausible = [upload for upload in uploads if upload.assignment in (assignment, None)]
    candidates = [upload for upload in plausible if upload.assignment] or plausible
    if not candidates:
        raise UserError(" ".join(damaged) or f"no notebook for {assignment} in {_listed(files)}")

    latest = _latest([upload for upload in candidates if not upload.untouched] or candidates)
    if len({upload.digest for upload in latest if not upload.untouched}) > 1:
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


def _identified(upload: Upload, assignment: str, handed_out: list[Json]) -> Upload:
    try:
        notebook = parse(upload.content)
    except Damaged:
        notebook = {"metadata": {}, "cells": []}
    if found := assignment_of(notebook, assignment):
        untouched = found == assignment and not holds_work(notebook["cells"], found, handed_out)
        return replace(upload, assignment=found, untouched=untouched)
    return replace(upload, assignment=likely_assignment_of(upload.name.name, upload.content))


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
