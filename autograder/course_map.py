"""The course map: every lesson and exercise, with the learner's best scores."""

import os
from dataclasses import dataclass
from pathlib import Path

from autograder.judging.exercise import exercise_named
from autograder.learner import progress
from autograder.notebooks.assignments import assignments
from cleanwindow.views.markup import template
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
}

_MAP = template("""
<div style="display: grid; grid-template-columns: 1.5em 20em minmax(0, 1fr)">
  {% set cell = "padding: 5px 0; border-bottom: 1px solid " ~ track %}
  {% for stop in stops %}
  <div style="{{ cell }}; color: {{ faint }}">{{ loop.index0 }}</div>
  <div style="{{ cell }}"><a href="{{ root }}/{{ stop.lesson }}"><b>{{ stop.title }}</b></a></div>
  <div style="{{ cell }}; display: flex; flex-wrap: wrap; gap: 0 18px">
    {% for score in stop.scores %}
    <span style="white-space: nowrap">
      <b style="color: {{ good if score.is_full else faint }}">{{ score.mark }}</b>
      <a href="{{ root }}/{{ stop.assignment }}">{{ score.exercise }}</a>
      <span style="color: {{ faint }}">{{ score.fraction }}</span>
    </span>
    {% endfor %}
  </div>
  {% endfor %}
</div>
<div style="margin-top: 6px">{{ total }}
  <span style="color: {{ faint }}">&emsp;✓ passed&emsp;◐ tried&emsp;○ not checked yet</span>
</div>
""")


@dataclass(frozen=True)
class _Score:
    exercise: str
    best: int | None
    most: int

    @property
    def is_full(self) -> bool:
        return (self.best or 0) >= self.most

    @property
    def mark(self) -> str:
        return "○" if self.best is None else "✓" if self.is_full else "◐"

    @property
    def fraction(self) -> str:
        return f"{self.best or 0}/{self.most}"


@dataclass(frozen=True)
class _Lesson:
    """A lesson and its assignment, as paths from the course's folder."""

    title: str
    lesson: str
    assignment: str
    scores: list[_Score]


def course_map() -> StaticView:
    """The lessons and exercises, linked, with your best score on each as it stands now."""
    course = progress.course_folder() or Path.cwd()
    stops = [_stop(course, lesson_id) for lesson_id in TITLES]
    scores = [score for stop in stops for score in stop.scores]
    total = f"{sum(score.is_full for score in scores)} of {len(scores)} exercises passed."
    lines = []
    for number, stop in enumerate(stops):
        lines.append(f"{number} {stop.title}")
        lines += [f"    {each.mark} {each.exercise} {each.fraction}" for each in stop.scores]
    # JupyterLab opens a relative link in a tab of its own, reading it from the notebook's folder.
    root = Path(os.path.relpath(course)).as_posix()
    return StaticView(_MAP.render(stops=stops, total=total, root=root), "\n".join([*lines, total]))


def _stop(course: Path, lesson_id: str) -> _Lesson:
    notebook = lesson = f"lessons/{lesson_id}.ipynb"
    exercise_ids = ["warm-up"] if lesson_id == "00-welcome" else []
    if assignment := assignments().get(lesson_id):
        notebook = f"exercises/{lesson_id}/{assignment.notebook.name}"
        exercise_ids = assignment.exercise_ids
    scores = [
        _Score(each, progress.best_score(course, each), exercise_named(each).max_score)
        for each in exercise_ids
    ]
    return _Lesson(TITLES[lesson_id], lesson, notebook, scores)
