"""What the formgrader gains: the marker's notes, our totals, and files that follow each mark.

The notes are added as a page is served. In the stored notebook they would reach the student
whenever nbgrader made feedback without the course's settings.
"""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import mistune
from jinja2 import Environment
from jinja2.utils import htmlsafe_json_dumps
from jupyter_server.utils import url_path_join
from markupsafe import Markup
from nbformat import NotebookNode, from_dict
from nbgrader.server_extensions.formgrader.apihandlers import default_handlers
from nbgrader.server_extensions.formgrader.base import BaseApiHandler
from tornado.ioloop import IOLoop
from tornado.web import Application

from autograder.classroom.course import Busy, Course
from autograder.classroom.grading.store import open_store
from autograder.classroom.reports.results import refresh
from autograder.classroom.reports.summary import points_given, problems_of, repairs_of
from autograder.notebooks.alignment import Slot
from autograder.notebooks.assignments import source_of
from cleanwindow.errors import UserError
from cleanwindow.messages import Json

_RETRY_SECONDS = 2
_RUBRIC_START = "**Rubric"
_OLD_NOTES = ("formgrader-script", "grading-notes")
"""The cells in which earlier releases stored the notes."""

_NOTES = Environment(autoescape=True).from_string("""
{% if lines %}
<div class="marker-note alert alert-warning tex2jax_ignore">
  <b>The status is <code>{{ work.status }}</code>.</b>
  <ul>{% for line in lines %}<li style="white-space: pre-wrap">{{ line }}</li>{% endfor %}</ul>
</div>
{% endif %}
<style>.marker-note :is(td, th) { padding: 0 12px 6px 0; vertical-align: top }</style>
{% for name in work.marks %}
{% set rubric, earlier = rubrics.get(name, ""), work.to_review.get(name) %}
{% set comments = work.record.marks_for_other_answers(name) | selectattr("comment") | list %}
{% if rubric or earlier or comments %}
<div class="marker-note well well-sm tex2jax_ignore" data-beside="{{ name }}"
     style="flex: {{ 1 if rubric else 0.5 }}; min-width: 0; margin: 0; overflow-wrap: break-word">
  <small class="text-muted">Only you see this</small>
  {% if earlier %}
  <p><b>For an earlier answer, you gave {{ points_given(earlier) }}.</b> That no longer counts.</p>
  <p class="review">
    <button class="btn btn-default btn-sm" data-score="{{ earlier.score | tojson }}"
            data-extra="{{ earlier.extra_credit | tojson }}">Give the same again</button>
    {% if name in work.scores %}
    <button class="btn btn-default btn-sm">Take the new score</button>
    {% endif %}
  </p>
  {% endif %}
  {% for mark in comments %}
  <p><b>On an earlier answer, you wrote</b> this, which is now left out of the feedback:</p>
  <p style="white-space: pre-wrap"><i>{{ mark.comment }}</i></p>
  {% endfor %}
  {{ rubric }}
</div>
{% endif %}
{% endfor %}
""")
_SAMPLE = Markup(
    '<details><summary style="display: list-item; cursor: pointer">A sample answer</summary>'
    "{}</details>"
)


def add_notes(notebook: NotebookNode, course: Course, student: str, assignment: str) -> None:
    with open_store(course) as store:
        (work,) = store.read(student, assignment)
    notes = _NOTES.render(
        work=work,
        lines=[*problems_of(work), *repairs_of(work), *work.record.flags],
        rubrics=_rubrics(course, assignment),
        points_given=points_given,
    )
    # A script is the only HTML that Markdown leaves alone, blank lines and all.
    script = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    source = f"<script>{{ const notes = {htmlsafe_json_dumps(notes)};\n{script} }}</script>"
    cell = {"cell_type": "markdown", "id": "marker-notes", "metadata": {}, "source": source}
    kept = (each for each in notebook.cells if each.get("id") not in _OLD_NOTES)
    notebook.cells = [*kept, from_dict(cell)]  # type: ignore[no-untyped-call]


def _rubrics(course: Course, assignment: str) -> dict[str, Markup]:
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


def serve(application: Application, course: Course) -> None:
    """Call it before the formgrader adds its own handlers: the first for an address answers."""
    rules: list[Any] = [
        (
            url_path_join(application.settings["base_url"], pattern),
            type(handler.__name__, (Api, handler), {"course": course}),
        )
        for pattern, handler in default_handlers
    ]
    application.add_handlers(".*$", rules)


class Api(BaseApiHandler):  # type: ignore[misc]
    """Mixed into each of the formgrader's handlers. It acts once that has done its work."""

    course: Course

    def write(self, chunk: Any) -> None:
        if self.get_status() == 200 and isinstance(chunk, str):
            body = json.loads(chunk)
            rows = body if isinstance(body, list) else [body]
            if self.request.method == "PUT":
                self._follow(body.get("student", ""), body.get("assignment", ""))
            if any("score" in row or "average_score" in row for row in rows):
                self._correct_totals(rows)
            if self.request.method == "POST" and "NbGraderException" in body.get("error", ""):
                del body["error"]  # A traceback. The log beside it has the cause.
            chunk = json.dumps(body)
        super().write(chunk)

    def _follow(self, student: str, assignment: str) -> None:
        """After a change to one student's work or, with no student, to a due date or a name."""
        try:
            with self.course.locked(wait=False):
                refresh(self.course, student=student)
        except Busy:
            IOLoop.current().call_later(_RETRY_SECONDS, self._follow, student, assignment)
        except (UserError, OSError) as error:
            self.log.error("The change is saved, but grades.csv and feedback/ are not: %s", error)
            if student:
                with suppress(OSError):
                    self.course.withdraw(student, assignment)

    def _correct_totals(self, rows: list[Json]) -> None:
        """nbgrader's sums leave out late penalties, and count scores that wait for a person."""
        by_id = defaultdict(list)
        by_name: dict[str, list[float]] = {}
        with open_store(self.course) as store:
            works = [work for work in store.read() if work.is_current]
        for assignment in self.course.assignment_ids:
            totals = [work.total for work in works if work.assignment == assignment]
            by_name[assignment] = by_name[Path(self.course.notebook_name(assignment)).stem] = totals
        for work in works:
            for key in (work.submission_id, work.notebook_id, work.student_id):
                by_id[key].append(work.total)
        for row in rows:
            if "name" in row and row["name"] not in by_name:
                continue  # An assignment of the instructor's own.
            if "score" in row:
                row["score"] = sum(by_id[row["id"]])
            if "average_score" in row:
                row["average_score"] = fmean(by_name[row["name"]] or [0])
