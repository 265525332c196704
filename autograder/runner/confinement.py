"""Confines a process on Linux. Landlock decides which files it opens, and seccomp the rest."""

import ctypes
import os
import site
import ssl
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

import cleanwindow
from autograder.course import COURSE_LIST, SOLUTIONS
from autograder.runner import system_calls

HOW_TO_GET_IT = (
    "It needs Linux 5.13 or later with Landlock enabled, and libseccomp (libseccomp2 on Debian "
    "and Ubuntu). On macOS or Windows, use a Linux virtual machine."
)
_SYSTEM_FILES = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/zoneinfo /usr/share/ca-certificates
    /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release /etc/ssl/certs /dev/urandom
"""


def obstacle() -> str | None:
    """Why this system cannot confine a process, if it cannot."""
    if sys.platform != "linux":
        return "this system is not Linux"
    import landlock

    try:
        ctypes.set_errno(0)  # The bindings take any errno for their own.
        landlock.landlock_abi_version()
    except (OSError, ValueError):
        return "this kernel does not offer Landlock"
    try:
        import pyseccomp
    except (RuntimeError, OSError, AttributeError):
        return "libseccomp is not installed"
    return None if pyseccomp.get_api() >= 2 else "this kernel does not offer seccomp"


class Confinement:
    """Works out once what is allowed. Python and its libraries are readable, less the `hidden`."""

    def __init__(self, hidden: Sequence[Path]) -> None:
        roots = {path.resolve() for path in _installation() if path.exists()}
        patterns = ("cleanwindow/course", "python*/*-packages/cleanwindow/course")
        courses = [copy for root in roots for pattern in patterns for copy in root.glob(pattern)]
        private = {path.resolve() for path in hidden}
        secret = private | {path.resolve() for path in (SOLUTIONS, *courses)}
        self._readable = {str(part) for root in roots for part in _parts_of(root, secret)}
        # Imports list the folders above the installed course. That shows names, not contents.
        self._listable = {
            part for root in roots for part in _parts_of(root, private) if part.is_dir()
        }
        self._calls = system_calls.Filter()

    def apply(self, folder: Path) -> None:
        """Confine this process, which must have one thread, for good. It may write in `folder`."""
        from landlock import FSAccess, Ruleset

        ctypes.set_errno(0)
        rules = Ruleset()
        rules.allow(*self._readable, rules=FSAccess.READ_FILE)
        rules.allow(*self._listable, rules=FSAccess.READ_DIR)
        rules.allow(os.devnull, rules=FSAccess.READ_FILE | FSAccess.WRITE_FILE)
        rules.allow(folder)
        rules.apply()
        os.close(rules._fd)
        self._calls.apply()


def _installation() -> list[Path]:
    certificates = ssl.get_default_verify_paths()
    return [
        *map(Path, [certificates.openssl_cafile, certificates.openssl_capath]),
        *map(Path, _SYSTEM_FILES.split()),
        *map(Path, [*site.getsitepackages(), site.getusersitepackages()]),
        Path(sysconfig.get_path("stdlib")),
        *(Path(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)),
        Path(__file__).parents[1],
        Path(cleanwindow.__file__).parent,
        COURSE_LIST,
    ]


def _parts_of(path: Path, hidden: set[Path]) -> Iterator[Path]:
    """The fewest paths that cover all of `path` but the hidden. Landlock has no rule to deny."""
    if path in hidden:
        return
    if not (inside := {each for each in hidden if each.is_relative_to(path)}):
        yield path
        return
    for part in path.iterdir():
        if not part.is_symlink():
            yield from _parts_of(part, inside)
