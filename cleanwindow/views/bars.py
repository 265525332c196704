"""Windows as bars on one scale, in HTML and as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from markupsafe import Markup

from cleanwindow.views.markup import template
from cleanwindow.windows import Block, Kind, Panel, Window

MOST_WINDOWS = 40
_TEXT_WIDTH = 48


@dataclass(frozen=True)
class Look:
    """A colour, with a pattern and a character that tell the kinds apart without it."""

    style: str
    character: str


def patterned(colour: str, tile: str, size: str) -> str:
    """In the longer form of CSS, which an untrusted notebook keeps."""
    return f"background-color: {colour}; background-image: {tile}; background-size: {size}"


def _striped(colour: str, angle: int) -> str:
    tile = f"linear-gradient({angle}deg, #0005 17%, #0000 0 50%, #0005 0 67%, #0000 0)"
    return patterned(colour, tile, "8px 8px")


LOOKS: dict[Kind, Look] = {
    "system": Look(patterned("#a5a5a5", "linear-gradient(#0005 2px, #0000 0)", "6px 6px"), "="),
    "task": Look("background-color: #1f78c8", "T"),
    "reply": Look(patterned("#8fd0f5", "radial-gradient(#0008 1px, #0000 1.5px)", "4px 4px"), ":"),
    "tool call": Look(_striped("#cc79a7", 135), "c"),
    "tool result": Look(_striped("#f0a81c", 45), "#"),
    "summary": Look(
        patterned("#009e73", "linear-gradient(#0000 42%, #fff8 0 58%, #0000 0)", "auto"), "S"
    ),
}

_PANELS = template("""
{% for panel in panels %}
<div class="clean-window-bars" style="display: grid; gap: 4px 10px;
  grid-template-columns: 9.5em minmax(0, 1fr) 9em; align-items: center; margin: 8px 0">
  {% if panel.title or panel.limit %}
  <div style="grid-column: 1 / -1"><b>{{ panel.title }}</b>
    {% if panel.limit %}
    <span style="color: {{ faint }}">dashed line: {{ limit_name }} at
      {{ panel.limit | commas }} tokens</span>
    {% endif %}
  </div>
  {% endif %}
  {% for window in panel.windows[:most] %}
  <div>{{ window.name }}</div>
  <div role="img" aria-label="{{ describe(window) }}"
    style="position: relative; height: 22px; background: {{ track }}">
    {% for left, block in placed(window) %}
    <div title="{{ block.kind }}, {{ block.tokens | commas }} tokens: {{ block.preview }}"
      style="position: absolute; height: 100%; left: {{ percent(left) }};
      width: {{ percent(block.tokens) }}; min-width: {{ 4 if block.kind == 'summary' else 1 }}px;
      {% if block.kind == 'summary' %}z-index: 1;{% endif %}
      {{ looks[block.kind].style }}"></div>
    {% endfor %}
    {% if panel.limit %}
    <div style="position: absolute; top: -2px; bottom: -2px; left: {{ percent(panel.limit) }};
      border-left: 2px dashed"></div>
    {% endif %}
  </div>
  <div style="text-align: right; font-variant-numeric: tabular-nums">
    {{ window.tokens | commas }}
    {%- if panel.limit and window.tokens > panel.limit %}
    <b style="color: {{ bad }}"> (over)</b>
    {% else %} tokens{% endif %}
  </div>
  {% endfor %}
  {% if panel.windows | length > most %}
  <div style="grid-column: 1 / -1">and {{ panel.windows | length - most }} more windows</div>
  {% endif %}
</div>
{% endfor %}
<div style="display: flex; flex-wrap: wrap; gap: 2px 14px; color: {{ faint }}">
  {% for kind in kinds %}
  <span><span style="display: inline-block; width: 18px; height: 12px; vertical-align: -1px;
    {{ looks[kind].style }}"></span> {{ kind }}</span>
  {% endfor %}
  {% if estimated %}<span>(token counts are estimates)</span>{% endif %}
</div>
""")


def scale_of(panels: Sequence[Panel]) -> int:
    """The tokens that the full width stands for."""
    sizes = [window.tokens for panel in panels for window in panel.windows]
    return max([1, *sizes, *(panel.limit or 0 for panel in panels)])


def bars_html(
    panels: Sequence[Panel], *, scale: int | None = None, limit_name: str = "the limit"
) -> Markup:
    full = scale or scale_of(panels)
    html = _PANELS.render(
        panels=panels,
        kinds=_kinds_in(panels),
        looks=LOOKS,
        most=MOST_WINDOWS,
        limit_name=limit_name,
        estimated=any(window.estimated for panel in panels for window in panel.windows),
        describe=_describe,
        placed=_placed,
        percent=lambda tokens: f"{tokens / full:.3%}",
    )
    return Markup(html)


def bars_text(panels: Sequence[Panel]) -> str:
    scale = scale_of(panels)
    width = max((len(window.name) for panel in panels for window in panel.windows), default=0)
    lines: list[str] = []
    for panel in panels:
        limit = f"(limit {panel.limit:,} tokens)" if panel.limit else ""
        lines += filter(None, [f"{panel.title} {limit}".strip()])
        for window in panel.windows[:MOST_WINDOWS]:
            bar = _text_bar(window, scale)
            lines.append(f"  {window.name:<{width}} |{bar:<{_TEXT_WIDTH}}| {window.tokens:>7,}")
        if len(panel.windows) > MOST_WINDOWS:
            lines.append(f"  and {len(panel.windows) - MOST_WINDOWS} more windows")
    key = "  ".join(f"{LOOKS[kind].character} {kind}" for kind in _kinds_in(panels))
    return "\n".join([*lines, f"  {key}"])


def _text_bar(window: Window, scale: int) -> str:
    bar, tokens = "", 0
    for kind, run in groupby(window.blocks, lambda block: block.kind):
        tokens += sum(block.tokens for block in run)
        cells = round(tokens / scale * _TEXT_WIDTH) - len(bar)
        bar += LOOKS[kind].character * max(cells, kind == "summary")
    return bar[:_TEXT_WIDTH]


def _placed(window: Window) -> list[tuple[int, Block]]:
    lefts = accumulate((block.tokens for block in window.blocks), initial=0)
    return list(zip(lefts, window.blocks, strict=False))


def _kinds_in(panels: Sequence[Panel]) -> list[Kind]:
    present = {block.kind for panel in panels for each in panel.windows for block in each.blocks}
    return [kind for kind in LOOKS if kind in present]


def _describe(window: Window) -> str:
    parts = (f"{window.tokens_of(kind):,} {kind}" for kind in LOOKS if window.tokens_of(kind))
    return f"{window.name}: {', '.join(parts) or 'empty'}"
