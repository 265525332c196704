"""Plant random words in a text, then look for them where they must not be."""

import json
import random
import re
from typing import Any

from cleanwindow.messages import plain

# No word contains "qz". With 11 digits, thousands of markers are all distinct but for a chance
# of one in a million.
MARKER = re.compile(r"qz[0-9a-f]{11}")
_WORDS_BETWEEN = 3


class Markers:
    """A source of markers. The same seed gives the same markers in the same order."""

    def __init__(self, seed: int | str) -> None:
        self._random = random.Random(f"markers {seed}")

    def new(self) -> str:
        return f"qz{self._random.getrandbits(44):011x}"

    def plant(self, text: str) -> str:
        """`text` with markers at both ends and every few words, so that any excerpt holds one."""
        words = text.split(" ")
        starts = range(0, len(words), _WORDS_BETWEEN)
        runs = (" ".join(words[start : start + _WORDS_BETWEEN]) for start in starts)
        return " ".join([self.new(), *(f"{run} {self.new()}" for run in runs)])


def markers_in(value: Any) -> list[str]:
    """The markers anywhere in a string, a message or a request, in order of first appearance."""
    return list(dict.fromkeys(MARKER.findall(json.dumps(value, default=plain).lower())))


def leaked(source: Any, into: Any, *, allowed: Any = None) -> list[str]:
    """The markers of `source` that turn up in `into`, leaving out those in `allowed`."""
    forbidden = set(markers_in(source)).difference(markers_in(allowed))
    return [marker for marker in markers_in(into) if marker in forbidden]
