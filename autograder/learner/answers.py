"""Answers that passed, each in a file of its own that is never written again."""

import ast
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

from autograder.course import lessons
from autograder.files import write_whole
from autograder.learner.kernel import cell_from
from autograder.notebooks.assignments import source_of
from cleanwindow.messages import Json

FOLDER = "my-answers"


def keep(course: Path, exercise_id: str, program: str) -> bool:
    """Returns whether the answer is new."""
    if holding(course, exercise_id, program):
        return False
    number = max(_versions(course, exercise_id), default=0) + 1
    write_whole(course / FOLDER / f"{exercise_id}-{number}.py", program.encode(errors="replace"))
    return True


def holding(course: Path, exercise_id: str, program: str) -> Path | None:
    kept = _versions(course, exercise_id).values()
    return next((path for path in kept if text_of(path) == program), None)


def latest(course: Path, exercise_id: str) -> Path | None:
    kept = _versions(course, exercise_id)
    return kept[max(kept)] if kept else None


def text_of(answer: Path) -> str:
    return answer.read_text(encoding="utf-8", errors="replace")


def is_within(program: str, cells: Sequence[Json]) -> bool:
    """Whether the notebook's cells hold each of the program's statements, in any layout."""
    code = (source_of(cell) for cell in cells if cell["cell_type"] == "code")
    return _statements(program) <= frozenset().union(*map(_statements, code))


def unsaved(course: Path) -> set[str]:
    """The exercises that have kept answers, none of which is in a saved notebook."""
    missing = set()
    for lesson in lessons():
        for exercise_id in lesson.exercise_ids:
            kept = [text_of(path) for path in _versions(course, exercise_id).values()]
            notebooks = chain([course / lesson.assignment], _notebooks_in(course))
            if kept and not any(_holds_one(path, exercise_id, kept) for path in notebooks):
                missing.add(exercise_id)
    return missing


def _holds_one(notebook: Path, exercise_id: str, programs: Iterable[str]) -> bool:
    try:
        content = notebook.read_bytes()
        cells = json.loads(content)["cells"] if exercise_id.encode() in content else []
        return any(is_within(program, cells) for program in programs)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _notebooks_in(course: Path) -> Iterator[Path]:
    """Wherever the learner may have moved one. Not too deep: the copy may be their home folder."""
    for depth in range(4):
        for path in course.glob("*/" * depth + "*.ipynb"):
            parts = path.relative_to(course).parts
            if parts[0] != "solutions" and not any(part.startswith(".") for part in parts):
                yield path


@lru_cache(maxsize=1024)
def _statements(source: str) -> frozenset[str]:
    try:
        return frozenset(map(ast.dump, ast.parse(cell_from(source).python).body))
    except (SyntaxError, ValueError):
        return frozenset()


def _versions(course: Path, exercise_id: str) -> dict[int, Path]:
    files = (course / FOLDER).glob(f"{exercise_id}-*.py")
    numbered = {path.stem.removeprefix(f"{exercise_id}-"): path for path in files}
    return {int(number): path for number, path in numbered.items() if number.isdecimal()}
