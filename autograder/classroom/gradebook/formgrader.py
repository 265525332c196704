"""What only the marker sees: rubrics, flags, why work is held, and marks for earlier answers.

These notes go in the autograded notebook's metadata, where a script fetches them. In a cell,
they would reach the student whenever nbgrader made feedback without the course's settings.
"""

import json
from pathlib import Path

import mistune
from jinja2 import Environment
from markupsafe import Markup

from autograder.classroom.course import Course
from autograder.classroom.gradebook.entries import Entry
from autograder.classroom.gradebook.records import Mark
from autograder.classroom.gradebook.status import WorkStatus
from autograder.notebooks.alignment import Slot
from autograder.notebooks.assignments import source_of
from cleanwindow.messages import Json

SCRIPT_CELL: Json = {
    "cell_type": "markdown",
    "id": "formgrader-script",
    "metadata": {},
    "source": f"<script>{Path(__file__).with_suffix('.js').read_text(encoding='utf-8')}</script>",
}

_RUBRIC_START = "**Rubric"

_template = Environment(autoescape=True).from_string
_TOP = _template("""
<div class="marker-note alert alert-warning tex2jax_ignore">
  <b>Only you see this.</b> At the last run, the status was <code>{{ status }}</code>.
  <ul>{% for line in lines %}<li>{{ line }}</li>{% endfor %}</ul>
</div>
""")
_BESIDE = _template("""
<div class="marker-note well well-sm tex2jax_ignore"
     style="flex: {{ 1 if rubric else 0.5 }}; min-width: 0; margin: 0; overflow-wrap: break-word">
  <style>.marker-note :is(td, th) { padding: 0 12px 6px 0; vertical-align: top }</style>
  <small class="text-muted">Only you see this</small>
  {{ rubric }}
  {% for mark in marks %}
  <p style="margin-top: 8px"><b>For an earlier answer</b>
    {%- if mark.score is not none %}, you gave {{ "%g" % mark.score }}{% endif %}
    {%- if mark.extra_credit %}, you added {{ "%g" % mark.extra_credit }} in extra credit{% endif %}
    {%- if mark.comment %}, you wrote this, which is now left out of the feedback:{% endif %}</p>
  {% if mark.comment %}<p style="white-space: pre-wrap"><i>{{ mark.comment }}</i></p>{% endif %}
  {% endfor %}
</div>
""")
_SAMPLE = Markup(
    '<details><summary style="display: list-item; cursor: pointer">A sample answer</summary>'
    "{}</details>"
)


def rubrics_of(course: Course, assignment: str) -> dict[str, Markup]:
    """By the answer cell's name. They come from source/, where an instructor may edit them."""
    path = course.source / assignment / course.notebook_name(assignment)
    try:
        slots = [Slot(cell) for cell in json.loads(path.read_bytes())["cells"]]
    except (FileNotFoundError, ValueError, KeyError):
        return {}  # No grade depends on them.
    return {slot.name: _rubric(source_of(slot.released)) for slot in slots if slot.takes_prose}


def _rubric(solution: str) -> Markup:
    sample, start, rubric = solution.partition(_RUBRIC_START)
    if not start:
        return Markup(mistune.html(solution))
    return Markup(mistune.html(start + rubric)) + _SAMPLE.format(Markup(mistune.html(sample)))


def marker_notes(entry: Entry, status: WorkStatus, rubrics: dict[str, Markup]) -> Json:
    known = entry.record.problems if entry.record else []  # A cell of the notebook has these.
    lines = [*status.flags, *(line for line in status.problems if line not in known)]
    earlier = marks_for_other_answers(entry)
    return {
        "top": _TOP.render(status=status.status, lines=lines) if lines else "",
        "beside": {
            name: _BESIDE.render(
                rubric=rubrics.get(name, ""), marks=[each for each in earlier if each.name == name]
            )
            for name in {*rubrics, *(mark.name for mark in earlier)}
        },
    }


def marks_for_other_answers(entry: Entry) -> list[Mark]:
    record = entry.record
    return [
        mark
        for mark in (record.earlier_marks if record else [])
        if record and mark.answer != record.answer_in(mark.name)
        if mark.comment or (mark.has_points and not mark.outdated)
    ]
