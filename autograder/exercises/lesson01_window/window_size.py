"""Tests that a window's size counts its cached tokens, and that a run's peak is the largest."""

import random
from collections.abc import Iterable
from functools import partial
from itertools import permutations
from typing import TypedDict

from anthropic.types import CacheCreation, Usage

from autograder.judging.attempts import Attempt, attempt, outcome_of
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow.ledger import prompt_tokens

_COUNTERS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Evidence(TypedDict):
    cached: list[Attempt]
    with_none: list[Attempt]
    with_zero: list[Attempt]
    """The same usages as `with_none`, with 0 for each None."""
    peaks: list[Attempt]
    sizes: list[list[Attempt]]
    """What window_size says of each request in each run."""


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


def _cached(seed: int) -> list[Usage]:
    usage = partial(_usage, random.Random(seed))
    return [usage(1, 4, 30), usage(1, 12, 0), usage(0, 0, 25), usage(9, 0, 0), usage(3, 400, 500)]


def _with_none(seed: int) -> list[Usage]:
    usage = partial(_usage, random.Random(seed))
    return [usage(2, None, 20), usage(2, 7, None), usage(5, None, None)]


def _with_zero(usage: Usage) -> Usage:
    return usage.model_copy(update={name: getattr(usage, name) or 0 for name in _COUNTERS})


def _runs(seed: int) -> list[list[Usage]]:
    usage = partial(_usage, random.Random(seed))
    return [
        [usage(9, 0, 0), usage(1, 20, 9), usage(2, 6, 29), usage(1, 0, 31), usage(4, 0, 0)],
        [usage(1, 3, 0), usage(1, 5, 3), usage(1, 9, 8)],
        [usage(40, None, None), usage(3, None, 2)],
        [usage(1, 9, 20), usage(1, 0, 27, output=8)],
        [usage(1, 2, 3)],
        [usage(2, 0, 5)] * 2,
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

    def sizes(usages: Iterable[Usage]) -> list[Attempt]:
        return [call("window_size", usage) for usage in usages]

    return Evidence(
        cached=sizes(_cached(seed)),
        with_none=sizes(_with_none(seed)),
        with_zero=sizes(map(_with_zero, _with_none(seed))),
        peaks=[call("peak_window_size", run) for run in _runs(seed)],
        sizes=[sizes(run) for run in _runs(seed)],
    )


exercise = Exercise(
    id="window-size",
    title="Measure the window",
    names=("window_size", "peak_window_size"),
    scenario=scenario,
    hints=(
        "A request reads 30,000 tokens from the cache and reports 12 input_tokens. How many "
        "tokens did the model see?",
        "Each token of a request is in exactly one of three counters. Each request already holds "
        "the whole history, so the sum of all requests is what you pay for, not the window's size.",
        "window_size: add input_tokens and the two cache counters. `counter or 0` turns None into "
        "0.\npeak_window_size: return the largest window_size in the list.",
    ),
)


def _size(usage: Usage) -> int:
    return prompt_tokens(usage.to_dict())


def _asked(usage: Usage) -> str:
    counters = (f"{name}={getattr(usage, name)}" for name in (*_COUNTERS, "output_tokens"))
    return f"With {', '.join(counters)}: window_size"


def _advice(usage: Usage, value: object) -> str:
    """Names the mistake, if the size of the error shows which one it was."""
    _, written, read = (getattr(usage, name) for name in _COUNTERS)
    mistakes = {
        -written - read: "Both cache counters are missing from your sum.",
        -written: "cache_creation_input_tokens is missing from your sum.",
        -read: "cache_read_input_tokens is missing from your sum.",
        -usage.input_tokens: "input_tokens is missing from your sum.",
        usage.output_tokens: "Leave out output_tokens: they are the reply, not the request.",
    }
    if usage.cache_creation:
        split = "usage.cache_creation only splits cache_creation_input_tokens into two parts."
        for part in (written, *(count for _, count in usage.cache_creation)):
            mistakes.setdefault(part, f"You counted some cache writes twice. {split}")
            mistakes.setdefault(-part, f"Some cache writes are missing. {split}")
    return next((f"\n{say}" for off, say in mistakes.items() if value == _size(usage) + off), "")


def _own_sizes(calls: list[Attempt]) -> list[int]:
    """What the learner's window_size gave, unless that is no measure at all."""
    sizes = [call["value"] for call in calls]
    return sizes if all(isinstance(size, int) and size > 0 for size in sizes) else []


@exercise.check("Cached tokens are in the window too", 2)
def counts_the_cache(seed: int, evidence: Evidence) -> str | None:
    for usage, call in zip(_cached(seed), evidence["cached"], strict=True):
        if call["value"] != _size(usage):
            advice = _advice(usage, call["value"])
            return f"{_asked(usage)} {outcome_of(call)}\nExpected {_size(usage)}.{advice}"
    return None


@exercise.check("A cache counter may be None", 1)
def survives_none(seed: int, evidence: Evidence) -> str | None:
    usages, sizes = _with_none(seed), _own_sizes(evidence["with_zero"])
    if len(set(sizes)) < 2 or sizes == [usage.input_tokens for usage in usages]:
        return "First make window_size return a number that includes the cached tokens."
    for usage, call, size in zip(usages, evidence["with_none"], sizes, strict=True):
        if call["value"] != size:
            return (
                f"{_asked(usage)} {outcome_of(call)}\n"
                f"With 0 in place of None it returns {size}. Expected the same for None."
            )
    return None


@exercise.check("The peak is the largest window", 2)
def finds_the_peak(seed: int, evidence: Evidence) -> str | None:
    # A fault in window_size has cost its own points, so its sizes count as right here.
    trips_on_none = survives_none.judge(seed, evidence)
    measures = len(set(_own_sizes(evidence["sizes"][0]))) > 1
    for run, call, own in zip(_runs(seed), evidence["peaks"], evidence["sizes"], strict=True):
        if trips_on_none and any(usage != _with_zero(usage) for usage in run):
            continue
        true_sizes = [_size(usage) for usage in run]
        sizes = [each["value"] for each in own]
        if not (measures and all(isinstance(size, int) for size in sizes)):
            sizes = true_sizes
        if call["value"] not in (max(sizes), max(true_sizes)):
            asked = f"With requests of the sizes {sizes}: peak_window_size {outcome_of(call)}"
            uncached = call["value"] == max(usage.input_tokens for usage in run)
            advice = " Your result is the largest input_tokens, without the cache counters."
            return f"{asked}\nExpected the largest, {max(sizes)}.{advice * uncached}"
    return None
