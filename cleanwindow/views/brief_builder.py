"""The brief builder: switch parts of a brief off, and see what the subagent can still know."""

import re
from collections.abc import Mapping, Sequence

from cleanwindow.errors import BadArgument
from cleanwindow.messages.tokens import estimate_tokens
from cleanwindow.tools import Toolset
from cleanwindow.views.controls import switch
from cleanwindow.views.interactive import View
from cleanwindow.views.markup import template

_GUESSES = {
    "Objective": "what you want, and why",
    "Context": "what you already know",
    "Scope": "where its job ends",
    "Sources": "where to look first",
    "Done": "when to stop",
    "Format": "what to send back",
}

_PAGE = template("""
<div style="display: grid; grid-template-columns: auto 1fr; gap: 2px 12px; margin: 6px 0">
  {% for name, text in parts.items() %}
  <b>{{ name }}</b>
  {% if on[name] %}<span>{{ text }}</span>
  {% else %}<span><s style="color: {{ faint }}">{{ text }}</s>
    {% if name in guesses %}<b style="color: {{ bad }}">It must guess {{ guesses[name] }}.</b>
    {% endif %}</span>
  {% endif %}
  {% endfor %}
</div>
<div style="font-size: 15px; border-top: 1px solid {{ line }}; padding-top: 6px">
  <b>{{ headline }}</b></div>
<div style="display: grid; grid-template-columns: auto auto 1fr; gap: 2px 16px; margin: 6px 0">
  <b>Call</b><b>Name used there</b><b>Where the subagent can learn that name</b>
  {% for place, source in sources.items() %}
  <span>{{ place }}</span><span>{{ names[place] }}</span>
  {% if source %}<span style="color: {{ good }}">✓ in {{ source }}</span>
  {% else %}<b style="color: {{ bad }}">✗ only by luck</b>{% endif %}
  {% endfor %}
</div>
<div style="color: {{ faint }}">No model runs here. This shows which facts are in the brief, or in
  a file that it names. It does not show how well a model would use them.</div>
""")


def show_brief_builder(parts: Mapping[str, str], tools: Toolset, wanted: Sequence[str]) -> View:
    """`parts` are a brief's texts by name. `wanted` lists the calls to find, as path:line."""
    names = {place: _name_called_at(place, tools) for place in wanted}
    paths = tools.run("list_files", {}).splitlines()

    def brief_of(on: Mapping[str, bool]) -> str:
        return "\n".join(text for name, text in parts.items() if on[name])

    def sources_in(brief: str) -> dict[str, str | None]:
        files = {path: tools.run("read_file", {"path": path}) for path in paths if path in brief}
        texts = {"the brief": brief, **files}
        return {
            place: next((source for source, text in texts.items() if name in text), None)
            for place, name in names.items()
        }

    def headline(brief: str) -> str:
        known = sum(source is not None for source in sources_in(brief).values())
        return (
            f"{estimate_tokens(brief):,} tokens. "
            f"The subagent knows the name to search for in {known} of {len(names)} calls."
        )

    def draw(**on: bool) -> str:
        brief = brief_of(on)
        return _PAGE.render(
            parts=parts,
            on=on,
            guesses=_GUESSES,
            headline=headline(brief),
            names=names,
            sources=sources_in(brief),
        )

    whole = dict.fromkeys(parts, True)
    lines = [f"with every part: {headline(brief_of(whole))}"]
    lines += (f"without {name}: {headline(brief_of(whole | {name: False}))}" for name in parts)
    return View(draw, "\n".join(lines), **{name: switch(name) for name in parts})


def _name_called_at(place: str, tools: Toolset) -> str:
    path, _, line = place.rpartition(":")
    text = tools.run("read_file", {"path": path, "start": int(line), "lines": 1})
    if not (call := re.search(r"(\w+)\(", text)):
        raise BadArgument(f"There is no call at {place}.")
    return call[1]
