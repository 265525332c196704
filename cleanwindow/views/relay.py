"""A relay of windows, with the facts that survived each handoff."""

from collections.abc import Sequence
from dataclasses import dataclass

from anthropic import Anthropic, AsyncAnthropic

from cleanwindow.client import ledger_of
from cleanwindow.errors import BadArgument
from cleanwindow.messages import strings_in
from cleanwindow.messages.request import Request
from cleanwindow.views.bars import bars_html, bars_text, scale_of
from cleanwindow.views.controls import Slider
from cleanwindow.views.interactive import View
from cleanwindow.views.markup import template
from cleanwindow.views.window_view import windows_in
from cleanwindow.windows import Panel, Window

_LONGEST_OPENING = 3000
_MOST_COLUMNS = 6

_SURVIVORS = template("""
<div style="overflow-x: auto; margin: 10px 0">
<table style="border-collapse: collapse; white-space: nowrap">
  <tr><td></td>
    {% for leg in legs[-most:] %}
    <th style="text-align: left; padding: 2px 12px">{{ leg.window.name }}</th>
    {% endfor %}
  </tr>
  {% for fact, fates in table.items() %}
  <tr style="border-top: 1px solid {{ line }}">
    <th style="text-align: left; font-weight: normal; padding: 2px 12px 2px 0">{{ fact }}</th>
    {% for fate in fates[:legs | length][-most:] %}
    <td style="text-align: left; padding: 2px 12px;
      color: {{ {'✓': good, '✗': bad}.get(fate[:1], ink) }}">
      {{ fate }}</td>
    {% endfor %}
  </tr>
  {% endfor %}
</table>
</div>
<b>What {{ legs[-1].window.name }} was told at the start</b>
<div style="white-space: pre-wrap; max-height: 30em; overflow-y: auto; padding: 4px 8px;
  background: {{ track }}">{{ legs[-1].told | truncate(longest) }}</div>
""")


@dataclass(frozen=True)
class _Leg:
    window: Window
    told: str
    at_first: str
    at_last: str


def show_relay(
    client: Anthropic | AsyncAnthropic, facts: Sequence[str], *, limit: int | None = None
) -> View:
    """Draw a client's windows in the order they opened, and look for each fact's text in them."""
    legs = _legs(client)
    if not legs:
        raise BadArgument("This client has had no reply yet, so there is no window to draw.")
    table = {fact: _fates(fact, legs) for fact in facts}
    whole = [Panel("", [leg.window for leg in legs], limit)]

    def draw(reached: int) -> str:
        windows = [leg.window if n < reached else leg.window.until(0) for n, leg in enumerate(legs)]
        bars = bars_html([Panel("", windows, limit)], scale=scale_of(whole))
        rest = _SURVIVORS.render(
            legs=legs[:reached], table=table, longest=_LONGEST_OPENING, most=_MOST_COLUMNS
        )
        return str(bars) + rest

    rows = (f"  {fact}: {', '.join(fate or '-' for fate in table[fact])}" for fact in facts)
    text = "\n".join([bars_text(whole), *rows])
    return View(draw, text, reached=Slider("Window", len(legs), 1, len(legs)))


def _legs(client: Anthropic | AsyncAnthropic) -> list[_Leg]:
    answered = [exchange for exchange in ledger_of(client).exchanges if exchange["reply"]]
    legs = []
    for window in windows_in(client, [f"window {n + 1}" for n in range(len(answered))]):
        first = Request(answered[window.blocks[0].turn - 1]["request"])
        last = answered[window.blocks[-1].turn - 1]
        legs.append(_Leg(window, first.instructions, first.text, "\n".join(strings_in(last))))
    return legs


def _fates(fact: str, legs: Sequence[_Leg]) -> list[str]:
    fates: list[str] = []
    for leg in legs:
        was_known = any(fates)
        if was_known and fact in leg.at_first:
            fates.append("✓ handed on")
        elif fact in leg.at_last:
            fates.append("found again" if was_known else "found")
        else:
            fates.append("✗ gone" if was_known else "")
    return fates
