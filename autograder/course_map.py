"""The course map: the learner's next step, and their best score on every exercise."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autograder.judging.exercise import exercise_named
from autograder.learner import answers, progress
from autograder.notebooks.assignments import assignments
from cleanwindow.files import write_whole
from cleanwindow.material import MAP_PAGE
from cleanwindow.views.static import StaticView

TITLES = {
    "00-welcome": "Welcome",
    "01-window": "The window is a budget",
    "02-isolation": "Clean window in, summary out",
    "03-cost": "The bill",
    "04-briefs": "Briefs, the way in",
    "05-reports": "Reports, the way back",
    "06-fan-out": "Many windows",
    "07-handoffs": "Work longer than any window",
    "08-claude-code": "The same ideas in Claude Code",
    "09-capstone": "The capstone",
    "10-leaks": "Leaks in the wild",
}
CORE_LESSONS = ("00-welcome", "01-window", "02-isolation", "03-cost", "04-briefs", "07-handoffs")
CORE_EXERCISES = ("warm-up", "agent-loop", "fake-isolation", "isolate-or-not", "handoff")


@dataclass(frozen=True)
class _Score:
    exercise: str
    lesson_id: str
    notebook: Path
    best: int | None
    most: int

    @property
    def is_full(self) -> bool:
        return (self.best or 0) >= self.most

    @property
    def is_core(self) -> bool:
        return self.exercise in CORE_EXERCISES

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
        self.scores = {lesson_id: self._scores_in(lesson_id) for lesson_id in TITLES}
        self.graded = [score for each in assignments() for score in self.scores[each]]
        passed = sum(score.is_full for score in self.graded)
        self.total = f"{passed} of {len(self.graded)} exercises passed"

    def text(self) -> str:
        lines = []
        for number, (lesson_id, scores) in enumerate(self.scores.items()):
            lines.append(f"{number} {TITLES[lesson_id]}{' (core)' * (lesson_id in CORE_LESSONS)}")
            lines += [
                f"    {each.mark} {each.exercise} {each.fraction}{' (core)' * each.is_core}"
                for each in scores
            ]
        return "\n".join([*lines, f"{self.total}."])

    def table(self) -> str:
        rows = ["| Lesson | Core track: about 3 hours | Going deeper |", "|:--|:--|:--|"]
        for lesson_id, scores in self.scores.items():
            lesson = self._lesson(lesson_id)
            core = " ".join(self._entry(each) for each in scores if each.is_core)
            deeper = " &emsp; ".join(self._entry(each) for each in scores if not each.is_core)
            if lesson_id in CORE_LESSONS:
                lesson, core = f"**{lesson}**", core or "The lesson only"
            rows.append(f"| {lesson} | {core} | {deeper} |")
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
            if answers.missing_from(score.notebook, self.course, score.exercise):
                yield (
                    f"> Your saved notebook does not have the code that passed "
                    f"{self._exercise(score)}. To put it back, copy it from "
                    f"{self._answer(score, 'your kept answer')}."
                )

    def _scores_in(self, lesson_id: str) -> list[_Score]:
        notebook, exercise_ids = self.course / "lessons" / f"{lesson_id}.ipynb", ["warm-up"]
        if assignment := assignments().get(lesson_id):
            notebook = self.course / "exercises" / lesson_id / assignment.notebook.name
            exercise_ids = assignment.exercise_ids
        bests = {each: progress.best_score(self.course, each) for each in exercise_ids}
        return [
            _Score(each, lesson_id, notebook, best, exercise_named(each).max_score)
            for each, best in bests.items()
        ]

    def _step(self, score: _Score) -> str:
        if any(each.best is not None for each in self.scores[score.lesson_id]):
            return f"go on with {self._exercise(score)}, in assignment {int(score.lesson_id[:2])}"
        lessons = [score.lesson_id]
        if (
            score.is_core
        ):  # The core lesson before it may have no exercise to lead the reader there.
            before = CORE_LESSONS[CORE_LESSONS.index(score.lesson_id) - 1]
            if not any(each.is_core or each.best is not None for each in self.scores[before]):
                lessons.insert(0, before)
        reading = " and ".join(f"lesson {self._lesson(each)}" for each in lessons)
        return f"read {reading}, then do {self._exercise(score)}"

    def _entry(self, score: _Score) -> str:
        words = [score.mark, self._exercise(score), score.fraction]
        if score not in self.graded:
            words.append("(practice,&nbsp;not&nbsp;counted)")
        elif answer := self._answer(score, "my&nbsp;answer"):
            words.append(f"({answer})")
        return "&nbsp;".join(words)

    def _lesson(self, lesson_id: str) -> str:
        title = f"{int(lesson_id[:2])}: {TITLES[lesson_id]}"
        return self.link(title, self.course / "lessons" / f"{lesson_id}.ipynb")

    def _exercise(self, score: _Score) -> str:
        cell = f"{score.exercise}-task" if score in self.graded else score.exercise
        return self.link(score.exercise, score.notebook, f"#cell-id={cell}")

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
