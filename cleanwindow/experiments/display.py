"""An experiment's scores as bars with their intervals, and its replies as they came."""

from collections.abc import Mapping, Sequence
from statistics import mean
from textwrap import indent

from cleanwindow.experiments.scores import Score, Trial, scores_of
from cleanwindow.views.markup import template
from cleanwindow.views.static import StaticView

_KEY = (
    "In brackets, and as a thin line: the 95% interval, where the score would probably be with "
    "many more replies. Tokens are the average for one request."
)


_SCORES = template("""
<b>{{ title }}</b>
{% if rows %}
{% set measures = rows[0][2] %}
<div class="clean-window-scores" style="display: grid; gap: 8px 16px; margin: 6px 0;
  align-items: end;
  grid-template-columns: 15em{{ ' minmax(0, 1fr)' * measures | length }}">
  <div></div>
  {% for measure in measures %}<div>{{ measure }}</div>{% endfor %}
  {% for label, size, scores in rows %}
  <div><b>{{ label }}</b><div style="color: {{ faint }}">{{ size }}</div></div>
  {% for score in scores.values() %}
  {% set low, high = score.interval %}
  <div>{{ describe(score) }}
    <div style="position: relative; height: 16px; background-color: {{ track }}">
      <div style="height: 100%; width: {{ percent(score.hits / (score.out_of or 1)) }};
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
{% for heading, trial in samples %}
<div style="margin-bottom: 10px">
  <b>{{ heading }}</b>
  <div><span style="color: {{ faint }}">Asked:</span> {{ trial.answer.question }}</div>
  <div style="white-space: pre-wrap; font-family: monospace; margin: 3px 0; padding: 4px 8px;
    background-color: {{ track }}">{{ trial.answer.text }}</div>
  <div><span style="color: {{ faint }}">The truth:</span> {{ trial.truth }}</div>
</div>
{% endfor %}
<div>{{ note }}</div>
""")


def scores_view(title: str, trials: Mapping[str, Sequence[Trial]], notes: list[str]) -> StaticView:
    rows = [(label, _size(each), scores_of(each)) for label, each in trials.items()]
    lines = [title]
    for label, size, scores in rows:
        lines.append(f"  {label} ({size})")
        lines += (f"    {measure}: {_describe(score)}" for measure, score in scores.items())
    html = _SCORES.render(
        title=title, rows=rows, notes=notes, key=_KEY, describe=_describe, percent="{:.1%}".format
    )
    return StaticView(html, "\n".join([*lines, *notes, "In brackets: the 95% interval."]))


def replies_view(samples: Sequence[tuple[str, Trial]], model: str) -> StaticView:
    """Each sample has a heading."""
    note = model if samples else f"There is no such reply. {model}"
    texts = [
        f"{heading}\nAsked: {trial.answer.question}\n"
        f"{indent(trial.answer.text, '    ')}\nThe truth: {trial.truth}"
        for heading, trial in samples
    ]
    return StaticView(_REPLIES.render(samples=samples, note=note), "\n\n".join([*texts, note]))


def _size(trials: Sequence[Trial]) -> str:
    tokens_in = round(mean(trial.answer.tokens_in for trial in trials))
    tokens_out = round(mean(trial.answer.tokens_out for trial in trials))
    cut = sum(not trial.answer.finished for trial in trials)
    return f"{tokens_in:,} tokens in, {tokens_out:,} out{f'; {cut} cut off' if cut else ''}"


def _describe(score: Score) -> str:
    low, high = score.interval
    return f"{score.hits} of {score.out_of} ({low * 100:.0f}–{high:.0%})"
