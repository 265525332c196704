"""Copies the course into a folder of your own, and opens it in JupyterLab."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from autograder.course import COURSE, MAP_PAGE, lessons
from autograder.learner.copying import copy_course, handout_page
from autograder.learner.course_map import write_page
from autograder.learner.lab import open_jupyterlab
from autograder.learner.progress import PROGRESS_FOLDER
from autograder.terminal import write_utf8
from cleanwindow.errors import UserError


def main(arguments: Sequence[str] | None = None) -> int:
    write_utf8()
    parser = argparse.ArgumentParser(prog="cleanwindow", description=__doc__)
    parser.add_argument(
        "folder", nargs="?", default="~/clean-window-course", metavar="DIR", help="%(default)s"
    )
    parser.add_argument("--copy-only", action="store_true", help="stop after the copy")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("--port", type=int, help="default: 8888, or the next that is free")
    parser.add_argument("--version", action="version", version=version("clean-window"))
    options = parser.parse_args(arguments)

    folder = Path(options.folder).expanduser().resolve()
    try:
        page = _prepare(folder)
    except (UserError, OSError) as error:
        print(f"cleanwindow: cannot copy the course into {folder}: {error}", file=sys.stderr)
        return 2
    if not options.copy_only:
        open_jupyterlab(folder, page, options.port, browser=not options.no_browser)
    return 0


def _prepare(folder: Path) -> str:
    """Returns the page to open: the welcome at first, and the map once anything was checked."""
    if page := handout_page(folder):
        print(f"{folder} holds a handout, so nothing was copied.")
        return page
    copied = copy_course(COURSE, folder)
    print(f"Your course is in {folder} ({len(copied.written)} files copied).")
    for name in copied.outdated:
        print(
            f"Kept your {name}. To get the course's version too, rename yours and run this again."
        )
    try:
        write_page(folder)
    except OSError as error:
        print(f"cleanwindow: cannot write the course map: {error}", file=sys.stderr)
        return lessons()[0].notebook
    return MAP_PAGE if any((folder / PROGRESS_FOLDER).glob("*.json")) else lessons()[0].notebook
