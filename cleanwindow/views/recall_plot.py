"""Published recall against the length of the context."""

from matplotlib.figure import Figure

from cleanwindow.views.charts import svg_of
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
_LINES = (("#2b8ad9", "o"), ("#009e73", "s"), ("#d98200", "^"), ("#cc79a7", "D"))

_PLOT = template("""
<div role="img" aria-label="{{ text }}">{{ svg }}</div>
<div style="color: {{ faint }}">{{ caption }}</div>
""")


def recall_plot() -> StaticView:
    rows = [("", LENGTHS), *SCORES.items()]
    table = [f"{model:<18}" + "".join(f"{each:>6}" for each in row) for model, row in rows]
    text = "\n".join([_CAPTION, *table])
    return StaticView(_PLOT.render(svg=svg_of(_figure()), text=text, caption=_CAPTION), text)


def _figure() -> Figure:
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for (model, scores), (colour, marker) in zip(SCORES.items(), _LINES, strict=True):
        axes.plot(scores, color=colour, marker=marker)
        axes.text(len(LENGTHS) - 0.85, scores[-1], f"{model}: {scores[-1]}%", va="center")
    axes.set_xticks(range(len(LENGTHS)), LENGTHS)
    axes.set(xlabel="Tokens in the window (each step doubles)", ylabel="Correct (%)", ylim=(0, 102))
    axes.set_xlim(-0.2, len(LENGTHS) - 0.9)
    axes.grid(axis="y", color="#808080", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
