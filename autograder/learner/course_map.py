"""The course map: the learner's next step, and their best score on every exercise."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autograder.course import MAP_PAGE, Lesson, core_hours, lessons
from autograder.files import write_whole
from autograder.judging.exercise import exercise_named
from autograder.learner import answers, progress
from autograder.notebooks.assignments import assignments


@dataclass(frozen=True)
class _Score:
    exercise: str
    lesson: Lesson
    core: bool
    best: int | None
    most: int

    @property
    def practice(self) -> bool:
        return self.exercise in self.lesson.practice

    @property
    def passed(self) -> bool:
        return (self.best or 0) >= self.most


def _scores_in(lesson: Lesson, course: Path) -> Iterator[_Score]:
    for name in lesson.practice:
        most = exercise_named(name).max_score
        yield _Score(name, lesson, lesson.core, progress.best_score(course, name), most)
    for each in lesson.exercises:
        # From the notebook, so that a kernel's first check need not import every judge.
        most = assignments()[lesson.id].points(each.id)
        yield _Score(each.id, lesson, each.core, progress.best_score(course, each.id), most)


class _Map:
    def __init__(self, course: Path) -> None:
        self.course = course
        self.scores = {lesson.id: list(_scores_in(lesson, course)) for lesson in lessons()}
        self.graded = [each for row in self.scores.values() for each in row if not each.practice]
        passed = sum(score.passed for score in self.graded)
        self.total = f"{passed} of {len(self.graded)} exercises passed"

    def table(self) -> str:
        rows = [f"| Lesson | Core track: about {core_hours()} hours | Going deeper |"]
        rows.append("|:--|:--|:--|")
        for lesson in lessons():
            title, scores = self._lesson(lesson), self.scores[lesson.id]
            core = " &emsp; ".join(self._entry(each) for each in scores if each.core)
            deeper = " &emsp; ".join(self._entry(each) for each in scores if not each.core)
            if lesson.core:
                title, core = f"**{title}**", core or "The lesson only"
            rows.append(f"| {title} | {core} | {deeper} |")
        return "\n".join([*rows, "", "✓ passed &emsp; ◐ tried &emsp; ○ not tried yet"])

    def next_steps(self) -> Iterator[str]:
        left = [score for score in self.graded if not score.passed]
        if not left:
            yield "**You have finished the course.**"
            return
        first = next((score for score in left if score.core), left[0])
        if not first.core:
            yield "**You have finished the core track.** The rest goes deeper, in any order."
        yield f"**Next step:** {self._step(first)}."
        furthest = max((i for i, each in enumerate(self.graded) if each.passed), default=-1)
        ahead = self.graded[furthest + 1 :]
        if ahead and ahead[0] != first:
            yield f"Or {self._step(ahead[0])}."

    def unsaved(self, skip: str | None) -> Iterator[str]:
        missing = answers.unsaved(self.course) - {skip}
        for score in self.graded:
            if score.exercise in missing:
                yield (
                    f"> Your saved notebook does not have the code that passed "
                    f"{self._exercise(score)}. If the code is no longer in its cell, copy it from "
                    f"{self._answer(score, 'your kept answer')}. Then save the notebook."
                )

    def _link(self, label: str, path: Path | str, fragment: str = "") -> str:
        """Only to a file that the learner has."""
        exists = (self.course / path).exists()
        return f"[{label}]({Path(path).as_posix()}{fragment})" if exists else label

    def _step(self, score: _Score) -> str:
        place = score.lesson.exercise_ids.index(score.exercise) + 1
        exercise = f"{self._exercise(score)}, exercise {place} of assignment {score.lesson.number}"
        if any(each.best is not None for each in self.scores[score.lesson.id]):
            return f"go on with {exercise}"
        to_read = [score.lesson]
        if score.core:
            # The core lessons just before it may have no exercise to lead the reader there.
            earlier = lessons()[: lessons().index(score.lesson)]
            for lesson in reversed([each for each in earlier if each.core]):
                if any(each.core or each.best is not None for each in self.scores[lesson.id]):
                    break
                to_read.insert(0, lesson)
        reading = " and ".join(f"lesson {self._lesson(each)}" for each in to_read)
        return f"read {reading}, then do {exercise}"

    def _entry(self, score: _Score) -> str:
        mark = "○" if score.best is None else "✓" if score.passed else "◐"
        words = [mark, self._exercise(score), f"{score.best or 0}/{score.most}"]
        if score.practice:
            return "&nbsp;".join(words) + " (practice,&nbsp;not&nbsp;counted)"
        if answer := self._answer(score, "my&nbsp;answer"):
            words.append(f"({answer})")
        return "&nbsp;".join(words)

    def _lesson(self, lesson: Lesson) -> str:
        return self._link(f"{lesson.number}: {lesson.title}", lesson.notebook)

    def _exercise(self, score: _Score) -> str:
        """An assignment opens at the top, where its set-up cell is. Practice needs no set-up."""
        name, lesson = score.exercise, score.lesson
        if score.practice:
            return self._link(name, lesson.notebook, f"#cell-id={name}")
        return self._link(name, lesson.assignment)

    def _answer(self, score: _Score, label: str) -> str:
        path = answers.latest(self.course, score.exercise)
        return self._link(label, path.relative_to(self.course)) if path else ""


def write_page(course: Path, *, just_kept: str | None = None) -> None:
    """`just_kept` is an exercise whose answer is too new to be saved, so it gets no notice."""
    found = _Map(course)
    parts = [
        "<!-- The course writes this page again after a check. Do not keep notes in it. -->",
        f"# Clean Window: {found.total}",
        *found.next_steps(),
        *found.unsaved(skip=just_kept),
        found.table(),
        "To take up an exercise again, click its check cell and choose "
        "**Run → Run All Above Selected Cell**.\n",
    ]
    write_whole(course / MAP_PAGE, "\n\n".join(parts).encode())
