"""The files in one submission's folder under submitted/."""

import hashlib
from datetime import datetime
from pathlib import Path

from nbgrader.utils import parse_utc

from autograder.notebooks.assignments import Assignment
from autograder.notebooks.submission import Submission, Unreadable, read_submission
from cleanwindow.messages import Json

TIMESTAMP_FILE = "timestamp.txt"


def notebooks_in(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.glob("[!.]*") if path.suffix.lower() == ".ipynb" and path.is_file()
    )


def read_work(folder: Path, assignment: Assignment, handed_out: list[Json]) -> Submission:
    """The notebook with the released name, or else the only one that is this assignment."""
    expected = folder / assignment.notebook.name
    found = [expected] if expected.is_file() else notebooks_in(folder)
    readable, errors = [], []
    for path in found:
        try:
            readable.append(read_submission(path, assignment.id, handed_out))
        except Unreadable as error:
            errors.append(error)
        if len(readable) > 1:
            names = " and ".join(each.path.name for each in readable)
            raise Unreadable(folder, f"{names} could both be the answer. Name one {expected.name}")
    if not readable:
        raise errors[0] if errors else Unreadable(folder, "the folder holds no .ipynb file")
    return readable[0]


def timestamp_in(folder: Path) -> datetime | None:
    path = folder / TIMESTAMP_FILE
    try:
        text = path.read_text(encoding="utf-8-sig").strip() if path.exists() else ""
        return parse_utc(text) if text else None
    except (ValueError, OverflowError) as error:
        raise Unreadable(path, "it must hold a time such as 2027-01-31 23:59:00 UTC") from error


def fingerprint_of(folder: Path) -> str:
    """A digest of all that a score depends on in the folder."""
    digests = []
    for path in [*notebooks_in(folder), *folder.glob(TIMESTAMP_FILE)]:
        try:
            with path.open("rb") as file:
                digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
        except OSError as error:
            digests.append((path.name, type(error).__name__))
    return digest_of(digests)


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
