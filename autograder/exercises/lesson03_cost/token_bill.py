"""Tests that a bill prices each kind of token at its own model's rate, and guesses no price."""

import math
import random
from dataclasses import dataclass, replace
from typing import TypedDict

from anthropic.types import Message, Usage

from autograder.judging.attempts import Attempt, attempt, outcome_of
from autograder.judging.legacy import Exercise, Namespace

TOLERANCE = 1e-6

# Whole dollars, on tens of thousands of tokens, make whole cents: only one check sees rounding.
# No rate is the usual multiple of another.
_PRICE_RANGES = {
    "input": (12, 14),
    "output": (80, 90),
    "cache_read": (2, 3),
    "cache_write": (18, 21),
    "cache_write_1h": (44, 48),
}
_MODELS = {"atlas": 1, "atlas-max": 3, "borealis": 2}
_SMALL, _TIMES_LARGER = 1_231, 10_000


class Evidence(TypedDict):
    bills: dict[str, list[Attempt]]
    """By group of cases."""


@dataclass(frozen=True)
class Reply:
    tokens: dict[str, int]
    """By the key of their price."""
    model: str = "atlas"
    none: tuple[str, ...] = ()
    """The fields of its usage that are None."""

    def message(self) -> Message:
        count = dict.fromkeys(_PRICE_RANGES, 0) | self.tokens
        short, hour = count["cache_write"], count["cache_write_1h"]
        split = {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": hour}
        fields = {
            "input_tokens": count["input"],
            "output_tokens": count["output"],
            "cache_read_input_tokens": count["cache_read"],
            "cache_creation_input_tokens": short + hour,
            "cache_creation": split,
        }
        usage = Usage.model_validate(fields | dict.fromkeys(self.none))
        return Message(
            id="msg", type="message", role="assistant", content=[], model=self.model, usage=usage
        )

    def __str__(self) -> str:
        tokens = " and ".join(f"{count:,} {kind}" for kind, count in self.tokens.items())
        return f"a reply from {self.model!r} with {tokens} tokens"


def _prices(seed: int) -> dict[str, dict[str, float]]:
    rng = random.Random(f"{seed} prices")
    return {
        model: {kind: float(rng.randint(*span) * scale) for kind, span in _PRICE_RANGES.items()}
        for model, scale in _MODELS.items()
    }


def _cases(seed: int) -> dict[str, list[list[Reply]]]:
    rng = random.Random(seed)

    def reply(*kinds: str, model: str = "atlas") -> Reply:
        counts = rng.sample(range(10_000, 100_000, 10_000), len(kinds))
        return Reply(dict(zip(kinds, counts, strict=True)), model)

    def run(*kinds: str) -> list[Reply]:
        return [reply("input", "output", *kinds, model=model) for model in [*_MODELS, "atlas"]]

    read, write, hour = "cache_read", "cache_write", "cache_write_1h"
    reads, writes, split = (
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "cache_creation",
    )
    both = reply("input", "output")
    with_none = [
        replace(both, none=(reads, writes, split)),
        replace(reply(read), none=(writes, split)),
        replace(reply(write), none=(reads, split)),
    ]
    return {
        "larger": [[Reply({"input": n, "output": n})] for n in (100_000, 300_000)],
        "plain": [[reply("input")], [reply("output")], [both], [reply("input"), both, both], []],
        "models": [[reply("input", model=model)] for model in list(_MODELS)[1:]],
        "models together": [run()],
        "cache": [[reply(read)], [reply(write)], [reply(read, write)]],
        "cache together": [run(read, write)],
        "hour": [[reply(hour)]],
        "hour together": [[reply(write, hour)], run(read, write, hour)],
        "none": [[each] for each in with_none],
        "zeros": [[replace(each, none=())] for each in with_none],
        "small": [[Reply({"input": n})] for n in (_SMALL, _SMALL * _TIMES_LARGER)],
        "unpriced": [[replace(both, model="unlisted"), both]],
    }


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def bill(replies: list[Reply], times: int = 1) -> Attempt:
        messages = [reply.message() for reply in replies]
        prices = {
            model: {kind: price * times for kind, price in table.items()}
            for model, table in _prices(seed).items()
        }
        return attempt(lambda: namespace["token_bill"](messages, prices))

    cases = _cases(seed)
    bills = {group: list(map(bill, each)) for group, each in cases.items()}
    return {"bills": bills | {"doubled prices": [bill(cases["larger"][0], times=2)]}}


exercise = Exercise(
    id="token-bill",
    title="Add up the bill",
    names=("token_bill",),
    scenario=scenario,
    hints=(
        "A reply has five kinds of token. Which counter has each kind, and which counter includes "
        "two kinds?",
        "cache_creation_input_tokens counts every write. usage.cache_creation, if it is not None, "
        "says how many of those were for an hour. `counter or 0` turns None into 0.",
        "For each reply, look up prices[reply.model].\n"
        "Find the one-hour writes, and subtract them from all writes.\n"
        "Multiply each of the five counts by its own price.\n"
        "Add it all up, and divide by a million.",
    ),
)


def _number(call: Attempt) -> float:
    """NaN, which is equal to nothing, unless the call returned a number of a sensible size."""
    value = call["value"]
    return float(value) if type(value) in (int, float) and abs(value) < 1e30 else math.nan


def _terms(seed: int, replies: list[Reply]) -> list[tuple[int, float]]:
    prices = _prices(seed)
    return [(n, prices[each.model][kind]) for each in replies for kind, n in each.tokens.items()]


def _dollars(seed: int, replies: list[Reply]) -> float:
    return sum(count * price for count, price in _terms(seed, replies)) / 1e6


def _unit(seed: int, evidence: Evidence) -> float:
    """1, unless the answer divides by the wrong power of ten. Only one check minds that."""
    ratio = _number(evidence["bills"]["plain"][0]) / _dollars(seed, _cases(seed)["plain"][0])
    return next((10.0**n for n in range(-3, 7) if math.isclose(ratio, 10.0**n)), 1.0)


def _advice(seed: int, replies: list[Reply], value: float) -> str:
    """Names a mistake only if it gives exactly this value, and no other mistake does."""
    if not replies:
        return ""
    if value == 0:
        return "\nThese tokens were not billed at all."
    first, last, prices = replies[0], replies[-1], _prices(seed)
    mistakes = [
        (_dollars(seed, [last]), "That is the cost of the last reply only."),
        (_dollars(seed, [first]), "That is the cost of the first reply only."),
    ]
    for model in prices:
        at_one_price = _dollars(seed, [replace(each, model=model) for each in replies])
        mistakes.append((at_one_price, f"That uses the prices of {model!r} for every reply."))
    if len(replies) == len(first.tokens) == 1:
        ((kind, count),) = first.tokens.items()
        price = prices[first.model]
        rates = [(rate, f"That uses the price {key!r}.") for key, rate in price.items()]
        rates += [
            (price[kind] - price["input"], "Do not subtract cached tokens from input_tokens."),
            (price[kind] + price["input"], "These tokens were billed as input too."),
            (price[kind] + price["cache_write"], "These tokens were billed as cache_write too."),
            *(
                (price["input"] * factor, f"That is {factor} times the input price. Use {kind!r}.")
                for factor in (0.05, 0.1, 1.25, 2)
            ),
        ]
        mistakes += [(count * rate / 1e6, advice) for rate, advice in rates]
    fitting = [words for each, words in mistakes if abs(value - each) < TOLERANCE]
    return f"\n{fitting[0]}" if len(fitting) == 1 else ""


def _problem(seed: int, evidence: Evidence, group: str, unit: float | None = None) -> str | None:
    own_unit = _unit(seed, evidence)
    unit = unit or own_unit
    for replies, call in zip(_cases(seed)[group], evidence["bills"][group], strict=True):
        expected, value = _dollars(seed, replies), _number(call) / unit
        if abs(value - expected) <= TOLERANCE:
            continue
        given = str(replies[0]) if len(replies) == 1 else f"{len(replies)} replies"
        if len({each.model for each in replies}) > 1:
            given += " from several models"
        terms = " + ".join(f"{count:,} × {price:g}" for count, price in _terms(seed, replies))
        advice = _advice(seed, replies, value)
        if unit != own_unit:
            advice = "\nThe prices are for a million tokens."
        working = f", which is ({terms}) / 1,000,000" if terms else ""
        called = f"Given {given}, token_bill {outcome_of(call)}"
        return f"{called}\nExpected {expected:g}{working}.{advice}"
    return None


def _alone_then_together(seed: int, evidence: Evidence, group: str, *earlier: str) -> str | None:
    """A whole run is judged only if its other parts, which other checks own, are right."""
    if problem := _problem(seed, evidence, group):
        return problem
    if any(_problem(seed, evidence, each) for each in earlier):
        return None
    return _problem(seed, evidence, f"{group} together")


@exercise.check("The bill depends on the tokens and the prices")
def uses_its_arguments(seed: int, evidence: Evidence) -> str | None:
    first, larger = evidence["bills"]["larger"]
    (doubled,) = evidence["bills"]["doubled prices"]
    if not _number(first) > 0:
        replies = _cases(seed)["larger"][0]
        return (
            f"Given {replies[0]}, token_bill {outcome_of(first)}\n"
            f"Expected the number {_dollars(seed, replies):g}."
        )
    for call, change in ((larger, "three times the tokens"), (doubled, "every price doubled")):
        if not _number(call) > _number(first):
            return (
                f"For one reply, token_bill {outcome_of(first)} With {change}, it "
                f"{outcome_of(call)}\nExpected a larger bill."
            )
    return None


@exercise.check("Input and output", 2, [uses_its_arguments])
def input_and_output(seed: int, evidence: Evidence) -> str | None:
    return _problem(seed, evidence, "plain", unit=1)


@exercise.check("Each model has its own prices", 1, [uses_its_arguments])
def own_prices(seed: int, evidence: Evidence) -> str | None:
    return _alone_then_together(seed, evidence, "models", "plain")


@exercise.check("Cache reads and writes", 1, [uses_its_arguments])
def cache_counters(seed: int, evidence: Evidence) -> str | None:
    return _alone_then_together(seed, evidence, "cache", "plain", "models together")


@exercise.check("Writes that last an hour", 1, [uses_its_arguments])
def one_hour_writes(seed: int, evidence: Evidence) -> str | None:
    return _alone_then_together(seed, evidence, "hour", "cache together")


@exercise.check("Counters that are None", 1, [uses_its_arguments])
def missing_counters(seed: int, evidence: Evidence) -> str | None:
    bills = evidence["bills"]
    for (reply,), call, full in zip(
        _cases(seed)["none"], bills["none"], bills["zeros"], strict=True
    ):
        if not abs(_number(call) - _number(full)) <= TOLERANCE:
            return (
                f"Given {reply}, and None in {', '.join(reply.none)}, token_bill "
                f"{outcome_of(call)}\nExpected {_dollars(seed, [reply]):g}, the same as when no "
                "field is None."
            )
    return None


@exercise.check("Small amounts are not rounded", 1, [uses_its_arguments])
def not_rounded(seed: int, evidence: Evidence) -> str | None:
    small, large = evidence["bills"]["small"]
    expected = _number(large) / _TIMES_LARGER
    if abs(_number(small) - expected) <= TOLERANCE:
        return None
    rounded = _number(small) in [round(expected, places) for places in range(6)]
    return (
        f"For {_SMALL * _TIMES_LARGER:,} input tokens, token_bill {outcome_of(large)}\nFor "
        f"{_SMALL:,}, it {outcome_of(small)}\nExpected a bill {_TIMES_LARGER:,} times smaller."
        + "\nDo not round: many requests cost less than a cent, and they add up."
        * rounded
    )


@exercise.check("A model without a price is not free", 1, [uses_its_arguments])
def unpriced_model(seed: int, evidence: Evidence) -> str | None:
    (call,) = evidence["bills"]["unpriced"]
    if call["error"]:
        return None
    return (
        f"Given replies from 'unlisted' and 'atlas', and no prices for 'unlisted', token_bill "
        f"{outcome_of(call)}\nExpected an exception, because the cost of that run is not known."
    )
