"""Unpacks a download, which is a zip, a folder or one file, without trusting what is in it."""

import hashlib
import shutil
import stat
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from cleanwindow.errors import UserError

MAX_FILES = 20_000
MAX_DOWNLOAD_BYTES = 4_000_000_000
TIME_ZONES = timedelta(days=1)
"""A zip's dates have no time zone, so they may be this far from this computer's clock."""

_CLUTTER = {"__MACOSX", ".ipynb_checkpoints", ".DS_Store", "Thumbs.db", "desktop.ini", ".git"}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_ENCRYPTED = 0x1


@dataclass(frozen=True)
class Member:
    name: PurePosixPath
    size: int
    is_link: bool
    date: datetime | None
    """As the zip gives it. Moodle writes the time of the download."""
    open: Callable[[], IO[bytes]]


def unpack(download: Path, target: Path) -> list[Member]:
    """Copies the download's files into `target`, except the links. Returns them all."""
    if not download.exists():
        raise UserError(f"{download} does not exist.")
    if download.is_dir():
        return _copy(download.name, list(islice(_folder_members(download), MAX_FILES + 1)), target)
    if download.suffix.lower() == ".zip":
        with zip_members(download) as members:
            return _copy(download.name, members, target)
    return _copy(download.name, [_file_member(download.resolve(), Path(download.name))], target)


def folder_name(unpacked: Path) -> str:
    """A name that follows from a download's content, so that a rerun keeps no second copy."""
    digest = hashlib.sha256()
    for path in sorted(path for path in unpacked.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            digest.update(bytes(path.relative_to(unpacked)))
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"download-{digest.hexdigest()[:12]}"


@contextmanager
def zip_members(path: Path) -> Iterator[list[Member]]:
    try:
        # macOS and some LMSs write UTF-8 names without setting the flag that says so.
        with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
            entries = (e for e in archive.infolist() if not e.filename.endswith(("/", "\\")))
            members = [_zip_member(archive, entry) for entry in entries]
            yield [member for member in members if not _is_clutter(member.name)]
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path.name} has file names that are not UTF-8. Unzip it first."
        ) from error
    except _ZIP_ERRORS as error:
        raise UserError(f"{path.name} is not a sound zip file: {error}.") from error


def require_within(name: str, members: list[Member], max_files: int, max_bytes: int) -> None:
    if len(members) > max_files:
        raise UserError(f"{name} is over the limit of {max_files:,} files.")
    if sum(member.size for member in members) > max_bytes:
        raise UserError(f"{name} is over the limit of {max_bytes // 10**6:,} MB unpacked.")


def _copy(name: str, members: list[Member], target: Path) -> list[Member]:
    require_within(name, members, MAX_FILES, MAX_DOWNLOAD_BYTES)
    for member in members:
        if member.is_link:
            continue
        path = target / member.name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with member.open() as original, path.open("xb") as copy:
                shutil.copyfileobj(original, copy)
        except FileExistsError as error:
            raise UserError(f"{name} holds two files at {member.name}.") from error
    return sorted(members, key=lambda member: member.name)


def _zip_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Member:
    zip_name = Path(str(archive.filename)).name
    path = PureWindowsPath(entry.filename)  # It splits at either slash, and knows of drives.
    if path.anchor or ".." in path.parts:
        raise UserError(f"{zip_name} holds a path that leaves its folder: {entry.filename!r}.")
    if entry.flag_bits & _ENCRYPTED:
        raise UserError(f"{zip_name} needs a password. Unzip it first.")
    # With other methods, zipfile unpacks a block whole, whatever size the entry declares.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UserError(f"{zip_name} is compressed in an unusual way. Unzip it first.")
    name, is_link = PurePosixPath(*path.parts), stat.S_ISLNK(entry.external_attr >> 16)
    date = _date(entry.date_time)
    return Member(name, entry.file_size, is_link, date, partial(archive.open, entry))


def _folder_members(folder: Path) -> Iterator[Member]:
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if (path.is_symlink() or path.is_file()) and not _is_clutter(PurePosixPath(name)):
            yield _file_member(path, name)


def _file_member(path: Path, name: Path) -> Member:
    status = path.lstat()
    # Unzipping may restore the zip's date, which is in whole seconds. Any other time is only that
    # of a copy, and would make old work look new.
    restored = status.st_mtime_ns % 10**9 == 0 and 0 < status.st_mtime != status.st_ctime
    date = _date(time.localtime(status.st_mtime)[:6]) if restored else None
    return Member(
        PurePosixPath(name), status.st_size, path.is_symlink(), date, lambda: path.open("rb")
    )


def _date(parts: tuple[int, int, int, int, int, int]) -> datetime | None:
    """None for a date that cannot be true. A program that writes no dates gives 1980, or zeros."""
    with suppress(ValueError):
        if datetime(1981, 1, 1) < (date := datetime(*parts)) < datetime.now() + TIME_ZONES:
            return date
    return None


def _is_clutter(name: PurePosixPath) -> bool:
    return name.name.startswith("._") or not _CLUTTER.isdisjoint(name.parts)
