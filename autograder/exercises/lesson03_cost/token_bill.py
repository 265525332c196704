"""Tests that a bill prices each kind of token at its own model's rate, and guesses no price."""

import random
from typing import TypedDict

from anthropic.types import Message, Usage

from autograder.judging.attempts import Attempt, attempt, outcome_of
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow.messages import Json

TOLERANCE = 1e-6

# Far enough apart that no rate can be derived from another, or mistaken for it.
_PRICE_RANGES = {
    "input": (2.1, 2.4),
    "output": (13.0, 19.0),
    "cache_read": (0.3, 0.6),
    "cache_write": (3.3, 3.8),
    "cache_write_1h": (5.1, 7.0),
}
_UNPRICED = ("unlisted", "atlas-2", "atlas-mini-20270101", "mini", "Atlas")

Record = tuple[str, dict[str, int | None]]
"""A model, and its tokens of each kind that has a price. None where the API sends none."""


class Evidence(TypedDict):
    bills: dict[str, list[Attempt]]
    """By group of cases."""


def _models(seed: int) -> dict[str, float]:
    """Each model's name, and how its prices compare with the first one's."""
    return {"atlas": 1.0, "atlas-mini": 0.3, f"borealis-{seed % 90 + 10}": 2.5}


def _prices(seed: int, group: str) -> dict[str, dict[str, float]]:
    """Each group of cases has a table of its own."""
    rng = random.Random(f"{seed} prices {group}")
    return {
        model: {kind: round(rng.uniform(*span) * scale, 3) for kind, span in _PRICE_RANGES.items()}
        for model, scale in _models(seed).items()
    }


def _cases(seed: int) -> dict[str, list[list[Record]]]:
    rng = random.Random(seed)

    def record(*kinds: str, model: str = "atlas", rest: int | None = 0) -> Record:
        used = {kind: rng.randrange(1_000, 90_000) for kind in ("input", "output", *kinds)}
        return model, {kind: used.get(kind, rest) for kind in _PRICE_RANGES}

    read, write, hour = "cache_read", "cache_write", "cache_write_1h"
    models = list(_models(seed))
    twice, nothing = record(), dict.fromkeys(_PRICE_RANGES, 0)

    def only_input(count: int) -> Record:
        return "atlas", {**nothing, "input": count}

    # Whatever the prices, rounding shows in these: of the total, and of each reply.
    tiny = [[only_input(2)], [only_input(1)] * 50]
    return {
        "plain": [[record()], [record(), twice, twice], [], *tiny, [only_input(900_000)]],
        "models": [
            *([record(model=model)] for model in models),
            [record(model=m) for m in models * 2],
        ],
        "cache": [[record(read)], [record(write)], [record(read, write), record(read, write)]],
        "hour": [[record(hour)], [record(write, hour)], [record(read, write, hour), record(hour)]],
        "none": [
            [record(rest=None)],
            [record(read, rest=None)],
            [record(write, rest=None)],
            [record(read, write), *(record(rest=None) for _ in range(8)), record(read)],
        ],
        "mixed": [[record(read, write, hour, model=model) for model in models * 2]],
        "unpriced": [
            *([record(), record(model=model)] for model in _UNPRICED),
            [record(model="unlisted"), record()],
            [record(model="unlisted")],
        ],
    }


