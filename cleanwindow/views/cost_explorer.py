"""The cost explorer: a search's bill inline and isolated, as the later turns add up."""

from collections.abc import Sequence

from markupsafe import Markup

from cleanwindow.forecast import Bill, Job, Step, forecast
from cleanwindow.models import CHEAP_MODEL, MODEL, PRICES_AS_OF, STRONG_MODEL
from cleanwindow.views.charts import Line, Ring, axis_to, line_chart
from cleanwindow.views.controls import Slider, choice, switch
from cleanwindow.views.interactive import View
from cleanwindow.views.markup import template

MOST_TURNS = 60

_FIXED = {"subagent_prompt": 1_000, "dispatch_tool": 100, "question": 50}
_CALL, _REPLY = 50, 200

_PICTURE = template("""
<div style="margin: 8px 0"><b>{{ verdict }}</b></div>
<div style="display: flex; flex-wrap: wrap; gap: 8px 24px; align-items: center">
  {{ chart }}
  <div style="display: grid; grid-template-columns: auto auto auto; gap: 2px 14px;
    text-align: right">
    <b>at later turn {{ now }}</b><b>input tokens</b><b>dollars</b>
    {% for name, bill in bills.items() %}
    <b>{{ name }}</b><span>{{ bill.input_tokens | commas }}</span>
    <span>{{ "%.4f" % bill.dollars }}</span>
    {% endfor %}
    <b>isolated ÷ inline</b>
    <span>{{ "%.2f" % (bills.isolated.input_tokens / bills.inline.input_tokens) }}×</span>
    <span>{{ "%.2f" % (bills.isolated.dollars / bills.inline.dollars) }}×</span>
  </div>
</div>
<div style="color: {{ faint }}">
  Sizes are in tokens. These do not change: the subagent's prompt
  {{ job.subagent_prompt | commas }},
  the dispatch tool {{ job.dispatch_tool }}, a tool call {{ job.steps[0].written }},
  a later question {{ job.question }}, a reply {{ job.reply }}. Prices as of {{ as_of }}.
</div>
""")


def cost_explorer() -> View:
    """Sliders for the size of a search, and a chart of its bill, inline and isolated."""

    def draw(
        window: int,
        later_turns: int,
        steps: int,
        result: int,
        brief: int,
        summary: int,
        model: str,
        subagent_model: str,
        caching: bool,
    ) -> str:
        search = [Step(_CALL, result)] * steps
        job = Job(window, search, brief, summary, answer=_REPLY, reply=_REPLY, **_FIXED)
        inline, isolated = (
            forecast(job, MOST_TURNS, model=model, subagent_model=each, caching=caching)
            for each in (None, subagent_model)
        )
        verdict, crossing = _verdict(inline, isolated)
        drawn = max(10, later_turns, crossing) + 6
        return _PICTURE.render(
            verdict=verdict,
            chart=_chart(inline[:drawn], isolated[:drawn], later_turns, crossing, verdict),
            bills={"inline": inline[later_turns], "isolated": isolated[later_turns]},
            now=later_turns,
            job=job,
            as_of=PRICES_AS_OF,
        )

    models = [CHEAP_MODEL, MODEL, STRONG_MODEL]
    return View(
        draw,
        "The cost explorer: sliders and a chart over cleanwindow.forecast. Open it in JupyterLab.",
        window=Slider("Main window", 4_000, 1_000, 200_000, 1_000),
        later_turns=Slider("Later turns", 10, 0, MOST_TURNS),
        steps=Slider("Search steps", 2, 1, 50),
        result=Slider("Result of a step", 2_000, 100, 10_000, 100),
        brief=Slider("Brief", 500, 100, 5_000, 100),
        summary=Slider("Summary", 1_000, 100, 5_000, 100),
        model=choice("Main", models, MODEL),
        subagent_model=choice("Subagent", models, MODEL),
        caching=switch("Prompt caching", on=False),
    )


def _verdict(inline: Sequence[Bill], isolated: Sequence[Bill]) -> tuple[str, int]:
    """Which way is cheaper, and the turn at which that last changes."""
    cheaper = [there.dollars < here.dollars for here, there in zip(inline, isolated, strict=True)]
    if all(cheaper):
        return "Isolating is cheaper from the start.", 0
    if not any(cheaper):
        return f"Isolating is not cheaper, even after {MOST_TURNS} later turns.", 0
    crossing = len(cheaper) - cheaper[::-1].index(not cheaper[-1])
    outcome = "cheaper" if cheaper[-1] else "cheaper at first, but more expensive"
    return f"Isolating is {outcome} from later turn {crossing}.", crossing


def _chart(
    inline: Sequence[Bill], isolated: Sequence[Bill], now: int, crossing: int, verdict: str
) -> Markup:
    here, there = ([bill.dollars for bill in bills] for bills in (inline, isolated))
    # The lines may lie too close together for the eye to find where they cross.
    ring = Ring(crossing, there[crossing], f"crossed by turn {crossing}") if crossing else None
    return line_chart(
        [
            Line("isolated", there, "#009e73", dots=[now]),
            Line("inline", here, "#d98c00", "dashed", dots=[now]),
        ],
        axis_to(len(here) - 1, "Later turns"),
        axis_to(1.15 * max(here[-1], there[-1]), "The whole bill, in dollars"),
        f"Dollars against later turns. {verdict}",
        ring,
    )
