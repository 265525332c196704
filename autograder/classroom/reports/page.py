"""The page that a student gets back: scores, diagnoses, pictures and the instructor's comments."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import mistune
from markupsafe import Markup

from autograder.classroom.course import digest_of
from autograder.classroom.grading.autograded import OWN_CELL_PREFIX
from autograder.classroom.grading.grader import code_version
from autograder.classroom.grading.work import Work
from autograder.classroom.reports.table import points
from autograder.judging.render import printable
from autograder.notebooks.alignment import Slot
from autograder.notebooks.assignments import CHECK_SUFFIX, source_of
from autograder.notebooks.cells import is_code
from cleanwindow.messages import Json
from cleanwindow.views.markup import template

_CHANGED_CODE = ["Your code has changed since your instructor gave it points."]

_PAGE = Markup("""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="drawn-from" content="{stamp}">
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
{% if causes %}
<p>The autograder left a score to your instructor. This is why:</p>
{% for cause in causes %}<div class="boxed">{{ cause }}</div>{% endfor %}
{% endif %}
{% if notes %}
<p>From the autograder:</p>
<ul>{% for note in notes %}<li style="white-space: pre-wrap">{{ note }}</li>{% endfor %}</ul>
{% endif %}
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


def feedback_page(work: Work, autograded: Json, addressee: str = "") -> str:
    name = f"{work.student.first_name} {work.student.last_name}".strip()
    body = _BODY.render(
        assignment=work.assignment,
        student=addressee or (f"{name} ({work.student_id})" if name else work.student_id),
        total=_total(work),
        causes=work.record.causes + (_CHANGED_CODE if _changed_code_waits(work) else []),
        notes=work.record.problems + work.record.repairs,
        sections=_sections(autograded, work),
    )
    stamp = "" if addressee else _stamp(work)
    return printable(_PAGE.format(stamp=stamp, assignment=work.assignment, body=Markup(body)))


def is_page_of(work: Work, path: Path) -> bool:
    """Whether the page in this file was drawn from the work as it is now."""
    return path.is_file() and _stamp(work).encode() in path.read_bytes()


def _stamp(work: Work) -> str:
    scores, marks = sorted(work.scores.items()), sorted(work.marks.items())
    result = work.record, work.max_score, scores, marks, work.penalty
    return digest_of([code_version(), work.student, result])


def _changed_code_waits(work: Work) -> bool:
    return any(work.questions[name].is_code for name in work.to_review)


def _total(work: Work) -> str:
    if work.status == "unreadable":
        return "No score, as the file could not be read."
    if not work.has_scores:
        return "No score yet. Your instructor needs to look at this work."
    total = f"{points(work.total)} of {points(work.max_score)} points"
    if work.penalty:
        total += f", after a late penalty of {points(work.penalty)}"
    if work.to_mark:
        total += ", with some answers still to be marked"
    return total


def _sections(autograded: Json, work: Work) -> Iterator[_Section]:
    section = _Section()
    for cell in autograded["cells"]:
        slot, source = Slot(cell), source_of(cell)
        name = slot.name
        if name.endswith("-task"):
            yield section
            heading, _, task = source.partition("\n")
            section = _Section(heading.lstrip("# "), _rendered(task))
        elif source and (slot.grading.get("solution") or name.startswith(OWN_CELL_PREFIX)):
            if is_code(cell):
                section.code.append(source)
            else:
                section.texts.append(Markup(source))  # Escaped when the notebook was built.
        for output in cell["outputs"] if name.endswith(CHECK_SUFFIX) else ():
            section.verdict += Markup("".join(output.get("data", {}).get("text/html", "")))
        if name in work.waiting:
            section.points = "not marked yet"
        elif question := work.questions.get(name):
            section.points = f"{points(work.points_for(name))} of {points(question.points)}"
            if question.is_code and work.points_for(name) != work.scores.get(name):
                section.points += ", set by the instructor"
        if comment := work.comment_on(name):
            section.comments.append("\n".join(comment.splitlines()))
    yield section


@cache
def _rendered(markdown: str) -> Markup:
    return Markup(mistune.html(markdown))
