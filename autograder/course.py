"""The lessons that course.toml lists, and where the course's files are."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from cleanwindow.errors import UserError

_TOP = Path(__file__).resolve().parents[1]
_INSTALLED = _TOP / "cleanwindow" / "course"

COURSE = _INSTALLED if _INSTALLED.is_dir() else _TOP
"""Holds course.toml, the notebooks and the manual: a folder in the wheel, or the checkout."""
COURSE_LIST = COURSE / "course.toml"
LESSONS = COURSE / "lessons"
SOLUTIONS = COURSE / "solutions"

MAP_PAGE = "course-map.md"
"""The page, at the top of a learner's copy, that shows their progress."""
START_PAGE = "START-HERE-{}.md"
"""The instructions at the top of a handout, by assignment."""

_ExerciseId = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]


class ListedExercise(BaseModel, frozen=True, strict=True, extra="forbid"):
    id: _ExerciseId
    minutes: PositiveInt
    core: bool = False


class Lesson(BaseModel, frozen=True, strict=True, extra="forbid"):
    """Its paths start at the top of the course, or of a copy."""

    id: Annotated[str, Field(pattern=r"^[0-9]{2}-[a-z0-9-]+$")]
    title: Annotated[str, Field(min_length=1)]
    core_minutes: NonNegativeInt = 0
    deeper_minutes: NonNegativeInt = 0
    exercises: list[ListedExercise] = []
    practice: list[_ExerciseId] = []

    @property
    def number(self) -> int:
        return int(self.id[:2])

    @property
    def core(self) -> bool:
        return self.core_minutes > 0

    @property
    def exercise_ids(self) -> list[str]:
        """Of the assignment, without the practice."""
        return [each.id for each in self.exercises]

    @property
    def notebook(self) -> str:
        return f"lessons/{self.id}.ipynb"

    @property
    def assignment(self) -> str:
        """Exists only if the lesson has exercises, and so does `solution`."""
        return f"exercises/{self.id}/{self.id}-exercises.ipynb"

    @property
    def solution(self) -> str:
        return f"solutions/{self.id}/{self.id}-exercises.ipynb"

    def solution_files(self, course: Path) -> list[str]:
        """The solution's notebook, and the programs beside it."""
        programs = sorted((course / self.solution).parent.glob("*.py"))
        names = [path.relative_to(course).as_posix() for path in programs]
        return [self.solution, *names] if self.exercises else []


@cache
def lessons() -> Sequence[Lesson]:
    return read_lessons(COURSE_LIST)


def core_hours() -> int:
    """The time for the core track's lessons and exercises, rounded."""
    reading = sum(lesson.core_minutes for lesson in lessons())
    solving = sum(each.minutes for lesson in lessons() for each in lesson.exercises if each.core)
    return round((reading + solving) / 60)


def read_lessons(path: Path) -> list[Lesson]:
    try:
        match tomllib.loads(path.read_text(encoding="utf-8-sig")):
            case {"lessons": [_, *_] as entries, **others} if not others:
                found = [_lesson(entry, place) for place, entry in enumerate(entries, 1)]
            case _:
                raise ValueError("It must hold one [[lessons]] table for each lesson, and no other")
        ids = Counter(each for e in found for each in (e.id, *e.practice, *e.exercise_ids))
        if repeated := [each for each, count in ids.items() if count > 1]:
            raise ValueError(f"The id {repeated[0]} is listed more than once")
    except ValueError as error:
        raise UserError(f"{path}: {error}.") from None
    return found


def _lesson(entry: Any, place: int) -> Lesson:
    try:
        lesson = Lesson.model_validate(entry)
    except ValidationError as error:
        name = entry["id"] if isinstance(entry, dict) and "id" in entry else f"entry {place}"
        first = error.errors()[0]
        keys = [f"item {key + 1}" if isinstance(key, int) else key for key in first["loc"]]
        raise ValueError(f"In {', '.join([str(name), *keys])}: {first['msg']}") from None
    if not lesson.core and any(each.core for each in lesson.exercises):
        raise ValueError(f"{lesson.id} has a core exercise, so it needs core_minutes")
    return lesson
