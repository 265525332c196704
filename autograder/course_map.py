"""The course map: the learner's next step, and their best score on every exercise."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autograder.course import MAP_PAGE, Lesson, core_hours, lessons
from autograder.files import write_whole
from autograder.judging.exercise import exercise_named
from autograder.learner import answers, progress
from cleanwindow.views.static import StaticView


@dataclass(frozen=True)
class _Score:
    exercise: str
    lesson: Lesson
    is_core: bool
    is_practice: bool
    best: int | None
    most: int

    @property
    def notebook(self) -> str:
        return self.lesson.notebook if self.is_practice else self.lesson.assignment

    @property
    def is_full(self) -> bool:
        return (self.best or 0) >= self.most

    @property
    def mark(self) -> str:
        return "○" if self.best is None else "✓" if self.is_full else "◐"

    @property
    def fraction(self) -> str:
        return f"{self.best or 0}/{self.most}"


class _Map:
    """Its Markdown has links from the folder `here`, to those notebooks that the learner has."""

    def __init__(self, course: Path, here: Path) -> None:
        self.course, self.here = course, here
        self.scores = {lesson.id: self._scores_in(lesson) for lesson in lessons()}
        self.graded = [e for scores in self.scores.values() for e in scores if not e.is_practice]
        passed = sum(score.is_full for score in self.graded)
        self.total = f"{passed} of {len(self.graded)} exercises passed"

    def text(self) -> str:
        lines = []
        for lesson in lessons():
            lines.append(f"{lesson.number} {lesson.title}{' (core)' if lesson.core else ''}")
            lines += [
                f"    {e.mark} {e.exercise} {e.fraction}{' (core)' if e.is_core else ''}"
                for e in self.scores[lesson.id]
            ]
        return "\n".join([*lines, f"{self.total}."])

    def table(self) -> str:
        rows = [
            f"| Lesson | Core track: about {core_hours()} hours | Going deeper |",
            "|:--|:--|:--|",
        ]
        for lesson in lessons():
            title, scores = self._lesson(lesson), self.scores[lesson.id]
            core = " ".join(self._entry(each) for each in scores if each.is_core)
            deeper = " &emsp; ".join(self._entry(each) for each in scores if not each.is_core)
            if lesson.core:
                title, core = f"**{title}**", core or "The lesson only"
            rows.append(f"| {title} | {core} | {deeper} |")
        return "\n".join([*rows, "", "✓ passed &emsp; ◐ tried &emsp; ○ not tried yet"])

    def next_steps(self) -> Iterator[str]:
        left = [score for score in self.graded if not score.is_full]
        if not left:
            yield "**You have finished the course.**"
            return
        first = next((score for score in left if score.is_core), left[0])
        if not first.is_core:
            yield "**You have finished the core track.** The rest goes deeper, in any order."
        yield f"**Next step:** {self._step(first)}."
        furthest = max((i for i, each in enumerate(self.graded) if each.is_full), default=-1)
        ahead = self.graded[furthest + 1 :]
        if ahead and ahead[0] != first:
            yield f"Or {self._step(ahead[0])}."

    def unsaved(self) -> Iterator[str]:
        for score in self.graded:
            if answers.missing_from(self.course / score.notebook, self.course, score.exercise):
                yield (
                    f"> Your saved notebook does not have the code that passed "
                    f"{self._exercise(score)}. To put it back, copy it from "
                    f"{self._answer(score, 'your kept answer')}."
                )

    def _scores_in(self, lesson: Lesson) -> list[_Score]:
        listed = [(each, lesson.core, True) for each in lesson.practice]
        listed += [(each.id, each.core, False) for each in lesson.exercises]
        return [
            _Score(
                each,
                lesson,
                core,
                practice,
                progress.best_score(self.course, each),
                exercise_named(each).max_score,
            )
            for each, core, practice in listed
        ]

    def _step(self, score: _Score) -> str:
        if any(each.best is not None for each in self.scores[score.lesson.id]):
            return f"go on with {self._exercise(score)}, in assignment {score.lesson.number}"
        to_read = [score.lesson]
        if score.is_core:
            # The core lessons just before it may have no exercise to lead the reader there.
            earlier = lessons()[: lessons().index(score.lesson)]
            for lesson in reversed([each for each in earlier if each.core]):
                if any(each.is_core or each.best is not None for each in self.scores[lesson.id]):
                    break
                to_read.insert(0, lesson)
        reading = " and ".join(f"lesson {self._lesson(each)}" for each in to_read)
        return f"read {reading}, then do {self._exercise(score)}"

    def _entry(self, score: _Score) -> str:
        words = [score.mark, self._exercise(score), score.fraction]
        if score not in self.graded:
            words.append("(practice,&nbsp;not&nbsp;counted)")
        elif answer := self._answer(score, "my&nbsp;answer"):
            words.append(f"({answer})")
        return "&nbsp;".join(words)

    def _lesson(self, lesson: Lesson) -> str:
        return self.link(f"{lesson.number}: {lesson.title}", self.course / lesson.notebook)

    def _exercise(self, score: _Score) -> str:
        cell = f"{score.exercise}-task" if score in self.graded else score.exercise
        return self.link(score.exercise, self.course / score.notebook, f"#cell-id={cell}")

    def _answer(self, score: _Score, label: str) -> str:
        path = answers.latest(self.course, score.exercise)
        return self.link(label, path) if path else ""

    def link(self, label: str, path: Path, fragment: str = "") -> str:
        target = Path(os.path.relpath(path, self.here)).as_posix()
        return f"[{label}]({target}{fragment})" if path.exists() else label


def course_map() -> StaticView:
    """The lessons and exercises, linked, with your best score on each as it stands now."""
    import mistune

    course = progress.course_folder() or Path.cwd()
    found = _Map(course, Path.cwd())
    page = found.link("the course map", course / MAP_PAGE)
    note = f"{found.total} when this cell ran. For today's progress, open {page}."
    return StaticView(str(mistune.html(f"{note}\n\n{found.table()}")), found.text())


def write_page(course: Path, *, look_for_unsaved: bool = False) -> None:
    """While a notebook is open, its file says nothing about what the learner still has."""
    found = _Map(course, course)
    parts = [
        "<!-- The course writes this page again after a check. Do not keep notes in it. -->",
        f"# Clean Window: {found.total}",
        *found.next_steps(),
        *(found.unsaved() if look_for_unsaved else []),
        found.table(),
        "To take up an exercise again, click its check cell and choose "
        "**Run → Run All Above Selected Cell**.\n",
    ]
    write_whole(course / MAP_PAGE, "\n\n".join(parts).encode())
