"""A harder test of recall than lesson 1's, for large models and long windows.

The window holds a made-up directory. Each question takes two steps, from a service to its team
and from the team to its pager, and every other line of the directory looks just like those two.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from anthropic import Anthropic

from cleanwindow.client import is_live
from cleanwindow.experiments.asking import ROOM_TO_THINK, DoesNotFit, send
from cleanwindow.ledger import prompt_tokens
from cleanwindow.live.errors import LiveError
from cleanwindow.messages import text_of
from cleanwindow.messages.tokens import estimate_tokens

QUESTIONS = 8
LONGEST = 1_000_000

_OWNER = "The service {} is run by team {}."
_PAGER = "Team {} answers pager {}."
_SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
_TOKENS_A_SERVICE = estimate_tokens([_OWNER.format("x" * 8, "x" * 8), _PAGER.format("x" * 8, 1e5)])


@dataclass(frozen=True)
class Recall:
    tokens: int
    """The mean size of the prompts, as the server counted them."""
    right: int
    asked: int
    unfinished: int
    """Replies that were cut off or refused. Their questions are not in `asked`."""


def measure_recall(
    client: Anthropic,
    lengths: Sequence[int] = (1_000, 4_000, 16_000, 32_000),
    trials: int = 2,
    *,
    seed: int = 0,
) -> list[Recall]:
    """One result for each length that fits, in estimated tokens. Each trial is one request."""
    if not is_live(client):
        raise LiveError("Recall can be measured only on a client from connect(live=True).")
    shortest = QUESTIONS * _TOKENS_A_SERVICE
    if trials < 1 or not all(shortest <= length <= LONGEST for length in lengths):
        raise ValueError(f"Give at least one trial, and lengths from {shortest} to {LONGEST:,}.")
    results = {}
    # Longest first: if the cap is too small, that shows before anything is spent on the rest.
    for length in sorted(set(lengths), reverse=True):
        try:
            results[length] = _measure(client, length, trials, random.Random(f"{seed} {length}"))
        except DoesNotFit:
            print(f"Skipped {length:,} tokens: too long for this model's window.")
    return [results[length] for length in lengths if length in results]


def _measure(client: Anthropic, length: int, trials: int, rng: random.Random) -> Recall:
    tokens = right = finished = 0
    for _ in range(trials):
        prompt, pagers = _quiz(length, rng)
        reply = send(client, prompt, ROOM_TO_THINK)
        tokens += prompt_tokens(reply.usage.to_dict())
        if reply.stop_reason == "end_turn":
            finished += 1
            right += sum(_pager_given(name, text_of(reply)) == pagers[name] for name in pagers)
    return Recall(tokens // trials, right, finished * QUESTIONS, trials - finished)


def _quiz(length: int, rng: random.Random) -> tuple[str, dict[str, int]]:
    """A prompt, and the pager of each service that it asks about."""
    count = length // _TOKENS_A_SERVICE
    names = list(map(_name, rng.sample(range(len(_SYLLABLES) ** 4), 2 * count)))
    services, teams = names[:count], names[count:]
    pagers = rng.sample(range(100_000, 1_000_000), count)
    lines = [*map(_OWNER.format, services, teams), *map(_PAGER.format, teams, pagers)]
    rng.shuffle(lines)
    question = (
        f"Which pager reaches the team that runs each of these: {', '.join(services[:QUESTIONS])}? "
        "Answer with one line for each, in the form service: pager."
    )
    return "\n".join([*lines, "", question]), dict(zip(services[:QUESTIONS], pagers, strict=False))


def _name(number: int) -> str:
    base = len(_SYLLABLES)
    return "".join(_SYLLABLES[number // base**place % base] for place in range(4))


def _pager_given(service: str, answer: str) -> int | None:
    found = re.findall(rf"{service}.*?\b(\d{{6}})\b", answer, re.IGNORECASE)
    return int(found[-1]) if found else None
