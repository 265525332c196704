"""Tests the number of later turns from which an isolated search is cheaper than an inline one."""

import random
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of
from autograder.judging.exercise import Exercise, Namespace

LATEST = 2_000


class Evidence(TypedDict):
    calls: dict[str, list[Attempt]]
    """By group of cases."""


@dataclass(frozen=True)
class Case:
    window: int
    steps: list[int]
    brief: int
    summary: int
    subagent_prompt: int
    main_price: int
    subagent_price: int

    def bills(self, later_turns: int) -> tuple[int, int]:
        """The inline bill and the isolated one."""
        requests = len(self.steps) + 1
        reread = sum(step * left for left, step in enumerate(reversed(self.steps), 1))
        inline = requests * self.window + reread + later_turns * (self.window + sum(self.steps))
        main = self.window + (later_turns + 1) * (self.window + self.brief + self.summary)
        subagent = requests * (self.subagent_prompt + self.brief) + reread
        return inline * self.main_price, main * self.main_price + subagent * self.subagent_price

    def saving(self, later_turns: int) -> int:
        inline, isolated = self.bills(later_turns)
        return inline - isolated

    @property
    def break_even(self) -> int | None:
        start, gain = self.saving(0), self.saving(1) - self.saving(0)
        if gain > 0:
            return max(0, -start // gain + 1)
        return 0 if gain == 0 and start > 0 else None


def _cases(seed: int) -> dict[str, list[Case]]:
    rng = random.Random(seed)

    def draw(count: int, gain: int, prices: tuple[int, int] = (1, 1)) -> Case:
        """A search whose process is larger than its brief and summary by `gain` tokens."""
        steps = [rng.randrange(1_500, 1_900) + 900 * index for index in range(count)]
        brief = rng.randrange(300, 500)
        window = rng.randrange(1_000, 1_200)
        return Case(window, steps, brief, sum(steps) - brief - gain, 3_000, *prices)

    def saving_at_once(case: Case, saving: int) -> Case:
        """The same search, with the window and prompt that make isolation save exactly this."""
        # With two steps, a token of window saves one token and a token of prompt costs three.
        case = replace(case, subagent_prompt=rng.randrange(9_000, 9_900) + max(0, -saving) // 3)
        return replace(case, window=case.window + saving - case.saving(0))

    gain = rng.randrange(40, 60)
    return {
        "ordinary": [
            saving_at_once(draw(2, gain), -gain * rng.randrange(3, 30) - 7),
            saving_at_once(draw(2, gain), -gain * rng.randrange(30, 90) - gain + 7),
            saving_at_once(draw(2, gain), -1),
            *(_untied(draw(count, 10 * count * gain)) for count in (1, 3, 6, 12)),
        ],
        "prices": [
            _untied(draw(count, 10 * gain, prices))
            for count, prices in [(3, (7, 7)), (4, (10, 7)), (2, (3, 5)), (5, (4, 3))]
        ],
        "at once": [
            replace(draw(5, 9_000), window=rng.randrange(40_000, 90_000)),
            saving_at_once(draw(2, gain), 1),
            saving_at_once(draw(2, 0), 1),
        ],
        "ties": [
            saving_at_once(draw(2, gain), -gain * rng.randrange(3, 30)),
            saving_at_once(draw(2, gain), 0),
            saving_at_once(draw(2, 1), -rng.randrange(3, 30)),
        ],
        "latest": [saving_at_once(draw(2, gain), -gain * LATEST + 1)],
        "never": [
            draw(1, -gain),
            draw(2, 0),
            saving_at_once(draw(2, 0), 0),
            saving_at_once(draw(2, -gain), gain * rng.randrange(3, 30)),
            saving_at_once(draw(2, -1), 1),
            replace(draw(1, 0), steps=[]),
        ],
    }


def _untied(case: Case) -> Case:
    """Ties have a check of their own, so the other cases step around them."""
    while case.saving((case.break_even or 0) - 1) == 0:
        case = replace(case, subagent_prompt=case.subagent_prompt + 1)
    return case


@cache
def _small_cases() -> list[Case]:
    """Zeros, repeats, any order and any prices. The same for every seed, as the verdict must be."""
    draw = random.Random(0).randrange
    return [
        Case(
            window=draw(30),
            steps=[draw(12) for _ in range(draw(6))],
            brief=draw(6),
            summary=draw(12),
            subagent_prompt=draw(30),
            main_price=draw(1, 4),
            subagent_price=draw(1, 4),
        )
        for _ in range(300)
    ]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def call(case: Case) -> Attempt:
        return attempt(lambda: namespace["break_even"](**asdict(case)))

    groups = _cases(seed) | {"small": _small_cases()}
    return {"calls": {group: list(map(call, cases)) for group, cases in groups.items()}}


exercise = Exercise(
    id="break-even",
    title="Find the break-even",
    names=("break_even",),
    scenario=scenario,
    hints=(
        "What does isolating save, or cost, with no later turns? And by how much does one more "
        "later turn change that?",
        "Each later turn changes the saving by the same amount: the steps that stayed out of the "
        "main window, less the brief and summary that went in, at main_price. Whether that "
        "amount is positive, zero or negative decides what can happen.",
        "Write saving(n), the inline bill minus the isolated bill.\n"
        "gain = saving(1) - saving(0).\n"
        "If gain is negative, there is no break-even.\n"
        "If saving(0) is positive, it is 0.\n"
        "If gain is zero, there is none.\n"
        "Otherwise it is the first n at which saving(n) is above zero.",
    ),
)


def _first_wrong(cases: list[Case], calls: list[Attempt], advice: str) -> str | None:
    for case, call in zip(cases, calls, strict=True):
        value, expected = call["value"], case.break_even
        if not call["error"] and value == expected and not isinstance(value, bool):
            continue
        arguments = ", ".join(f"{name}={each}" for name, each in asdict(case).items())
        turns = (expected - 1, expected) if expected else (0, 1)
        bills = "; ".join(
            "with n = {}, inline costs {:,} and isolated {:,}".format(n, *case.bills(n))
            for n in turns
        )
        if expected and value is None and not call["error"]:
            advice += f" If you try each n in turn, go up to and including {LATEST:,}."
        return (
            f"break_even({arguments}) {outcome_of(call)}.\nExpected {expected}: {bills}.\n{advice}"
        )
    return None


def _problem(group: str, seed: int, evidence: Evidence, advice: str) -> str | None:
    return _first_wrong(_cases(seed)[group], evidence["calls"][group], advice)


@exercise.check("The first turn at which isolating is cheaper", 2)
def first_cheaper_turn(seed: int, evidence: Evidence) -> str | None:
    advice = "Print your two bills for these n, and compare them request by request."
    return _problem("ordinary", seed, evidence, advice)


@exercise.check("The subagent has its own price", 2, [first_cheaper_turn])
def two_prices(seed: int, evidence: Evidence) -> str | None:
    advice = "Only the subagent's own requests are billed at subagent_price."
    return _problem("prices", seed, evidence, advice)


@exercise.check("Cheaper from the start", 1, [first_cheaper_turn])
def cheaper_at_once(seed: int, evidence: Evidence) -> str | None:
    return _problem("at once", seed, evidence, "If it is cheaper at every n, the answer is 0.")


@exercise.check("A tie is not cheaper", 1, [first_cheaper_turn])
def ties(seed: int, evidence: Evidence) -> str | None:
    return _problem("ties", seed, evidence, "Look at how you compare or round.")


@exercise.check("Sometimes there is no break-even", 1, [first_cheaper_turn])
def never_cheaper(seed: int, evidence: Evidence) -> str | None:
    advice = "Isolating must become cheaper and stay so. Look at what one more turn adds to each."
    return _problem("never", seed, evidence, advice)


@exercise.check("All of these together", 1, [two_prices, cheaper_at_once, ties, never_cheaper])
def small_numbers(seed: int, evidence: Evidence) -> str | None:
    advice = "Work this one out by hand. Any size may be 0, and the steps come in any order."
    problem = _first_wrong(_small_cases(), evidence["calls"]["small"], advice)
    return problem or _problem("latest", seed, evidence, "This is the latest break-even tried.")
