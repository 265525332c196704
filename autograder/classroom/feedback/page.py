"""The page that a student gets back: scores, diagnoses, pictures and the instructor's comments."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import mistune
from markupsafe import Markup

from autograder.classroom.gradebook.autograded import NOTES_CELL, OWN_CELL_PREFIX
from autograder.classroom.gradebook.entries import Entry
from autograder.classroom.gradebook.status import WorkStatus
from autograder.judging.render import printable
from autograder.notebooks.alignment import Slot
from autograder.notebooks.assignments import CHECK_SUFFIX, source_of
from autograder.notebooks.cells import is_code
from cleanwindow.messages import Json
from cleanwindow.views.markup import template

_PAGE = Markup("""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Feedback on {assignment}</title>
<style>
  html {{ color-scheme: light dark }}
  body {{ max-width: 900px; margin: 24px auto; padding: 0 16px }}
  h2 {{ border-top: 1px solid #8888; padding-top: 16px; margin-top: 24px; font-size: 17px }}
  h2 span {{ float: right }}
  details, .boxed {{ margin: 8px 0 }}
  summary {{ cursor: pointer }}
  .boxed {{ background: #8882; padding: 8px 12px; white-space: pre-wrap }}
  p {{ margin: 6px 0 }}
</style>
</head>
<body>{body}</body>
</html>
""")

_BODY = template("""
<h1>Feedback on {{ assignment }}</h1>
<p>For {{ student }}</p>
<p style="font-size: 17px"><b>{{ total }}</b></p>
{% for section in sections %}
  {% if section.title %}
  <h2>{{ section.title }} <span>{{ section.points }}</span></h2>
  <details><summary>The task</summary>{{ section.task }}</details>
  {% endif %}
  {% if section.code %}
  <details><summary>Your code</summary>
    {% for code in section.code %}<pre class="boxed">{{ code }}</pre>{% endfor %}
  </details>
  {% endif %}
  {% for text in section.texts %}<div class="boxed">{{ text }}</div>{% endfor %}
  {{ section.verdict }}
  {% for comment in section.comments %}
  <div style="border-left: 4px solid {{ line }}; padding: 4px 12px; margin: 8px 0">
    <b>Comment</b><div style="white-space: pre-wrap">{{ comment }}</div>
  </div>
  {% endfor %}
{% endfor %}
""")


@dataclass
class _Section:
    title: str = ""
    task: Markup = field(default_factory=Markup)
    points: str = ""
    code: list[str] = field(default_factory=list)
    texts: list[Markup] = field(default_factory=list)
    verdict: Markup = field(default_factory=Markup)
    comments: list[str] = field(default_factory=list)


def feedback_page(entry: Entry, status: WorkStatus, autograded: Json, addressee: str = "") -> str:
    sections = []
    if status.has_scores:
        total, sections = _total(entry), list(_sections(autograded, entry))
    elif status.status == "unreadable" and entry.record:
        total = f"No score. {' '.join(entry.record.problems)}"
    else:
        total = "No score yet. Your instructor needs to look at this work."
    student = f"{entry.student_name} ({entry.student})" if entry.student_name else entry.student
    body = _BODY.render(
        assignment=entry.assignment, student=addressee or student, total=total, sections=sections
    )
    return printable(_PAGE.format(assignment=entry.assignment, body=Markup(body)))


def _total(entry: Entry) -> str:
    maximum = sum(grade.max_score for grade in entry.grades.values())
    total = f"{entry.score:g} of {maximum:g} points"
    if entry.penalty:
        total += f", after a late penalty of {entry.penalty:g}"
    if entry.to_mark:
        total += ", with some answers still to be marked"
    return total


def _sections(autograded: Json, entry: Entry) -> Iterator[_Section]:
    section = _Section()
    for cell in autograded["cells"]:
        slot, source = Slot(cell), source_of(cell)
        if slot.name.endswith("-task"):
            yield section
            heading, _, task = source.partition("\n")
            section = _Section(heading.lstrip("# "), _rendered(task))
        elif slot.grading.get("solution") or slot.name.startswith((OWN_CELL_PREFIX, NOTES_CELL)):
            if source and is_code(cell):
                section.code.append(source)
            elif source:
                section.texts.append(Markup(source))  # Escaped when the notebook was built.
        if slot.name.endswith(CHECK_SUFFIX) and cell["outputs"]:
            section.verdict = Markup(
                "".join(cell["outputs"][0].get("data", {}).get("text/html", ""))
            )
        if grade := entry.grades.get(slot.name):
            section.points = f"{grade.score:g} of {grade.max_score:g}"
            if grade.waiting:
                section.points = "not marked yet"
            elif grade.is_code and grade.score != grade.auto_score:
                section.points += ", set by the instructor"
        comment = entry.comments.get(slot.name)
        if comment and comment.text and slot.name not in entry.outdated:
            section.comments.append("\n".join(comment.text.splitlines()))
    yield section


@cache
def _rendered(markdown: str) -> Markup:
    return Markup(mistune.html(markdown))
