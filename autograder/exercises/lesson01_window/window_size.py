"""Tests that a window's size counts its cached tokens, and that a run's peak is the largest."""

import random
from functools import partial
from itertools import permutations
from typing import Literal, TypedDict

from anthropic.types import CacheCreation, Usage

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow.ledger import prompt_tokens

_Group = Literal["cached", "absent"]


class Evidence(TypedDict):
    sizes: dict[_Group, list[Attempt]]
    peaks: list[Attempt]


def _usage(
    rng: random.Random, fresh: int, written: int | None, read: int | None, output: int = 0
) -> Usage:
    """Each counter is given in thousands. Inputs get random last digits unless 0 or None."""
    written = written and written * 1000 + rng.randrange(100)
    split = None
    if written:
        hour = written // 3
        split = CacheCreation(
            ephemeral_5m_input_tokens=written - hour, ephemeral_1h_input_tokens=hour
        )
    return Usage(
        input_tokens=fresh and fresh * 1000 + rng.randrange(100),
        cache_creation_input_tokens=written,
        cache_read_input_tokens=read and read * 1000 + rng.randrange(100),
        cache_creation=split,
        output_tokens=output * 1000 + rng.randrange(200, 900),
    )


def _singles(seed: int) -> dict[_Group, list[Usage]]:
    usage = partial(_usage, random.Random(seed))
    return {
        "cached": [
            usage(1, 4, 30),
            usage(1, 12, 0),
            usage(0, 0, 25),
            usage(9, 0, 0),
            usage(3, 400, 500),
        ],
        "absent": [
            usage(2, None, 20),
            usage(2, 7, None),
            usage(5, None, None),
            usage(0, None, 8),
            usage(0, 6, None),
        ],
    }


def _runs(seed: int) -> list[list[Usage]]:
    usage = partial(_usage, random.Random(seed))
    return [
        [usage(9, 0, 0), usage(1, 20, 9), usage(2, 6, 29), usage(1, 0, 31), usage(4, 0, 0)],
        [usage(1, 3, 0), usage(1, 5, 3), usage(1, 9, 8)],
        [usage(40, None, None), usage(3, None, 2)],
        [usage(1, 9, 20), usage(1, 0, 27, output=8)],
        [usage(1, 2, 3)],
        [usage(2, 0, 5)] * 2,
        [],
        # The fullest in every position, and for the sake of each counter in turn.
        *map(
            list, permutations([usage(30, 0, 0), usage(1, 9, 15), usage(2, 0, 4), usage(9, 9, 0)])
        ),
        [usage(1, 1, 20), usage(1, 30, None), usage(20, 1, 1)],
        [usage(1, 20, 1), usage(1, None, 30), usage(20, 1, 1)],
        [usage(20, 0, 0), usage(0, 20, 0), usage(9, 9, 9), usage(0, 0, 20)],
        # A long run, shortened half-way.
        [usage(1, 2, read) for read in (*range(12), *range(11))],
    ]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def call(name: str, argument: object) -> Attempt:
        return attempt(lambda: namespace[name](argument))

    sizes = {
        group: [call("window_size", usage) for usage in usages]
        for group, usages in _singles(seed).items()
    }
    return {"sizes": sizes, "peaks": [call("peak_window_size", run) for run in _runs(seed)]}


exercise = Exercise(
    id="window-size",
    title="Measure the window",
    names=("window_size", "peak_window_size"),
    scenario=scenario,
    hints=(
        "A request reads 30,000 tokens from the cache and reports 12 input_tokens. How much text "
        "did the model have in front of it?",
        "Each token of a request is in exactly one of three counters, and two of them can be None. "
        "Each request holds the whole history already, so adding requests up gives the bill, not "
        "the window.",
        "window_size: add input_tokens and the two cache counters, reading None as 0.\n"
        "peak_window_size: take the largest window_size. max() has a `default` for an empty list.",
    ),
)


def _size(usage: Usage) -> int:
    return prompt_tokens(usage.to_dict())


def _lacks_a_counter(usage: Usage) -> bool:
    return None in (usage.cache_creation_input_tokens, usage.cache_read_input_tokens)


def _problem(asked: str, call: Attempt, expected: int, advice: str) -> str | None:
    if call["error"]:
        return f"{asked} raised {call['error']}\n{advice}"
    if call["value"] != expected or isinstance(call["value"], bool):
        return f"{asked} returned {shown(call['value'])}. Expected {expected}.\n{advice}"
    return None


def _first_wrong_size(seed: int, evidence: Evidence, group: _Group, advice: str) -> str | None:
    for usage, call in zip(_singles(seed)[group], evidence["sizes"][group], strict=True):
        counters = (f"{name}={value}" for name, value in usage.to_dict().items())
        if problem := _problem(f"window_size({', '.join(counters)})", call, _size(usage), advice):
            return problem
    return None


@exercise.check("Cached tokens are in the window too", 2)
def counts_the_cache(seed: int, evidence: Evidence) -> str | None:
    advice = (
        "Which counters describe the request, and which the reply? cache_creation only splits up "
        "tokens that cache_creation_input_tokens has counted."
    )
    return _first_wrong_size(seed, evidence, "cached", advice)


@exercise.check("A counter may be None", 1, [counts_the_cache])
def survives_none(seed: int, evidence: Evidence) -> str | None:
    return _first_wrong_size(seed, evidence, "absent", "Read each None as 0, one at a time.")


@exercise.check("The peak is the largest window", 2, [counts_the_cache])
def finds_the_peak(seed: int, evidence: Evidence) -> str | None:
    trips_on_none = survives_none.judge(seed, evidence)
    for run, call in zip(_runs(seed), evidence["peaks"], strict=True):
        if trips_on_none and any(map(_lacks_a_counter, run)):
            continue  # The fault is window_size's, and has cost its own point.
        sizes = [_size(usage) for usage in run]
        asked = f"peak_window_size, given requests of the sizes {sizes},"
        advice = "Look through the whole run for the largest request, without its output."
        if not run:
            advice = "An empty run has a peak of 0."
        if problem := _problem(asked, call, max(sizes, default=0), advice):
            return problem
    return None
