"""The folder that receives the site. A build replaces only files that an earlier build wrote."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from autograder.files import write_whole
from cleanwindow.errors import UserError

MANIFEST = ".clean-window-site.json"


def require_usable(folder: Path) -> None:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not nearest.is_dir():
        raise UserError(f"{nearest} is a file. Give a new or empty folder.")
    if not os.access(nearest, os.W_OK):
        raise UserError(f"Cannot write in {nearest}: the folder is read-only.")
    if nearest == folder and any(folder.iterdir()) and not _written_before(folder):
        raise UserError(
            f"{folder} holds files, and is not a site that this command built. "
            "Give a new or empty folder."
        )


def install(built: Path, folder: Path) -> None:
    """Whatever else the folder holds, such as .git or CNAME, is left as it is."""
    old, new = _written_before(folder), _files_in(built)
    for name in sorted(new):
        if (obstacle := _in_the_way(folder, name, old)) is not None:
            raise UserError(f"The site needs the name {obstacle}. Move yours, and build again.")
    stale = (old - new) & _files_in(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # Copy first: a full disk then stops the build before any old file has gone.
    with tempfile.TemporaryDirectory(prefix=".incoming-", dir=folder) as incoming:
        for number, name in enumerate(new):
            shutil.copyfile(built / name, Path(incoming, str(number)))
        _record(folder, old | new)
        for name in stale:
            (folder / name).unlink()
            with suppress(OSError):
                os.removedirs((folder / name).parent)  # Only those that are now empty.
        for number, name in enumerate(new):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(incoming, str(number)).replace(folder / name)
    _record(folder, new)


def _in_the_way(folder: Path, name: str, old: set[str]) -> Path | None:
    for parent in Path(name).parents[:-1]:
        path = folder / parent
        if path.is_symlink() or (path.is_file() and parent.as_posix() not in old):
            return path
    path = folder / name
    return path if path.is_dir() or (os.path.lexists(path) and name not in old) else None


def _files_in(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _written_before(folder: Path) -> set[str]:
    try:
        return set(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def _record(folder: Path, files: set[str]) -> None:
    write_whole(folder / MANIFEST, json.dumps({"format": 1, "files": sorted(files)}).encode())
