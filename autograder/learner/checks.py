"""`check` and `hint`, as a learner calls them in a notebook."""

import os
import re
from collections import Counter
from pathlib import Path

from autograder.judging.exercise import Exercise, Hints, exercise_named
from autograder.judging.observe import observe
from autograder.judging.render import points_text, verdict_html, verdict_text
from autograder.judging.runs import Namespace
from autograder.judging.verdict import Verdict, fresh_seed, judge
from autograder.learner import answers, progress
from autograder.learner.calls import callers_names, usage
from autograder.learner.cases import say_which_case
from autograder.learner.copying import handout_page
from autograder.learner.course_map import write_page
from autograder.learner.excerpt import excerpt
from autograder.learner.kernel import CheckFailed, watched_kernel
from autograder.notebooks.assignments import assignment_with
from cleanwindow.errors import UserError
from cleanwindow.views.markup import template
from cleanwindow.views.static import StaticView

_HINT_KINDS = ("a question", "a pointer", "an outline")
_CODE = re.compile(r"`([^`]+)`")
_HINT = template("""
<div style="border-left: 4px solid {{ line }}; padding: 4px 12px">
  <b>{{ heading }}</b>
  <div style="white-space: pre-wrap">
    {%- for part in parts -%}
    {% if loop.index is even %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}
    {%- endfor -%}
  </div>
</div>
""")
_KEPT = template("""
<details style="border-left: 4px solid {{ good }}; padding: 4px 12px">
  <summary>You passed this before. Click here to see that answer. It is kept in
    <a href="{{ link }}">{{ name }}</a>.</summary>
  <pre style="margin: 8px 0">{{ program }}</pre>
</details>
""")

_hints_seen: Counter[tuple[str, Hints]] = Counter()


@usage('Run check("name"), with the exercise\'s name in quotes, or check("name", seed=7).')
def check(exercise_id: str, seed: int | None = None) -> None:
    """Grade your definitions and show the verdict. Raises CheckFailed below full marks.

    Every run draws a new scenario. Pass the `seed` of an earlier verdict to repeat that one.
    """
    exercise = exercise_named(exercise_id)
    seed = fresh_seed() if seed is None else seed
    namespace = callers_names()
    if exercise.cases:
        say_which_case(namespace)
    verdict = verdict_on(exercise, namespace, seed)
    _show(verdict_html(verdict), verdict_text(verdict))
    if course := progress.course_folder():
        try:
            _remember(course, exercise, verdict, namespace)
            if not verdict.passed:
                _show_kept_answer(course, exercise, namespace)
        except OSError as error:  # A read-only course can still be checked.
            print(f"This result could not be kept in {course}: {error.strerror}.")
    if verdict.held:
        raise CheckFailed("This answer got no score here, for the reason above.")
    if not verdict.passed:
        score = points_text(verdict.score, verdict.max_score)
        raise CheckFailed(f'Not yet: {score}. For a hint, run hint("{exercise_id}").')


@usage('Run hint("name"), with the exercise\'s name in quotes, or hint("name", level=2).')
def hint(exercise_id: str, level: int | None = None) -> None:
    """Show the next of three hints, or the one at `level`: 1, 2 or 3."""
    exercise, namespace = exercise_named(exercise_id), callers_names()
    hints = _hints_for(exercise, namespace)
    level = min(_hints_seen[exercise_id, hints] + 1, len(hints)) if level is None else level
    if level not in range(1, len(hints) + 1):
        raise UserError("The hint levels are 1, 2 and 3.")
    _hints_seen[exercise_id, hints] = level
    if exercise.cases:
        say_which_case(namespace)
    heading = f"Hint {level} of {len(hints)}: {_HINT_KINDS[level - 1]}"
    text = hints[level - 1]
    _show(_HINT.render(heading=heading, parts=_CODE.split(text)), f"{heading}\n{text}")


def verdict_on(exercise: Exercise, namespace: Namespace, seed: int) -> Verdict:
    return judge(exercise, seed, observe(exercise, namespace, seed))


def _hints_for(exercise: Exercise, namespace: Namespace) -> Hints:
    if exercise.cases and (evidence := observe(exercise, namespace, seed=0).get("evidence")):
        return exercise.cases.hints(evidence) or exercise.hints
    return exercise.hints


def _remember(course: Path, exercise: Exercise, verdict: Verdict, namespace: Namespace) -> None:
    if verdict.held:
        return
    assignment = assignment_with(exercise.id)
    program = excerpt(watched_kernel.cells(), exercise.names, namespace) if watched_kernel else ""
    if verdict.score == 0 and answers.is_within(program, assignment.cells if assignment else []):
        return  # Running the starter is no attempt.
    is_new = False
    if verdict.passed and assignment and program:
        is_new = answers.keep(course, exercise.id, program)
    progress.record(course, verdict)
    if not handout_page(course):  # A handout has no map.
        write_page(course, just_kept=exercise.id if is_new else None)


def _show_kept_answer(course: Path, exercise: Exercise, namespace: Namespace) -> None:
    if not (path := answers.latest(course, exercise.id)):
        return
    program = answers.text_of(path)
    if exercise.cases and f'"{namespace.get("CASE_ID")}"' not in program:
        return  # It fixes another case.
    name, link = path.relative_to(course).as_posix(), Path(os.path.relpath(path)).as_posix()
    html = _KEPT.render(name=name, link=link, program=program)
    _show(html, f"You passed this before. That answer is kept in {name}.")


def _show(html: str, text: str) -> None:
    from IPython.display import display

    display(StaticView(str(html), text))  # type: ignore[no-untyped-call]
