"""`python -m autograder.release`: regenerates exercises/ from solutions/ with nbgrader."""

import argparse
import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import ClearSolutions, NbGraderPreprocessor
from traitlets.config import Config

from autograder.course import COURSE, read_lessons
from autograder.notebooks.assignments import source_of
from autograder.notebooks.cells import grade_id_of
from autograder.notebooks.starters import starter_of
from cleanwindow.errors import UserError
from cleanwindow.messages import Json

RELEASE_PREPROCESSORS = [
    "nbgrader.preprocessors.IncludeHeaderFooter",
    "nbgrader.preprocessors.InstantiateTests",
    "nbgrader.preprocessors.LockCells",
    "autograder.release.LeaveStarters",
    "nbgrader.preprocessors.ClearOutput",
    "nbgrader.preprocessors.CheckCellMetadata",
    "nbgrader.preprocessors.ComputeChecksums",
    "nbgrader.preprocessors.SaveCells",
    "nbgrader.preprocessors.ClearHiddenTests",
    "nbgrader.preprocessors.ClearMarkScheme",
    "nbgrader.preprocessors.ComputeChecksums",
    "nbgrader.preprocessors.CheckCellMetadata",
    "autograder.release.StampRelease",
]


class LeaveStarters(ClearSolutions):  # type: ignore[misc]
    def preprocess_cell(self, cell: Any, resources: Json, cell_index: int) -> Any:
        if cell.cell_type == "code" and (starter := starter_of(cell.source)) != cell.source:
            cell.source = starter
            return cell, resources
        return super().preprocess_cell(cell, resources, cell_index)


class StampRelease(NbGraderPreprocessor):  # type: ignore[misc]
    """Records what was released, so that an answer can be told from an outdated starter."""

    def preprocess(self, notebook: Any, resources: Json) -> Any:
        for cell in notebook.cells:  # JupyterLab lets an author set only the grade_id.
            cell.id = grade_id_of(cell)
        assignment = resources["nbgrader"]["assignment"]
        notebook.metadata["clean_window"] = {"assignment": assignment, "digest": _digest(notebook)}
        return notebook, resources


def _holds_work(notebook: Json) -> bool:
    return bool(notebook["metadata"].get("clean_window", {}).get("digest") != _digest(notebook))


def _digest(notebook: Json) -> str:
    sources = filter(None, map(source_of, notebook["cells"]))
    return hashlib.sha256(json.dumps(list(sources)).encode()).hexdigest()[:16]


def generate(course: Path, assignment: str = "*") -> dict[Path, str]:
    """The text of each released notebook, by the path it belongs at. Writes nothing there."""
    listed = [
        lesson
        for lesson in read_lessons(course / "course.toml")
        if lesson.exercises and fnmatchcase(lesson.id, assignment)
    ]
    if not listed:
        raise UserError(f"course.toml lists no assignment {assignment}.")
    with tempfile.TemporaryDirectory() as scratch:
        for lesson in listed:
            folder = Path(scratch, "source", lesson.id)
            folder.mkdir(parents=True)
            shutil.copy(course / lesson.solution, folder)
        config = Config()
        config.GenerateAssignment.no_database = True
        config.SaveCells.enabled = False
        config.GenerateAssignment.preprocessors = RELEASE_PREPROCESSORS
        folders = CourseDirectory(root=scratch, assignment_id="*")
        GenerateAssignment(coursedir=folders, config=config).start()
        released = Path(scratch, "release")
        return {
            course / "exercises" / path.relative_to(released): path.read_text(encoding="utf-8")
            for path in sorted(released.glob("*/*.ipynb"))
        }


def main(arguments: Sequence[str] | None = None, course: Path = COURSE) -> int:
    parser = argparse.ArgumentParser(prog="python -m autograder.release", description=__doc__)
    parser.add_argument("assignment", nargs="?", default="*", help="default: all of them")
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if stale")
    options = parser.parse_args(arguments)
    try:
        generated = generate(course, options.assignment)
    except (UserError, OSError) as error:
        parser.error(str(error))

    refusals = []
    for path, text in generated.items():
        current = path.read_text(encoding="utf-8") if path.exists() else None
        if current == text:
            continue
        if options.check:
            refusals.append(f"{path} is not what solutions/ generates.")
        elif current and _holds_work(json.loads(current)):
            refusals.append(f"{path} holds someone's answers. Move it away to regenerate it.")
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="\n")
            print(f"Wrote {path}")
    for refusal in refusals:
        print(refusal, file=sys.stderr)
    return 1 if refusals else 0


if __name__ == "__main__":
    sys.exit(main())
