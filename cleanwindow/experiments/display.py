"""An experiment's scores as bars with their intervals, and its replies as they came."""

from collections.abc import Mapping, Sequence
from textwrap import indent
from typing import NamedTuple

from cleanwindow.experiments.scores import Score, Trial
from cleanwindow.views.markup import template
from cleanwindow.views.static import StaticView

_KEY = (
    "In brackets, and as a thin line: the 95% interval, where the score would probably be with "
    "many more replies. Tokens are the average for one request."
)


class Row(NamedTuple):
    label: str
    scores: Mapping[str, Score]
    tokens_in: int
    tokens_out: int
    unfinished: int

    @property
    def size(self) -> str:
        cut = f"; {self.unfinished} cut off" if self.unfinished else ""
        return f"{self.tokens_in:,} tokens in, {self.tokens_out:,} out{cut}"


class Sample(NamedTuple):
    label: str
    number: int
    out_of: int
    trial: Trial

    @property
    def heading(self) -> str:
        cut = ", cut off" if not self.trial.answer.finished else ""
        return f"{self.label} (reply {self.number} of {self.out_of}{cut})"


_SCORES = template("""
<b>{{ title }}</b>
{% if rows %}
<div class="clean-window-scores" style="display: grid; gap: 8px 16px; margin: 6px 0;
  align-items: end;
  grid-template-columns: 15em{{ ' minmax(0, 1fr)' * rows[0].scores | length }}">
  <div></div>
  {% for measure in rows[0].scores %}<div>{{ measure }}</div>{% endfor %}
  {% for row in rows %}
  <div><b>{{ row.label }}</b><div style="color: {{ faint }}">{{ row.size }}</div></div>
  {% for score in row.scores.values() %}
  {% set low, high = score.interval %}
  <div>{{ describe(score) }}
    <div style="position: relative; height: 16px; background-color: {{ track }}">
      <div style="height: 100%; width: {{ percent(score.hits / score.out_of) }};
        background-color: #4a9be0"></div>
      <div style="position: absolute; top: 7px; left: {{ percent(low) }};
        width: {{ percent(high - low) }}; border-top: 2px solid"></div>
    </div>
  </div>
  {% endfor %}
  {% endfor %}
</div>
{% endif %}
{% for note in notes %}<div>{{ note }}</div>{% endfor %}
<div style="color: {{ faint }}">{{ key }}</div>
""")

_REPLIES = template("""
{% for sample in samples %}
<div style="margin-bottom: 10px">
  <b>{{ sample.heading }}</b>
  <div><span style="color: {{ faint }}">Asked:</span> {{ sample.trial.answer.question }}</div>
  <div style="white-space: pre-wrap; font-family: monospace; margin: 3px 0; padding: 4px 8px;
    background-color: {{ track }}">{{ sample.trial.answer.text }}</div>
  <div><span style="color: {{ faint }}">The truth:</span> {{ sample.trial.truth }}</div>
</div>
{% endfor %}
<div>{{ note }}</div>
""")


def scores_view(title: str, rows: Sequence[Row], skipped: Sequence[str], model: str) -> StaticView:
    notes = [*(f"Skipped {label}: too long for this model's window." for label in skipped), model]
    lines = [title]
    for row in rows:
        lines.append(f"  {row.label} ({row.size})")
        lines += (f"    {measure}: {_describe(score)}" for measure, score in row.scores.items())
    html = _SCORES.render(
        title=title, rows=rows, notes=notes, key=_KEY, describe=_describe, percent="{:.1%}".format
    )
    return StaticView(html, "\n".join([*lines, *notes, "In brackets: the 95% interval."]))


def replies_view(samples: Sequence[Sample], model: str) -> StaticView:
    note = model if samples else f"There is no such reply. {model}"
    texts = [
        f"{sample.heading}\nAsked: {sample.trial.answer.question}\n"
        f"{indent(sample.trial.answer.text, '    ')}\nThe truth: {sample.trial.truth}"
        for sample in samples
    ]
    return StaticView(_REPLIES.render(samples=samples, note=note), "\n\n".join([*texts, note]))


def _describe(score: Score) -> str:
    low, high = score.interval
    return f"{score.hits} of {score.out_of} ({low * 100:.0f}–{high:.0%})"