def _usage(tokens: dict[str, int | None]) -> Json:
    short, hour = tokens["cache_write"], tokens["cache_write_1h"]
    split = {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": hour}
    return {
        "input_tokens": tokens["input"],
        "output_tokens": tokens["output"],
        "cache_read_input_tokens": tokens["cache_read"],
        "cache_creation_input_tokens": None if short is None else short + (hour or 0),
        "cache_creation": None if hour is None else split,
    }


def _reply(record: Record) -> Message:
    usage = Usage.model_validate(_usage(record[1]))
    return Message(
        id="msg", type="message", role="assistant", content=[], model=record[0], usage=usage
    )


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def bill(group: str, records: list[Record]) -> Attempt:
        replies, prices = list(map(_reply, records)), _prices(seed, group)
        return attempt(lambda: namespace["token_bill"](replies, prices))

    groups = _cases(seed).items()
    return {"bills": {group: [bill(group, each) for each in cases] for group, cases in groups}}


exercise = Exercise(
    id="token-bill",
    title="Add up the bill",
    names=("token_bill",),
    scenario=scenario,
    hints=(
        "A reply's tokens come in five kinds. Which counter holds each kind, and which counter "
        "holds two of them?",
        "cache_creation_input_tokens counts every write. usage.cache_creation, when it is there, "
        "says how many of those were for an hour. `counter or 0` turns None into 0.",
        "For each reply, look up prices[reply.model].\n"
        "Find the one-hour writes, and take them away from all writes.\n"
        "Multiply each of the five counts by its own price.\n"
        "Add it all up, and divide by a million.",
    ),
)


def _problem(group: str, seed: int, evidence: Evidence, advice: str) -> str | None:
    prices = _prices(seed, group)
    for records, call in zip(_cases(seed)[group], evidence["bills"][group], strict=True):
        parts = [
            (count, kind, model)
            for model, tokens in records
            for kind, count in tokens.items()
            if count
        ]
        expected = sum(count * prices[model][kind] for count, kind, model in parts) / 1e6
        value = call["value"]
        if type(value) in (int, float) and expected - TOLERANCE <= value <= expected + TOLERANCE:
            continue
        if value and value in [round(expected, places) for places in range(2, 6)]:
            advice = "That is the right sum, rounded. Do not round."
        given = f"{len(records)} replies"
        working = ""
        if len(records) == 1:
            given = f"one reply from {records[0][0]!r} with the usage {_usage(records[0][1])}"
            terms = (f"{count:,} × {prices[model][kind]} ({kind})" for count, kind, model in parts)
            working = f", which is {' + '.join(terms)}, over a million"
        return (
            f"Given {given}, token_bill {outcome_of(call)}.\n"
            f"Expected the number {expected:.8f}{working}.\n{advice}"
        )
    return None


@exercise.check("Input and output", 2)
def input_and_output(seed: int, evidence: Evidence) -> str | None:
    advice = "Every reply counts, prices are for a million tokens, and nothing is rounded."
    return _problem("plain", seed, evidence, advice)


@exercise.check("Each model has its own prices", 1, [input_and_output])
def own_prices(seed: int, evidence: Evidence) -> str | None:
    return _problem("models", seed, evidence, "Look up each reply's model by its exact name.")


@exercise.check("Cache reads and writes", 2, [input_and_output])
def cache_counters(seed: int, evidence: Evidence) -> str | None:
    advice = "input_tokens leaves out cached tokens, and every rate comes from `prices`."
    return _problem("cache", seed, evidence, advice)


@exercise.check("Writes that last an hour", 1, [cache_counters])
def one_hour_writes(seed: int, evidence: Evidence) -> str | None:
    advice = "cache_creation_input_tokens includes the one-hour writes. Bill each token once."
    return _problem("hour", seed, evidence, advice) or _problem(
        "mixed", seed, evidence, "These mix the models with every kind of token."
    )


@exercise.check("Counters that are None", 1, [cache_counters])
def missing_counters(seed: int, evidence: Evidence) -> str | None:
    advice = "Each of the three cache fields can be None, whatever the others hold."
    return _problem("none", seed, evidence, advice)


@exercise.check("A model without a price is not free", 1, [own_prices])
def unpriced_model(seed: int, evidence: Evidence) -> str | None:
    for records, call in zip(_cases(seed)["unpriced"], evidence["bills"]["unpriced"], strict=True):
        if not call["error"]:
            return (
                f"Given replies from {[model for model, _ in records]} and prices for "
                f"{list(_models(seed))}, token_bill {outcome_of(call)}.\nExpected an exception. "
                "Look for a default, a skipped reply, or a name that is matched loosely."
            )
    return None
