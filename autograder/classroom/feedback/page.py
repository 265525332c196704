"""The page that a student gets back: scores, diagnoses, pictures and the instructor's comments."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import mistune
from markupsafe import Markup
from nbgrader.api import SubmittedAssignment, SubmittedNotebook

from autograder.classroom.gradebook.autograded import NOTES_CELL, OWN_CELL_PREFIX
from autograder.classroom.gradebook.status import WorkStatus
from autograder.judging.render import printable
from autograder.notebooks.alignment import Slot, is_code
from autograder.notebooks.assignments import CHECK_SUFFIX, source_of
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
    <b>Comment</b>{{ comment }}
  </div>
  {% endfor %}
{% endfor %}
""")

_comment_html = mistune.create_markdown(escape=True, hard_wrap=True)


@dataclass
class _Section:
    title: str = ""
    task: Markup = field(default_factory=Markup)
    points: str = ""
    code: list[str] = field(default_factory=list)
    texts: list[Markup] = field(default_factory=list)
    verdict: Markup = field(default_factory=Markup)
    comments: list[Markup] = field(default_factory=list)


def feedback_page(
    submission: SubmittedAssignment, standing: WorkStatus, autograded: Json | None
) -> str:
    (notebook,) = submission.notebooks
    student = submission.student
    name = " ".join(filter(None, [student.first_name, student.last_name]))
    if standing.current and autograded:
        total, sections = _total(notebook), list(_sections(autograded, notebook))
    else:
        total, sections = f"No score. {printable(standing.detail)}", []
    body = _BODY.render(
        assignment=submission.name,
        student=f"{name} ({student.id})" if name else student.id,
        total=total,
        sections=sections,
    )
    return printable(_PAGE.format(assignment=submission.name, body=Markup(body)))


def _total(notebook: SubmittedNotebook) -> str:
    penalty = notebook.late_submission_penalty or 0
    settled = [grade for grade in notebook.grades if not grade.needs_manual_grade]
    score = max(0, sum(grade.score for grade in settled) - penalty)
    total = f"{score:g} of {notebook.max_score:g} points"
    if penalty:
        total += f", after a late penalty of {penalty:g}"
    if len(settled) < len(notebook.grades):
        total += ", with some answers still to be marked"
    return total


def _sections(autograded: Json, notebook: SubmittedNotebook) -> Iterator[_Section]:
    grades = {grade.name: grade for grade in notebook.grades}
    comments = {comment.name: comment.comment for comment in notebook.comments}
    section = _Section()
    for cell in autograded["cells"]:
        slot, source = Slot(cell), source_of(cell)
        if slot.name.endswith("-task"):
            yield section
            heading, _, task = source.partition("\n")
            section = _Section(heading.lstrip("# "), _rendered(task))
        elif slot.grading.get("solution") or slot.name.startswith((OWN_CELL_PREFIX, NOTES_CELL)):
            if is_code(cell):
                section.code.append(source)
            else:
                section.texts.append(Markup(source))  # Escaped when the notebook was built.
        if slot.name.endswith(CHECK_SUFFIX) and cell["outputs"]:
            section.verdict = Markup("".join(cell["outputs"][0]["data"]["text/html"]))
        if grade := grades.get(slot.name):
            section.points = f"{grade.score:g} of {slot.grading['points']:g}"
            if grade.needs_manual_grade:
                section.points = "not marked yet"
            elif section.verdict and grade.score != grade.auto_score:
                section.points += ", set by the instructor"
        if comment := comments.get(slot.name):
            section.comments.append(Markup(_comment_html(comment)))
    yield section


@cache
def _rendered(markdown: str) -> Markup:
    return Markup(mistune.html(markdown))
