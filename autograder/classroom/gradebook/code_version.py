"""Tells whether the installed code that decides an assignment's scores has changed."""

import hashlib
import sys
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from importlib.metadata import version
from pathlib import Path

import autograder
import cleanwindow
from autograder.classroom.course import digest_of

# Any file that is not listed is taken to matter, so a new one can never be overlooked.
_CANNOT_CHANGE_A_SCORE = (
    "*/.*",
    "*/__pycache__/*",
    "*/__main__.py",
    "autograder/browser.py",
    "autograder/classroom/*",
    "autograder/cli.py",
    "autograder/commands/*",
    "autograder/course_map.py",
    "autograder/judging/render.py",
    "autograder/learner/*",
    "autograder/pytest_plugin.py",
    "autograder/release.py",
    "autograder/site/*",
    "autograder/terminal.py",
    "cleanwindow/course/*",
    "cleanwindow/experiments/*",
    "autograder/files.py",
    "cleanwindow/live/*",
    "cleanwindow/recorded/*",
    "cleanwindow/views/*",
)
_EXCEPTIONS = (
    "autograder/classroom/gradebook/released.py",
    "autograder/classroom/gradebook/scoring.py",
    "autograder/classroom/gradebook/submitted.py",
    "autograder/learner/checks.py",  # Students' notebooks call it while they are graded.
)
_LESSONS = "autograder/exercises/lesson"


def code_version(exercise_ids: Iterable[str]) -> str:
    files = _files_that_matter()
    lesson_of = {name: name.split("/")[2] for name in files if name.startswith(_LESSONS)}
    modules = {f"{each.replace('-', '_')}.py" for each in exercise_ids}
    wanted = {lesson for name, lesson in lesson_of.items() if Path(name).name in modules}
    # Another lesson's folder matters once a file that matters names it.
    while True:
        used = sorted(name for name in files if name not in lesson_of or lesson_of[name] in wanted)
        text = b"".join(files[name] for name in used)
        if not (
            named := {each for each in set(lesson_of.values()) if each.encode() in text} - wanted
        ):
            break
        wanted |= named
    libraries = [sys.version_info[:2], version("anthropic"), version("ipython")]
    return digest_of([used, hashlib.sha256(text).hexdigest(), libraries])


def _files_that_matter() -> dict[str, bytes]:
    return {
        name: path.read_bytes()
        for name, path in installed_files().items()
        if name in _EXCEPTIONS
        or not any(fnmatchcase(name, each) for each in _CANNOT_CHANGE_A_SCORE)
    }


@cache
def installed_files() -> dict[str, Path]:
    return {
        path.relative_to(folder.parent).as_posix(): path
        for folder in (Path(package.__path__[0]) for package in (autograder, cleanwindow))
        for path in folder.rglob("*")
        if path.is_file()
    }
