"""Reading a subagent's exchanges: how it ended, and where a leaked marker came from."""

from collections import Counter
from collections.abc import Sequence

from cleanwindow.ledger import Exchange, Ledger
from cleanwindow.messages import Json, of_type
from cleanwindow.request import Request, Result
from cleanwindow.testing import markers_in


def replies_in(exchanges: Sequence[Exchange]) -> list[Json]:
    return Ledger(exchanges).replies


def final_texts(exchanges: Sequence[Exchange]) -> list[str] | None:
    """The text blocks of the first reply that called no tool, or None if there was none."""
    for reply in replies_in(exchanges):
        if reply["stop_reason"] != "tool_use":
            return [block["text"] for block in of_type("text", reply)]
    return None


def around(texts: Sequence[str], whole: str) -> str | None:
    """What `whole` holds besides `texts` in their order, or None if it lacks one of them.

    White space between two of the texts is a way of joining them, and is left out.
    """
    rest, position = [], 0
    for index, text in enumerate(texts):
        start = whole.find(text, position)
        if start < 0:
            return None
        gap = whole[position:start]
        rest.append(gap.strip() if index else gap)
        position = start + len(text)
    return "".join(rest) + whole[position:]


def origin_of(markers: Sequence[str], exchanges: Sequence[Exchange]) -> str:
    """Words for where in a subagent's run these markers come from, the largest share first."""
    origins: dict[str, str] = {}
    answered = [exchange for exchange in exchanges if exchange["reply"]]
    for reply in replies_in(answered):
        speech = "commentary" if reply["stop_reason"] == "tool_use" else "final text"
        kinds = {"thinking": "thinking", "text": speech, "tool_use": "tool calls"}
        for block in reversed(reply["content"]):  # A path is the call's, even if also mentioned.
            origins = dict.fromkeys(markers_in(block), kinds[block["type"]]) | origins
    results = Request(answered[-1]["request"]).results if answered else []
    example = _example(set(markers).difference(origins), results)
    shares = Counter(origins.get(marker, f"tool output{example}") for marker in markers)
    *most, last = [origin for origin, _ in shares.most_common()]
    return f"the subagent's {', '.join(most)}{' and ' if most else ''}{last}"


def _example(markers: set[str], results: Sequence[Result]) -> str:
    """Names the tool result that leaked most completely. A grep shares lines with the files."""

    def share(result: Result) -> float:
        own = markers_in(result.text)
        return len(markers.intersection(own)) / max(len(own), 1)

    result = max(results, key=share, default=None)
    if result is None or not share(result):
        return ""
    place = f" of {result.input['path']}" if "path" in result.input else ""
    return f" (such as its {result.name}{place})"
