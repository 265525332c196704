"""Answers that passed, each in a file of its own that is never written again."""

import ast
import json
from pathlib import Path

from autograder.files import write_whole
from autograder.learner.excerpt import statements_in
from autograder.learner.kernel import Cell, cell_from
from autograder.notebooks.assignments import source_of

FOLDER = "my-answers"


def keep(course: Path, exercise_id: str, program: str) -> None:
    kept = _versions(course, exercise_id)
    content = program.encode(errors="replace")
    if content not in (path.read_bytes() for path in kept.values()):
        write_whole(course / FOLDER / f"{exercise_id}-{max(kept, default=0) + 1}.py", content)


def latest(course: Path, exercise_id: str) -> Path | None:
    kept = _versions(course, exercise_id)
    return kept[max(kept)] if kept else None


def missing_from(notebook: Path, course: Path, exercise_id: str) -> bool:
    """Whether some answer passed, and the notebook as it is saved holds none that did."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        saved = _code([cell_from(source_of(cell)) for cell in cells if cell["cell_type"] == "code"])
    except (OSError, ValueError, LookupError, TypeError):
        saved = set()
    kept = [_code([Cell(text_of(path))]) for path in _versions(course, exercise_id).values()]
    return bool(kept) and not any(answer <= saved for answer in kept)


def text_of(answer: Path) -> str:
    return answer.read_text(encoding="utf-8", errors="replace")


def _code(cells: list[Cell]) -> set[str]:
    return {ast.dump(statement.node) for statement in statements_in(cells)}


def _versions(course: Path, exercise_id: str) -> dict[int, Path]:
    files = (course / FOLDER).glob(f"{exercise_id}-*.py")
    numbered = {path.stem.removeprefix(f"{exercise_id}-"): path for path in files}
    return {int(number): path for number, path in numbered.items() if number.isdecimal()}
