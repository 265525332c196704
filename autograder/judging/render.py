"""A verdict for people: HTML for notebooks and feedback pages, text for terminals."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from markupsafe import Markup

from autograder.judging.verdict import CheckResult, Verdict
from cleanwindow.views.bars import bars_html, bars_text
from cleanwindow.views.markup import template

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")

_VERDICT = template("""
<div style="border-left: 4px solid {{ good if verdict.passed else bad }}; padding: 4px 12px">
  <div style="font-size: 15px"><b>{{ headline }}</b></div>
  {% if verdict.message %}
  <div style="white-space: pre-wrap; margin-top: 4px">{{ printable(verdict.message) }}</div>
  {% endif %}
  {% for check in checks %}
  <div style="margin-top: 4px{% if not check.judged %}; color: {{ faint }}{% endif %}">
    <b style="display: inline-block; width: 1.1em;
      color: {{ good if check.passed else bad if check.judged else faint }}">{{ mark(check) }}</b>
    {{ label(check) }}
    {% if check.message %}
    <div style="white-space: pre-wrap; margin-left: 1.4em">{{ printable(check.message) }}</div>
    {% endif %}
  </div>
  {% endfor %}
  {% if verdict.scorecard %}
  <table style="margin: 8px 0; font-size: inherit; table-layout: auto">
    <tr>{% for cell in verdict.scorecard[0] %}<th>{{ cell }}</th>{% endfor %}</tr>
    {% for row in verdict.scorecard[1:] %}
    <tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
    {% endfor %}
  </table>
  {% endif %}
  {{ picture }}
</div>
""")


def verdict_html(verdict: Verdict) -> Markup:
    return Markup(
        _VERDICT.render(
            verdict=verdict,
            headline=_headline(verdict),
            checks=_worth_showing(verdict),
            picture=Markup(printable(bars_html(verdict.picture))) if verdict.picture else "",
            mark=_mark,
            label=_label,
            printable=printable,
        )
    )


def verdict_text(verdict: Verdict) -> str:
    parts = [_headline(verdict), _wrapped(verdict.message, "  ")]
    for check in _worth_showing(verdict):
        parts += [f"  {_mark(check)} {_label(check)}", _wrapped(check.message, "    ")]
    parts.append(textwrap.indent(_table(verdict.scorecard), "  "))
    if verdict.picture:
        parts.append(textwrap.indent(bars_text(verdict.picture), "  "))
    return printable("\n".join(filter(None, parts)))


def printable(text: str) -> str:
    """Text that cannot steer a terminal or fail to encode."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def points_text(earned: int, most: int) -> str:
    return f"{earned} of {most} {'point' if most == 1 else 'points'}"


def _headline(verdict: Verdict) -> str:
    if verdict.held:
        return f"– {verdict.exercise}: held, with no score (seed {verdict.seed})"
    score = f"{verdict.exercise}: {points_text(verdict.score, verdict.max_score)}"
    return f"✓ {score}" if verdict.passed else f"✗ {score} (seed {verdict.seed})"


def _worth_showing(verdict: Verdict) -> Sequence[CheckResult]:
    if verdict.message:
        return []
    checks = [check for check in verdict.checks if check.judged or check.max_points]
    # Neighbours that wait for the same check say so once.
    return checks[:1] + [
        replace(check, message="") if not check.judged and check.message == above.message else check
        for above, check in pairwise(checks)
    ]


def _mark(check: CheckResult) -> str:
    return "✓" if check.passed else "✗" if check.judged else "–"


def _label(check: CheckResult) -> str:
    if not check.max_points:
        return check.title
    return f"{check.title} ({points_text(check.points, check.max_points)})"


def _wrapped(text: str, indent: str) -> str:
    lines = (textwrap.fill(line, 96 - len(indent)) for line in text.splitlines())
    return textwrap.indent("\n".join(lines), indent)


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
