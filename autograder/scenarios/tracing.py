"""Reading a subagent's exchanges: how it ended, and what was added to its last words."""

from collections.abc import Sequence

from cleanwindow.ledger import Exchange, Ledger
from cleanwindow.messages import Json, of_type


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
