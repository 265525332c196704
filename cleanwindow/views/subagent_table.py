"""A Claude Code session's subagents: what each one read, and what it sent back."""

from cleanwindow.claude_code import Session, Subagent
from cleanwindow.views.markup import template
from cleanwindow.views.static import StaticView

_HEADER = ("subagent", "process", "conclusion", "ratio", "")

_TABLE = template("""
<div style="display: grid; grid-template-columns: repeat(5, auto); justify-content: start;
  gap: 2px 20px; margin: 8px 0; font-variant-numeric: tabular-nums">
  {% for row in rows %}
  {% set weight = "bold" if loop.first else "normal" %}
  {% for cell in row %}
  <div style="text-align: {{ 'left' if loop.first or loop.last else 'right' }};
    font-weight: {{ weight }}">{{ cell }}</div>
  {% endfor %}
  {% endfor %}
</div>
{% for note in notes %}<div>{{ note }}</div>{% endfor %}
""")


def show_subagents(session: Session) -> StaticView:
    """A row for every subagent, in tokens. The conclusion counts all the reports that it sent."""
    rows = [_HEADER, *map(_row, session.subagents)] if session.subagents else []
    notes = session.problems if rows else ["No subagent's transcript was read.", *session.problems]
    width = max((len(row[0]) for row in rows), default=0)
    lines = [
        f"{name:<{width}}{process:>11}{conclusion:>12}{ratio:>10}  {remark}".rstrip()
        for name, process, conclusion, ratio, remark in rows
    ]
    return StaticView(_TABLE.render(rows=rows, notes=notes), "\n".join([*lines, *notes]))


def _row(subagent: Subagent) -> tuple[str, str, str, str, str]:
    process, returned = subagent.process_tokens, subagent.returned_tokens
    ratio = "-"
    if process and returned:
        ratio = f"{process / returned:,.{0 if process >= 10 * returned else 1}f}:1"
    remarks = {
        f"{subagent.reports} reports": subagent.reports > 1,
        "ended without a report": not subagent.conclusion_tokens,
        "compacted, so it read more than this": subagent.compactions > 0,
    }
    remark = "; ".join(words for words, applies in remarks.items() if applies)
    return subagent.name, f"{process:,}", f"{returned:,}", ratio, remark
