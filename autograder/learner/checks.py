"""`check` and `hint`, as a learner calls them in a notebook."""

import sys
from collections import Counter

from autograder.judging.exercise import exercise_named
from autograder.judging.observe import observe
from autograder.judging.render import points_text, verdict_html, verdict_text
from autograder.judging.verdict import fresh_seed, judge
from autograder.learner import progress
from cleanwindow.views.markup import template
from cleanwindow.views.static import StaticView

_HINT_KINDS = ("a question", "a pointer", "an outline")
_HINT = template("""
<div style="border-left: 4px solid {{ line }}; padding: 4px 12px">
  <b>{{ heading }}</b><div style="white-space: pre-wrap">{{ text }}</div>
</div>
""")

_hints_seen: Counter[str] = Counter()


class CheckFailed(AssertionError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through the grader."""
        return [str(self)]


def check(exercise_id: str, seed: int | None = None) -> None:
    """Grade your definitions and show the verdict. Raises CheckFailed below full marks.

    Every run draws a new scenario. Pass the `seed` of an earlier verdict to repeat that one.
    """
    exercise = exercise_named(exercise_id)
    seed = fresh_seed() if seed is None else seed
    caller = sys._getframe(1)
    verdict = judge(
        exercise, seed, observe(exercise, caller.f_globals | dict(caller.f_locals), seed)
    )
    _show(verdict_html(verdict), verdict_text(verdict))
    if course := progress.course_folder():
        progress.record(course, verdict)
    if not verdict.passed:
        score = points_text(verdict.score, verdict.max_score)
        raise CheckFailed(f'Not yet: {score}. For a hint, run hint("{exercise_id}").')


def hint(exercise_id: str, level: int | None = None) -> None:
    """Show the next of three hints, or the one at `level`: 1, 2 or 3."""
    hints = exercise_named(exercise_id).hints
    level = min(_hints_seen[exercise_id] + 1, len(hints)) if level is None else level
    if level not in range(1, len(hints) + 1):
        raise ValueError("The hint levels are 1, 2 and 3.")
    _hints_seen[exercise_id] = level
    heading = f"Hint {level} of {len(hints)}: {_HINT_KINDS[level - 1]}"
    text = hints[level - 1]
    _show(_HINT.render(heading=heading, text=text), f"{heading}\n{text}")


def _show(html: str, text: str) -> None:
    from IPython.display import display

    display(StaticView(str(html), text))  # type: ignore[no-untyped-call]
