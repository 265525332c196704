"""The brief builder: switch parts of a brief off, and the scripted subagent runs on the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from cleanwindow.client import connect, ledger_of
from cleanwindow.loop import run_loop
from cleanwindow.messages import text_of
from cleanwindow.request import Request, Result
from cleanwindow.scripts.explorer import matches_in
from cleanwindow.scripts.surveyor import surveyor
from cleanwindow.tools import Toolset
from cleanwindow.views.bars import bars_html
from cleanwindow.views.controls import switch
from cleanwindow.views.interactive import View
from cleanwindow.views.markup import template
from cleanwindow.windows import Panel, Window, windows_of

_REPORTED = "✓ reported"
_UNUSABLE = "~ seen, no path:line"
_MISSED = "✗ missed"
_UNWANTED = "! not part of the job"

_PAGE = template("""
<div style="display: grid; grid-template-columns: auto 1fr; gap: 2px 12px; margin: 6px 0">
  {% for name, text in parts.items() %}
  <b {% if not on[name] %}style="color: {{ faint }}"{% endif %}>{{ name }}</b>
  {% if on[name] %}<span>{{ text }}</span>
  {% else %}<s style="color: {{ faint }}">{{ text }}</s>{% endif %}
  {% endfor %}
</div>
<div style="font-size: 15px; border-top: 1px solid {{ line }}; padding-top: 6px">
  <b>{{ headline }}</b></div>
{{ bars }}
<div style="display: grid; grid-template-columns: 2fr 3fr 3fr; gap: 16px; margin-top: 10px">
  {% set column = "max-height: 26em; overflow: auto" %}
  <div style="{{ column }}"><b>What it did</b>
    {% for step in run.steps %}<div>{{ step.name }} {{ step.input.path }}</div>
    {% else %}<div>Nothing.</div>{% endfor %}
  </div>
  <div style="{{ column }}"><b>What it sent back</b>
    <div style="white-space: pre-wrap">{{ run.answer }}</div>
  </div>
  <div style="{{ column }}"><b>Against the right answer</b>
    {% for place, outcome in outcomes.items() %}
    <div>{{ place }} <b style="color: {{ good if outcome == reported else bad }}">
      {{ outcome }}</b></div>
    {% endfor %}
  </div>
</div>
""")


@dataclass(frozen=True)
class _Run:
    steps: Sequence[Result]
    answer: str
    window: Window

    def outcomes(self, wanted: Sequence[str]) -> dict[str, str]:
        searches = "\n".join(step.text for step in self.steps if step.name == "grep")
        seen = [f"{match.path}:{match.line}" for match in matches_in(searches)]
        outcomes = dict.fromkeys(wanted, _MISSED)
        lines = set(self.answer.splitlines())
        for place in seen:
            given = _REPORTED if place in lines else _UNUSABLE
            outcomes[place] = given if place in wanted else _UNWANTED
        return outcomes


def show_brief_builder(parts: Mapping[str, str], tools: Toolset, wanted: Sequence[str]) -> View:
    """`parts` are a brief's texts by name. `wanted` is the right answer, as path:line."""

    @cache
    def run_with(*names: str) -> _Run:
        client = connect(script=surveyor)
        brief = "\n".join(parts[name] for name in names) or "Begin."
        reply = run_loop(client, [{"role": "user", "content": brief}], tools)
        exchanges = ledger_of(client).exchanges
        answer = text_of(reply) or "(It ran out of turns.)"
        return _Run(Request(exchanges[-1]["request"]).results, answer, windows_of(exchanges)[0])

    def headline(run: _Run) -> str:
        outcomes = list(run.outcomes(wanted).values())
        return (
            f"{outcomes.count(_REPORTED)} of {len(wanted)} calls reported, "
            f"{outcomes.count(_UNWANTED)} unwanted, after {len(run.steps)} tool call(s)"
        )

    def draw(**on: bool) -> str:
        run, whole = run_with(*filter(on.get, parts)), run_with(*parts)
        windows = [
            Window("this brief", run.window.blocks),
            Window("all parts", whole.window.blocks),
        ]
        return _PAGE.render(
            parts=parts,
            on=on,
            run=run,
            headline=headline(run),
            outcomes=run.outcomes(wanted),
            reported=_REPORTED,
            bars=bars_html([Panel("The subagent's window", windows)]),
        )

    lines = [f"with every part: {headline(run_with(*parts))}"]
    for left_out in parts:
        rest = (name for name in parts if name != left_out)
        lines.append(f"without {left_out}: {headline(run_with(*rest))}")
    return View(draw, "\n".join(lines), **{name: switch(name) for name in parts})
