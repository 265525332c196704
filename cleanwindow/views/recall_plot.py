"""Published recall against the length of the context."""

from cleanwindow.views.charts import Axis, Line, axis_to, line_chart
from cleanwindow.views.markup import template
from cleanwindow.views.static import StaticView

# From the results table of https://github.com/adobe-research/NoLiMa, in per cent.
LENGTHS = ("1K", "2K", "4K", "8K", "16K", "32K")
SCORES = {
    "GPT-4o": (98.1, 98.0, 95.7, 89.2, 81.6, 69.7),
    "Gemini 1.5 Pro": (86.4, 82.7, 75.4, 63.9, 55.5, 48.2),
    "Llama 3.3 70B": (94.2, 87.4, 81.5, 72.1, 59.5, 42.7),
    "Claude 3.5 Sonnet": (85.4, 84.0, 77.6, 61.7, 45.7, 29.8),
}
_CAPTION = "NoLiMa (Modarressi et al., 2025): questions answered correctly, by length of context."
_LINES = (("#2b8ad9", "solid"), ("#009e73", "dashed"), ("#d98200", "dotted"), ("#cc79a7", "solid"))

_PLOT = template("""
{{ chart }}
<div style="color: {{ faint }}">{{ caption }}</div>
""")


def recall_plot() -> StaticView:
    rows = [("", LENGTHS), *SCORES.items()]
    table = [f"{model:<18}" + "".join(f"{each:>6}" for each in row) for model, row in rows]
    text = "\n".join([_CAPTION, *table])
    lines = [
        Line(f"{model}: {scores[-1]}% at {LENGTHS[-1]}", scores, *look, dots=range(len(scores)))
        for (model, scores), look in zip(SCORES.items(), _LINES, strict=True)
    ]
    x = Axis("Tokens in the window (each step doubles)", len(LENGTHS) - 1, dict(enumerate(LENGTHS)))
    chart = line_chart(lines, x, axis_to(100, "Correct (%)"), text)
    return StaticView(_PLOT.render(chart=chart, caption=_CAPTION), text)
