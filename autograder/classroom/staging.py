"""Changes many files in a course folder together: after a kill, all are changed or none is.

The changes are first written to a folder of their own, and one rename commits them. Whoever next
holds the course's lock finishes a commit that was cut short.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STAGED, _COMMITTED = ".staged", ".committed"


class Changes:
    def __init__(self, root: Path) -> None:
        self._root, self._folder = root, root / _STAGED
        self.scratch = self._folder / "scratch"
        """A path for the caller's own use, which does not outlast the changes."""

    def write(self, path: Path, content: bytes) -> None:
        self._stage("write", path).write_bytes(content)

    def write_record(self, path: Path, record: object) -> None:
        self.write(path, json.dumps(record, indent=1, sort_keys=True).encode() + b"\n")

    def remove(self, path: Path) -> None:
        self._stage("remove", path).touch()

    def _stage(self, action: str, path: Path) -> Path:
        staged = self._folder / action / path.relative_to(self._root)
        staged.parent.mkdir(parents=True, exist_ok=True)
        return staged


@contextmanager
def changing(root: Path) -> Iterator[Changes]:
    """Commits at the end of the block, unless it raises. The caller holds the course's lock."""
    (root / _STAGED).mkdir()
    try:
        yield Changes(root)
        (root / _STAGED).replace(root / _COMMITTED)
    finally:
        finish(root)


def finish(root: Path) -> None:
    """Carries out what was committed, and drops what was not. It can be repeated from any point."""
    # Removals come first, as two names that differ in case may be one file.
    for mark, path in _files(root, "remove"):
        path.unlink(missing_ok=True)
        mark.unlink()
    for staged, path in _files(root, "write"):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged, path)
    for folder in (root / _COMMITTED, root / _STAGED):
        if folder.exists():
            shutil.rmtree(folder)


def _files(root: Path, action: str) -> list[tuple[Path, Path]]:
    folder = root / _COMMITTED / action
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [(path, root / path.relative_to(folder)) for path in files]
