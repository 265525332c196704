"""Where the course's notebooks are: inside the installed package, or beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

COURSE = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parent
LESSONS = COURSE / "lessons"
SOLUTIONS = COURSE / "solutions"

STATE_FOLDER = ".clean-window"
"""The folder, in a learner's copy of the course, that holds what the course keeps for itself."""

START_PAGE = "START-HERE-{}.md"
"""The instructions at the top of a handout, by assignment."""

PROGRESS_FOLDER = f"{STATE_FOLDER}/progress"

WELCOME = "lessons/00-welcome.ipynb"
MAP_PAGE = "course-map.md"
"""The page, at the top of a learner's copy, that shows their progress."""
