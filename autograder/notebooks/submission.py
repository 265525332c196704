"""Reads a learner's notebook or .py file. Nothing here runs or changes it."""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from autograder.errors import UserError
from autograder.notebooks.assignments import assignments, source_of
from autograder.notebooks.layout import HandedOut, grade_id_of, places_in, rearrangements
from cleanwindow.material import LESSONS
from cleanwindow.messages import Json

LARGEST_FILE = 64_000_000
MOST_CODE = 1_000_000
MOST_CELLS = 2_000

_A_LESSON = "it is a lesson, not an exercise notebook"
_NO_EXERCISE = "there is no course exercise in it"


class Unreadable(UserError):
    """A file that cannot be graded. `cause` is the message without the file's name."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


@dataclass(frozen=True)
class Submission:
    path: Path
    assignment: str
    """An assignment's id. For a .py file, that of most of its exercises."""
    exercise_ids: list[str]
    cells: list[Json]
    """Each has cell_type, id (perhaps empty), source as one string, and metadata."""
    repairs: list[str]
    handed_out: HandedOut = None

    @property
    def is_script(self) -> bool:
        return _is_script(self.path)


def read_submission(
    path: Path | str, assignment: str | None = None, handed_out: HandedOut = None
) -> Submission:
    path = Path(path)
    if assignment is not None and assignment not in assignments():
        raise UserError(f"There is no assignment {assignment!r}. Try: {', '.join(assignments())}.")
    data = _bytes_of(path)
    notebook = _as_script(path, data) if _is_script(path) else _as_notebook(path, data)
    cells = [_normalised(path, cell, number) for number, cell in enumerate(notebook["cells"], 1)]
    if sum(len(cell["source"]) for cell in cells if cell["cell_type"] == "code") > MOST_CODE:
        raise Unreadable(path, f"too large: it has over {MOST_CODE:,} characters of code")

    stamped = _section(_section(notebook, "metadata"), "clean_window").get("assignment")
    if not stamped and cells and cells[0]["source"] in _lesson_openings():
        raise Unreadable(path, _A_LESSON)
    found = {each: list(places_in(cells, each)) for each in assignments()}
    best = max(found, key=lambda each: (len(found[each]), each == stamped, each == assignment))
    if not found[best] and best != stamped:
        raise Unreadable(path, _NO_EXERCISE)
    if _is_script(path) and assignment and found[assignment]:
        return Submission(path, assignment, found[assignment], cells, [])
    if assignment not in (None, best):
        raise Unreadable(path, f"it belongs to assignment {best}, not {assignment}")
    if _is_script(path):
        return Submission(path, best, [each for ids in found.values() for each in ids], cells, [])
    repairs = list(rearrangements(cells, best, handed_out))
    if data.startswith(codecs.BOM_UTF8):
        repairs.insert(0, "The file starts with a byte order mark (BOM), which was ignored.")
    exercise_ids = assignments()[best].exercise_ids
    if handed_out:
        exercise_ids = [each for each in exercise_ids if each in map(grade_id_of, handed_out)]
    return Submission(path, best, exercise_ids, cells, repairs, handed_out)


def submissions_in(path: Path) -> Iterator[Submission | Unreadable]:
    """A file, or a folder's notebooks. In a copy of the course, only those in exercises/.

    A notebook in a folder that is not about any exercise is passed over.
    """
    files = list(_notebooks_under(path)) if path.is_dir() else [path]
    passed_over = 0
    for file in files:
        try:
            yield read_submission(file)
        except Unreadable as error:
            if file != path and error.cause in (_A_LESSON, _NO_EXERCISE):
                passed_over += 1
            else:
                yield error
    if passed_over == len(files):
        yield Unreadable(path, "there is no exercise notebook in this folder")


def _notebooks_under(folder: Path) -> Iterator[Path]:
    is_course = (folder / "exercises").is_dir() and any(
        (folder / name).is_dir() for name in ("lessons", "solutions")
    )
    for path in [folder / "exercises"] if is_course else sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _notebooks_under(path)
        elif path.suffix.lower() == ".ipynb":
            yield path


def _is_script(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def _bytes_of(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise Unreadable(path, "it is not a file" if path.exists() else "there is no such file")
        if path.stat().st_size > LARGEST_FILE:
            limit = f"{LARGEST_FILE // 1_000_000} MB"
            raise Unreadable(path, f"too large: over {limit}. Clear its outputs and save it again")
        data = path.read_bytes()
    except OSError as error:
        raise Unreadable(path, f"it cannot be opened ({error.strerror})") from None
    if not data.strip():
        raise Unreadable(path, "the file is empty")
    return data


def _as_script(path: Path, data: bytes) -> Json:
    try:
        return {"cells": [{"cell_type": "code", "source": decode_source(data)}]}
    except (SyntaxError, UnicodeError):
        raise Unreadable(path, "it is not UTF-8 text. Save it as UTF-8") from None


def _as_notebook(path: Path, data: bytes) -> Json:
    try:
        notebook = json.loads(data)
    except UnicodeError:
        raise Unreadable(path, "not a notebook: it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        if not error.doc.lstrip().startswith("{"):
            raise Unreadable(path, "not a notebook: it is not JSON") from None
        cause = f"its JSON is truncated or damaged at line {error.lineno}. Save it again"
        raise Unreadable(path, cause) from None
    except (ValueError, RecursionError):
        raise Unreadable(path, "not a notebook: its JSON is too deep or too odd") from None
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise Unreadable(path, "not a notebook: its JSON has no list of cells")
    if len(notebook["cells"]) > MOST_CELLS:
        raise Unreadable(path, f"too large: it has over {MOST_CELLS:,} cells")
    return notebook


def _normalised(path: Path, cell: Any, number: int) -> Json:
    try:
        kind, source = cell["cell_type"], source_of(cell)
    except (TypeError, KeyError):
        raise Unreadable(path, f"cell {number} is damaged: it has no type or no text") from None
    metadata = dict(_section(cell, "metadata"))
    if not _section(metadata, "nbgrader"):
        metadata.pop("nbgrader", None)
    return {
        "cell_type": kind if kind in ("code", "markdown") else "raw",
        "id": cell["id"] if isinstance(cell.get("id"), str) else "",
        # JSON can hold half of a surrogate pair, which no file or compiler accepts.
        "source": source.replace("\r\n", "\n").encode(errors="replace").decode(),
        "metadata": metadata,
    }


def _section(holder: Json, key: str) -> Json:
    section = holder.get(key)
    return section if isinstance(section, dict) else {}


@cache
def _lesson_openings() -> set[str]:
    lessons = (json.loads(path.read_bytes()) for path in LESSONS.glob("[0-9]*.ipynb"))
    return {source_of(lesson["cells"][0]) for lesson in lessons}
