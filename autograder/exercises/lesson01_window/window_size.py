"""Tests that a window's size counts its cached tokens, and that a run's peak is the largest."""

import random

from anthropic.types import CacheCreation, Usage

from autograder.judging import Exercise, Row

exercise = Exercise(
    id="window-size",
    title="Measure the window",
    names=("window_size", "peak_window_size"),
    hints=(
        "A request reads 30,000 tokens from the cache and reports 12 input_tokens. How many "
        "tokens did the model see?",
        "Each token of a request is in exactly one of three counters. Each request already holds "
        "the whole history, so the sum of all requests is what you pay for, not the window's size.",
        "window_size: add input_tokens and the two cache counters. `counter or 0` turns None into "
        "0.\npeak_window_size: return the largest window_size in the list.",
    ),
)
SPLIT = CacheCreation(ephemeral_5m_input_tokens=3_000, ephemeral_1h_input_tokens=1_000)


def usage(fresh: int, written: int | None = 0, read: int | None = 0, output: int = 200) -> Usage:
    return Usage(
        input_tokens=fresh,
        cache_creation_input_tokens=written,
        cache_read_input_tokens=read,
        cache_creation=SPLIT if written else None,
        output_tokens=output,
    )


@exercise.examples("Cached tokens are in the window too", 2, call="window_size")
def counts_the_cache(seed: int) -> list[Row]:
    fresh = random.Random(seed).randrange(10, 100)
    size = fresh + 4_000 + 30_000
    split = "usage.cache_creation only splits cache_creation_input_tokens into two parts."
    mistakes = {
        fresh: "Both cache counters are missing from your sum.",
        size - 4_000: "cache_creation_input_tokens is missing from your sum.",
        size - 30_000: "cache_read_input_tokens is missing from your sum.",
        size - fresh: "input_tokens is missing from your sum.",
        size + 200: "Leave out output_tokens: they are the reply, not the request.",
        **{size + n: f"You counted cache writes twice. {split}" for n in (1_000, 3_000, 4_000)},
        **{size - n: f"Some cache writes are missing. {split}" for n in (1_000, 3_000)},
    }
    return [
        Row(usage(fresh, 4_000, 30_000), expected=size, mistakes=mistakes),
        Row(usage(0, 0, 900_000), expected=900_000),
        Row(usage(9_000, 0, 0), expected=9_000),
    ]


@exercise.examples(
    "A cache counter may be None", 1, call="window_size", requires=[counts_the_cache]
)
def survives_none(seed: int) -> list[Row]:
    return [
        Row(usage(20, None, 30_000), expected=30_020),
        Row(usage(20, 4_000, None), expected=4_020),
        Row(usage(500, None, None), expected=500),
    ]


@exercise.examples("The peak is the largest window", 1, call="peak_window_size")
def finds_the_peak(seed: int) -> list[Row]:
    def row(*sizes: int) -> Row:
        mistakes = {
            sum(sizes): "That is the sum of all requests. Each one already holds the history.",
            sizes[-1]: "That is the last request. An agent can shorten its history.",
        }
        usages = [usage(size, output=10_000 - size) for size in sizes]
        return Row(usages, expected=max(sizes), mistakes=mistakes, given=f"the sizes {sizes}")

    twice_shortened = *range(100, 900, 100), *range(500, 9_000, 1_000), *range(100, 800, 100)
    return [row(900, 4_000, 300), row(8_000, 500, 700), row(200, 600), row(*twice_shortened)]


@exercise.examples(
    "The peak counts the cache", 1, call="peak_window_size", requires=[survives_none]
)
def peak_with_cache(seed: int) -> list[Row]:
    given = "one request of 900 uncached tokens, and one of 10 uncached and 4,000 cached"
    mistakes = {900: "Compare the requests by their window_size."}
    return [
        Row([usage(900), cached], expected=4_010, mistakes=mistakes, given=given)
        for cached in (usage(10, 4_000, None), usage(10, None, 4_000))
    ]
