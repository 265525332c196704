"""Real, read-only tools over one folder: list, grep and read."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from cleanwindow.errors import reading
from cleanwindow.tools import ToolError, Toolset, tool_schema

MOST_LINES = 400
LONGEST_LINE = 300
LARGEST_FILE = 5_000_000

_PATH = {"type": "string", "description": "A path relative to the project's root."}
_NUMBER = {"type": "integer"}

_LIST_FILES = tool_schema("list_files", "List the files under a folder.", [], path=_PATH)
_GREP = tool_schema(
    "grep",
    "Search files for a regular expression. Returns path:line:text for each match.",
    ["pattern"],
    pattern={"type": "string"},
    path=_PATH,
)
_READ_FILE = tool_schema(
    "read_file",
    f"Read up to {MOST_LINES} numbered lines of a file, beginning at line `start`.",
    ["path"],
    path=_PATH,
    start=_NUMBER,
    lines=_NUMBER,
)


class Toolbox(Toolset):
    """Dotfiles, `__pycache__` and links that lead out of the folder do not exist for it."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        with reading(folder) as path:
            os.scandir(path).close()
            self.folder = path.resolve()
        self._offer_tools()

    def _offer_tools(self) -> None:
        super().__init__()
        self.add(_LIST_FILES, self._list_files)
        self.add(_GREP, self._grep)
        self.add(_READ_FILE, self._read_file)

    def _list_files(self, path: str = ".") -> str:
        return _listing(self._files(self._name(path))) or "No files."

    def _grep(self, pattern: str, path: str = ".") -> str:
        try:
            search = re.compile(pattern).search
        except (re.error, TypeError) as error:
            raise ToolError(f"Bad pattern {pattern!r}: {error}.") from None
        return _listing(self._matches(search, self._name(path))) or "No matches."

    def _matches(self, search: Callable[[str], object], top: str) -> Iterator[str]:
        for name in self._files(top):
            try:
                lines = self._lines(name)
            except ToolError:
                continue
            found = itertools.compress(enumerate(lines, 1), map(search, lines))
            yield from (f"{name}:{number}:{line}" for number, line in found)

    def _read_file(self, path: str, start: int = 1, lines: int = MOST_LINES) -> str:
        if not (isinstance(start, int) and isinstance(lines, int) and min(start, lines) > 0):
            raise ToolError("start and lines must be whole numbers from 1 up.")
        numbered = enumerate(self._lines(self._name(path))[start - 1 :][:lines], start)
        return _listing(f"{number}\t{line}" for number, line in numbered) or "No lines there."

    def _name(self, path: str) -> str:
        if isinstance(path, str) and (name := self._locate(path)):
            return name
        raise ToolError(f"There is no {path!r} in the project.")

    def _lines(self, name: str) -> list[str]:
        text = self._text(name)
        if "\0" in text:
            raise ToolError(f"{name} is not a text file.")
        return text.removesuffix("\n").split("\n") if text else []

    def _locate(self, path: str) -> str | None:
        """The name of a file or folder from the root, or None if there is none."""
        try:
            inside = (self.folder / path).resolve(strict=True).relative_to(self.folder)
        except (OSError, RuntimeError, ValueError):
            return None
        return None if any(map(_is_hidden, inside.parts)) else inside.as_posix()

    def _files(self, top: str) -> Iterable[str]:
        if (self.folder / top).is_file():
            yield top
        for folder, subfolders, names in os.walk(self.folder / top):
            subfolders[:] = sorted(name for name in subfolders if not _is_hidden(name))
            for file in (Path(folder, name) for name in sorted(names) if not _is_hidden(name)):
                if not file.is_symlink() or self._locate(str(file)):
                    yield file.relative_to(self.folder).as_posix()

    def _text(self, name: str) -> str:
        file = self.folder / name
        try:
            if not file.is_file() or file.stat().st_size > LARGEST_FILE:
                raise ToolError(f"{name} is not a file of up to {LARGEST_FILE:,} bytes.")
            return file.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise ToolError(f"{name} cannot be read: {error.strerror}.") from None


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"


def _listing(lines: Iterable[str]) -> str:
    shown = [line[:LONGEST_LINE] for line in itertools.islice(lines, MOST_LINES + 1)]
    if len(shown) > MOST_LINES:
        shown[-1] = f"[Cut off after {MOST_LINES} lines.]"
    return "\n".join(shown)
