"""Changes many files in a course folder together: after a kill, all are changed or none is.

The new files wait in one folder, and writing the plan of where they go commits them. Whoever next
holds the course's lock finishes a plan that was cut short.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autograder.files import write_whole

_FOLDER, _PLAN = ".staged", "plan.json"


class Changes:
    """They are carried out in the order in which they are made."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.plan: list[tuple[str, str]] = []
        """Each action and its path. An action's file is named by its place in this list."""
        self.scratch = root / _FOLDER / "scratch"
        """A path for the caller's own use, which does not outlast the changes."""

    def write(self, path: Path, content: bytes) -> None:
        self._add("write", path, content)

    def write_record(self, path: Path, record: object) -> None:
        self.write(path, json.dumps(record, indent=1, sort_keys=True).encode() + b"\n")

    def remove(self, path: Path) -> None:
        self._add("remove", path, b"")

    def _add(self, action: str, path: Path, content: bytes) -> None:
        (self._root / _FOLDER / str(len(self.plan))).write_bytes(content)
        self.plan.append((action, path.relative_to(self._root).as_posix()))


@contextmanager
def changing(root: Path) -> Iterator[Changes]:
    """Commits at the end of the block, unless it raises. The caller holds the course's lock."""
    (root / _FOLDER).mkdir()
    try:
        yield (changes := Changes(root))
        write_whole(root / _FOLDER / _PLAN, json.dumps(changes.plan).encode())
    finally:
        finish(root)


def finish(root: Path) -> None:
    """Carries out what was committed, and drops what was not. It can be repeated from any point."""
    folder, plan = root / _FOLDER, root / _FOLDER / _PLAN
    for number, (action, name) in enumerate(json.loads(plan.read_bytes()) if plan.exists() else []):
        staged, path = folder / str(number), root / name
        if not staged.exists():
            continue  # It was done before the kill.
        if action == "remove":
            path.unlink(missing_ok=True)
            staged.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staged, path)
    if folder.exists():
        shutil.rmtree(folder)
