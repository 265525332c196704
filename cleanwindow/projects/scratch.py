"""Made-up files for the tools to read: in memory, or in a folder."""

import atexit
import posixpath
import shutil
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from cleanwindow.tools import ToolError
from cleanwindow.tools.toolbox import Toolbox


class MemoryToolbox(Toolbox):
    """A Toolbox over texts, by path. Making and removing folders would slow every check."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._texts = dict(files)
        self._names = sorted(files, key=lambda name: (name.split("/")[:-1], name))
        self._offer_tools()

    @cached_property
    def folder(self) -> Path:  # type: ignore[override]
        """For an answer that opens a Toolbox of its own."""
        return scratch_folder(self._texts)

    def _locate(self, path: str) -> str | None:
        name = posixpath.normpath(path)
        return name if name == "." or self._files(name) else None

    def _files(self, top: str) -> list[str]:
        return [name for name in self._names if top == "." or f"{name}/".startswith(f"{top}/")]

    def _text(self, name: str) -> str:
        if name not in self._texts:
            raise ToolError(f"{name} is not a file.")
        return self._texts[name]


def scratch_folder(files: Mapping[str, str]) -> Path:
    """A new folder holding these texts, by path. It is removed when Python exits."""
    folder = Path(tempfile.mkdtemp(prefix="clean-window-files-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    write_files(folder, files)
    return folder


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
