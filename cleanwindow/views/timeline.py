"""A timeline of subagents that share a pool, with a slider over the size of the pool."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from anthropic import Anthropic, AsyncAnthropic

from cleanwindow.client import ledger_of
from cleanwindow.ledger import Exchange, Ledger
from cleanwindow.views.bars import LOOKS, patterned
from cleanwindow.views.controls import Slider
from cleanwindow.views.interactive import View
from cleanwindow.views.markup import template

_MOST_STEPS_TO_SCALE = 60

_STEPS = {
    "a request that calls tools": (LOOKS["tool call"].style, "c"),
    "the report": (LOOKS["summary"].style, "S"),
    "an error": (patterned("#c62828", "linear-gradient(90deg, #0000 3px, #fff8 0)", "5px"), "x"),
}

_TIMELINE = template("""
<div style="margin: 6px 0"><b>{{ headline }}</b></div>
<div class="clean-window-bars"
  style="display: grid; grid-template-columns: 9.5em minmax(0, 1fr) 9em; gap: 4px 10px;
  align-items: center; max-height: 420px; overflow-y: auto">
  {% for lane in lanes %}
  <div>{{ lane.name }}</div>
  <div role="img" aria-label="{{ lane.name }}: steps {{ lane.start + 1 }} to {{ lane.end }}"
    style="position: relative; height: 22px; background: {{ track }}">
    <div style="position: absolute; top: 50%; width: {{ percent(lane.start) }};
      border-top: 2px dotted gray"></div>
    {% for step in lane.steps %}
    <div title="{{ step }}" style="position: absolute; height: 100%; min-width: 1px;
      left: {{ percent(lane.start + loop.index0) }}; width: calc({{ percent(1) }} - 1px);
      {{ looks[step][0] }}"></div>
    {% endfor %}
    <div style="position: absolute; top: -2px; bottom: -2px; left: calc({{ percent(end) }} - 2px);
      border-left: 2px dashed"></div>
  </div>
  <div style="text-align: right; font-variant-numeric: tabular-nums">
    {{ lane.tokens | commas }} tokens</div>
  {% endfor %}
</div>
<div style="display: flex; flex-wrap: wrap; gap: 2px 14px; margin-top: 8px; color: {{ faint }}">
  {% for step, look in looks.items() if step in present %}
  <span><span style="display: inline-block; width: 18px; height: 12px; vertical-align: -1px;
    {{ look[0] }}"></span> {{ step }}</span>
  {% endfor %}
  <span>dotted: waiting for a place</span><span>dashed: the main agent can go on</span>
</div>
""")


@dataclass(frozen=True)
class Lane:
    name: str
    start: int
    steps: Sequence[str]
    tokens: int

    @property
    def end(self) -> int:
        return self.start + len(self.steps)


def schedule(ledgers: Mapping[str, Ledger], at_once: int) -> list[Lane]:
    """Each subagent, in order, takes the first place to fall free. A request takes one step."""
    free_at, lanes = [0] * at_once, []
    for name, ledger in ledgers.items():
        steps = [_step(exchange) for exchange in ledger.exchanges]
        lanes.append(Lane(name, free_at[0], steps, ledger.input_tokens + ledger.output_tokens))
        heapq.heapreplace(free_at, lanes[-1].end)
    return lanes


def show_timeline(children: Mapping[str, Anthropic | AsyncAnthropic], at_once: int = 2) -> View:
    """Replay subagents, each run on a client of its own, as a pool would have scheduled them."""
    ledgers = {name: ledger_of(client) for name, client in children.items()}
    one_by_one = sum(len(ledger.exchanges) for ledger in ledgers.values()) or 1

    def draw(at_once: int) -> str:
        lanes = schedule(ledgers, at_once)
        # One scale for every size of pool, unless that would make a step too thin to see.
        width = max(_end_of(lanes), min(one_by_one, _MOST_STEPS_TO_SCALE))
        return _TIMELINE.render(
            headline=_headline(lanes, at_once),
            lanes=lanes,
            end=_end_of(lanes),
            looks=_STEPS,
            present={step for lane in lanes for step in lane.steps},
            percent=lambda steps: f"{steps / width:.3%}",
        )

    control = Slider("At once", at_once, 1, max(len(ledgers), 1))
    return View(draw, _text(schedule(ledgers, control.value), control.value), at_once=control)


def _step(exchange: Exchange) -> str:
    if not exchange["reply"]:
        return "an error"
    calls_tools = exchange["reply"]["stop_reason"] == "tool_use"
    return "a request that calls tools" if calls_tools else "the report"


def _end_of(lanes: Sequence[Lane]) -> int:
    return max((lane.end for lane in lanes), default=0)


def _headline(lanes: Sequence[Lane], at_once: int) -> str:
    tokens = sum(lane.tokens for lane in lanes)
    return f"{at_once} at once: finished after {_end_of(lanes)} steps, for {tokens:,} tokens"


def _text(lanes: Sequence[Lane], at_once: int) -> str:
    width = max((len(lane.name) for lane in lanes), default=0)
    rows = (
        f"  {lane.name:<{width}} |{'.' * lane.start}{''.join(_STEPS[s][1] for s in lane.steps)}"
        for lane in lanes
    )
    key = "  ".join(f"{character} {step}" for step, (_, character) in _STEPS.items())
    return "\n".join([_headline(lanes, at_once), *rows, f"  . waiting  {key}"])
