"""Copies the course into a learner's folder without ever replacing their work."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from autograder.course import START_PAGE, lessons
from autograder.files import write_whole
from autograder.learner.progress import STATE_FOLDER
from autograder.manual import manual_for

_MANIFEST = f"{STATE_FOLDER}/copied.json"


@dataclass
class Copied:
    written: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    """Files that hold the learner's changes, and of which the course has another version."""


def copy_course(course: Path, folder: Path) -> Copied:
    """Write each file that is missing, or that is still exactly as an earlier copy left it."""
    manifest = folder / _MANIFEST
    digests = _read_digests(manifest)
    copied = Copied()
    for name, content in _files_of(course).items():
        target = folder / name
        found = _digest(target.read_bytes()) if target.exists() else None
        if found in (None, digests.get(name), _digest(content)):
            if found != _digest(content):
                write_whole(target, content)
                copied.written.append(name)
            digests[name] = _digest(content)
        elif digests.get(name) != _digest(content):
            copied.outdated.append(name)
    write_whole(manifest, json.dumps({"format": 1, "digests": digests}, indent=1).encode())
    return copied


def handout_page(folder: Path) -> str | None:
    """The latest instructions, if the folder holds an instructor's handouts and not the course."""
    pages = [path.name for path in folder.glob(START_PAGE.format("*"))]
    return None if (folder / _MANIFEST).exists() else max(pages, default=None)


def _files_of(course: Path) -> dict[str, bytes]:
    names = [lesson.notebook for lesson in lessons()]
    for lesson in lessons():
        if lesson.exercises:
            names += [lesson.assignment, *lesson.solution_files(course)]
    files = {name: (course / name).read_bytes() for name in names}
    return files | manual_for(course, files)


def _read_digests(manifest: Path) -> dict[str, str]:
    """With no sound manifest, every file that differs counts as the learner's."""
    try:
        return dict(json.loads(manifest.read_bytes())["digests"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
