"""An instructor's course folder: nbgrader's standard layout, plus handouts and originals."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Self

from nbgrader.api import Gradebook
from nbgrader.dbutil import ALEMBIC_DIR
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import DatabaseError

from autograder.errors import UserError
from autograder.notebooks.assignments import assignments
from cleanwindow.files import write_whole
from cleanwindow.messages import Json

FORMAT = 1
RECENT_BACKUPS = 10
_MARKER = "clean-window.json"


class Course:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).resolve()
        self.source = self.root / "source"
        self.release = self.root / "release"
        self.submitted = self.root / "submitted"
        self.autograded = self.root / "autograded"
        self.feedback = self.root / "feedback"
        self.handouts = self.root / "handouts"
        self.originals = self.root / "originals"
        self.backups = self.root / "backups"
        self.filled = self.root / "filled"
        self.config_file = self.root / "nbgrader_config.py"
        self.guard_file = self.root / "nbgrader_config.json"
        self.gradebook_file = self.root / "gradebook.db"
        self.grades_file = self.root / "grades.csv"
        self.aliases_file = self.root / "aliases.json"
        self.db_url = f"sqlite:///{self.gradebook_file}"

    @classmethod
    def here(cls) -> Self:
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / _MARKER).is_file():
                course = cls(folder)
                course.require_usable()
                if not course.gradebook_file.is_file():
                    raise UserError(
                        f"{course.gradebook_file} is missing. Copy one back from backups/, "
                        "or start an empty one with `autograder init`."
                    )
                return course
        raise UserError(
            "This is not a course folder. Change to one, or make one with `autograder init DIR`."
        )

    def require_usable(self) -> None:
        for folder in (self.root, *self.root.parents):
            if (folder / "cleanwindow" / "material.py").is_file():
                raise UserError(
                    f"{self.root} is inside Clean Window's own files, where student data could be "
                    f"committed or wiped by an upgrade. Choose a folder outside {folder}."
                )
        if set(str(self.root)) & set("*?[%"):
            raise UserError(f"nbgrader cannot work in {self.root}: the path holds * ? [ or %.")
        marker = self.root / _MARKER
        if marker.exists() and read_record(marker).get("format") != FORMAT:
            raise UserError(
                f"{marker} does not say format {FORMAT}, the one that this version reads. "
                "Use the version of Clean Window that made the folder."
            )

    def create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.source, self.release, self.submitted, self.autograded, self.feedback):
            folder.mkdir(exist_ok=True)
        write_record(self.root / _MARKER, {"format": FORMAT})
        if not self.gradebook_file.exists():
            from alembic.migration import MigrationContext  # Slow, and needed only here.
            from alembic.script import ScriptDirectory

            # Left to itself, nbgrader asks the `alembic` command, which may not be on PATH.
            with create_engine(self.db_url, poolclass=NullPool).begin() as connection:
                MigrationContext.configure(connection).stamp(ScriptDirectory(ALEMBIC_DIR), "head")
            self.gradebook().close()

    def gradebook(self) -> Gradebook:
        try:
            return Gradebook(self.db_url)
        except DatabaseError as error:
            raise self._unreadable(error.orig) from error

    def back_up_gradebook(self) -> Path:
        """Keeps the latest few backups, and the first of every day."""
        self.backups.mkdir(exist_ok=True)
        backup = self.backups / f"gradebook-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.db"
        # SQLite's own backup stays consistent while the formgrader is writing.
        with (
            closing(sqlite3.connect(self.gradebook_file)) as gradebook,
            closing(sqlite3.connect(backup)) as copy,
        ):
            try:
                gradebook.backup(copy)
            except sqlite3.DatabaseError as error:
                backup.unlink()
                raise self._unreadable(error) from error
        older = sorted(self.backups.glob("gradebook-*T*Z.db"))[:-RECENT_BACKUPS]
        for _day, same_day in groupby(older, key=lambda path: path.name.partition("T")[0]):
            for path in list(same_day)[1:]:
                path.unlink()
        return backup

    def _unreadable(self, cause: BaseException | None) -> UserError:
        return UserError(f"Cannot read {self.gradebook_file}: {cause}. Copies are in backups/.")

    @property
    def assignment_ids(self) -> list[str]:
        return [each for each in assignments() if (self.source / each).is_dir()]

    def require_assignment(self, assignment: str) -> None:
        if assignment not in self.assignment_ids:
            known = ", ".join(self.assignment_ids)
            raise UserError(f"There is no assignment {assignment!r}. The course has: {known}.")

    def notebook_name(self, assignment: str) -> str:
        """The file name, with its extension. nbgrader's id for the notebook is the stem."""
        return assignments()[assignment].notebook.name

    def released_notebook(self, assignment: str) -> Path:
        return self.release / assignment / self.notebook_name(assignment)

    def submitted_notebook(self, student: str, assignment: str) -> Path:
        return self.submitted / student / assignment / self.notebook_name(assignment)

    def handout(self, assignment: str) -> Path:
        return self.handouts / f"{assignment}.zip"


def read_record(path: Path) -> Json:
    """One of the JSON files that the folder keeps; empty until it is first written."""
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged: {error}") from error


def write_record(path: Path, record: Json) -> None:
    write_whole(path, json.dumps(record, indent=1, sort_keys=True).encode() + b"\n")
