"""A line chart that follows the notebook's theme.

An untrusted notebook drops inline SVG but keeps images, and an image cannot see the theme. So the
lines are an image, and every word is HTML laid over it. Both shrink to fit a narrow page.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from markupsafe import Markup

from cleanwindow.views.markup import template

_WIDTH, _HEIGHT = 460, 190
_EDGE = 10
"""Room in the image for a mark at the end of an axis."""

_CHART = template("""
<div class="clean-window-chart" role="img" aria-label="{{ description }}"
  style="width: {{ width + 48 }}px; max-width: 98%">
<div>{{ y.title }}</div>
<div style="position: relative; margin: 0 0 16px 48px">
  <img alt="" src="data:image/svg+xml,{{ drawing }}" width="{{ width }}" height="{{ height }}"
    style="display: block; width: 100%; height: auto; margin: 0">
  {% set label = "position: absolute; white-space: nowrap" %}
  {% for value, text in y.ticks.items() %}
  <div style="{{ label }}; right: 100%; top: {{ top(value) }}%; margin-top: -9px">{{ text }}</div>
  {% endfor %}
  {% for value, text in x.ticks.items() %}
  <div style="{{ label }}; left: {{ left(value) }}%; top: 100%; width: 28px;
    margin: -2px 0 0 -14px; text-align: center">{{ text }}</div>
  {% endfor %}
  {% if ring %}
  {% set at = left(ring.x) %}
  <b style="{{ label }}; top: 0; padding: 0 6px;
    {{ 'left: %.1f' % at if at < 50 else 'right: %.1f' % (100 - at) }}%">{{ ring.label }}</b>
  {% endif %}
</div>
<div style="margin-left: 48px; text-align: center">{{ x.title }}</div>
<div style="display: flex; flex-wrap: wrap; gap: 0 16px; margin: 4px 0 4px 48px">
  {% for each in lines %}
  <span><span style="display: inline-block; width: 28px; vertical-align: middle;
    border-top: 3px {{ each.style }} {{ each.colour }}"></span> {{ each.name }}</span>
  {% endfor %}
</div>
</div>
""")
_DASHES = {"solid": "none", "dashed": "8 6", "dotted": "2 4"}


@dataclass(frozen=True)
class Line:
    """`values` are at x = 0, 1, 2 and so on. `dots` are the x that get a dot."""

    name: str
    values: Sequence[float]
    colour: str
    style: str = "solid"
    dots: Sequence[int] = ()


@dataclass(frozen=True)
class Axis:
    """It runs from 0 to `end`. `ticks` are labels by value."""

    title: str
    end: float
    ticks: dict[float, str]


@dataclass(frozen=True)
class Ring:
    """A point to look at."""

    x: float
    y: float
    label: str


def axis_to(end: float, title: str) -> Axis:
    """An axis with ticks at round numbers."""
    power = 10.0 ** math.floor(math.log10(end / 5))
    step = next(power * each for each in (1, 2, 5, 10) if end / (power * each) < 6)
    values = (step * count for count in range(int(end / step) + 1))
    return Axis(title, end, {value: f"{value:,g}" for value in values})


def line_chart(
    lines: Sequence[Line], x: Axis, y: Axis, description: str, ring: Ring | None = None
) -> Markup:
    """Later lines are drawn over earlier ones, so put a solid line first."""

    def across(value: float) -> float:
        return round(_EDGE + value / x.end * (_WIDTH - 2 * _EDGE), 1)

    def down(value: float) -> float:
        return round(_HEIGHT - _EDGE - value / y.end * (_HEIGHT - 2 * _EDGE), 1)

    grid = "".join(f"M{across(0)} {down(value)}H{across(x.end)}" for value in y.ticks)
    grid += "".join(f"M{across(value)} {down(0)}v5" for value in x.ticks)
    shapes = [f"<path d='{grid}' stroke='#8886' stroke-width='1'/>"]
    for line in lines:
        points = [(across(at), down(value)) for at, value in enumerate(line.values)]
        shapes.append(
            f"<polyline points='{' '.join(f'{left},{top}' for left, top in points)}' "
            f"stroke='{line.colour}' stroke-dasharray='{_DASHES[line.style]}'/>"
        )
        for left, top in (points[at] for at in line.dots):
            shapes.append(f"<circle cx='{left}' cy='{top}' r='3.5' fill='{line.colour}'/>")
    if ring:
        left, top = across(ring.x), down(ring.y)
        shapes.append(f"<path d='M{left} 0V{down(0)}' stroke='gray' stroke-width='1'/>")
        shapes.append(f"<circle cx='{left}' cy='{top}' r='8' stroke='gray'/>")
    drawing = (
        f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {_WIDTH} {_HEIGHT}' fill='none' "
        f"stroke-width='2.5'>{''.join(shapes)}</svg>"
    )
    return Markup(
        _CHART.render(
            lines=lines,
            x=x,
            y=y,
            ring=ring,
            description=description,
            drawing=quote(drawing, safe=" /=:,"),
            left=lambda value: round(100 * across(value) / _WIDTH, 1),
            top=lambda value: round(100 * down(value) / _HEIGHT, 1),
            width=_WIDTH,
            height=_HEIGHT,
        )
    )
