"""Reads a learner's notebook or .py file. Nothing here runs or changes it."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from autograder.notebooks.alignment import holds_work
from autograder.notebooks.assignments import assignments
from autograder.notebooks.cells import grade_id_of
from autograder.notebooks.identity import LESSON, assignment_of, exercises_in
from autograder.notebooks.parsing import LARGEST_FILE, Damaged, parse, section
from autograder.notebooks.repairs import HandedOut, code_in_text_cells, rearrangements
from cleanwindow.errors import UserError
from cleanwindow.messages import Json

COURSE_MARKER = "clean-window.json"
"""The file that makes a folder an instructor's course folder."""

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
    """As `parse` gives them."""
    repairs: list[str]
    handed_out: HandedOut = None
    python: tuple[int, ...] = ()
    """The version of Python that the notebook was last run on, if it says."""
    student_ids: Sequence[str] = ()
    """In a class, the ids from which its case may have been drawn. Otherwise any case counts."""
    class_ids: Sequence[str] = ()
    """Those of the whole class, to tell a classmate's case from nobody's."""

    @property
    def is_script(self) -> bool:
        return _is_script(self.path)

    @property
    def course_folder(self) -> Path | None:
        """The instructor's course folder that it lies in, or is linked from or into."""
        folders = (*self.path.resolve().parents, *self.path.absolute().parents)
        return next((each for each in folders if (each / COURSE_MARKER).is_file()), None)

    @property
    def holds_work(self) -> bool:
        """False for the starter, even if it was run and saved."""
        return holds_work(self.cells, self.assignment, self.handed_out)


def read_submission(
    path: Path | str, assignment: str | None = None, handed_out: HandedOut = None
) -> Submission:
    path = Path(path)
    if assignment is not None and assignment not in assignments():
        raise UserError(f"There is no assignment {assignment!r}. Try: {', '.join(assignments())}.")
    data = _bytes_of(path)
    try:
        notebook = parse(data, _is_script(path))
    except Damaged as error:
        raise Unreadable(path, str(error)) from None

    cells, best = notebook["cells"], assignment_of(notebook, assignment)
    if best is None or best == LESSON:
        raise Unreadable(path, _A_LESSON if best else _NO_EXERCISE)
    if _is_script(path):
        found = exercises_in(notebook)
        if assignment is None:
            return Submission(path, best, [e for ids in found.values() for e in ids], cells, [])
        if found[assignment]:
            return Submission(path, assignment, found[assignment], cells, [])
    if assignment not in (None, best):
        raise Unreadable(path, f"it belongs to assignment {best}, not {assignment}")

    repairs = []
    if data.startswith(codecs.BOM_UTF8):
        repairs.append("The file starts with a byte order mark (BOM), which was ignored.")
    given = [*assignments()[best].cells, *(handed_out or [])]
    for index, code in code_in_text_cells(cells, given).items():
        repairs.append(f"Cell {index + 1} is a {cells[index]['cell_type']} cell. It ran as code.")
        cells[index] |= {"cell_type": "code", "source": code}
    repairs += rearrangements(cells, best, handed_out)
    exercise_ids = assignments()[best].exercise_ids
    if handed_out:
        exercise_ids = [each for each in exercise_ids if each in map(grade_id_of, handed_out)]
    version = str(section(notebook["metadata"], "language_info").get("version"))
    python = tuple(map(int, re.findall(r"\d{1,3}", version)[:2]))
    return Submission(path, best, exercise_ids, cells, repairs, handed_out, python)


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
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, LARGEST_FILE + 1))
    except OSError as error:
        raise Unreadable(path, f"it cannot be opened ({error.strerror})") from None
