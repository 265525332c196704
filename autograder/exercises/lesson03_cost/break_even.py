"""Tests the number of later turns from which an isolated search is cheaper than an inline one."""

import random
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import accumulate
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of
from autograder.judging.legacy import Exercise, Namespace

LATEST = 40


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

    def requests(self) -> tuple[list[int], list[int], list[int]]:
        """Their sizes during the search: inline, the isolated main agent's, and the subagent's."""
        return (
            list(accumulate(self.steps, initial=self.window)),
            [self.window, self.window + self.brief + self.summary],
            list(accumulate(self.steps, initial=self.subagent_prompt + self.brief)),
        )

    def bills(self, later_turns: int) -> tuple[int, int]:
        """The inline bill and the isolated one."""
        inline, main, subagent = self.requests()
        here, there = ((sum(n) + later_turns * n[-1]) * self.main_price for n in (inline, main))
        return here, there + sum(subagent) * self.subagent_price

    def saving(self, later_turns: int) -> int:
        inline, isolated = self.bills(later_turns)
        return inline - isolated

    @property
    def gain(self) -> int:
        """What each later turn adds to the saving. It is never 0 in a case that is tried."""
        return self.saving(1) - self.saving(0)

    @property
    def break_even(self) -> int | None:
        return max(0, -self.saving(0) // self.gain + 1) if self.gain > 0 else None

    def __str__(self) -> str:
        return f"break_even({', '.join(f'{name}={each}' for name, each in asdict(self).items())})"


@lru_cache(maxsize=8)
def _cases(seed: int) -> dict[str, list[Case]]:
    rng = random.Random(seed)

    def size(least: int, most: int) -> int:
        return rng.randrange(least, most, 100)

    def draw(count: int, wanted: Callable[[Case], bool], prices: tuple[int, int] = (1, 1)) -> Case:
        """Whether a tie is cheaper does not matter, so no case has one."""
        while True:
            steps = rng.sample(range(400, 2_000, 100), count)
            summary = sum(steps) - size(800, 1_600) if count > 1 else 200
            sizes = size(1_000, 2_000), steps, size(200, 500), summary, size(2_500, 6_000)
            case = Case(*sizes, *prices)
            if summary > 0 and case.gain > 0 and case.saving(0) % case.gain and wanted(case):
                return case

    def close(side: int) -> Callable[[Case], bool]:
        """So near the next answer on one side that a term left out, or added, changes it."""

        def wanted(case: Case) -> bool:
            turns = case.break_even or 0
            return 3 <= turns <= LATEST and abs(case.saving(turns - side)) <= 100 * case.main_price

        return wanted

    def order_matters(case: Case) -> bool:
        """It can only with two prices: with one, the order changes both bills alike."""
        orders = sorted(case.steps), sorted(case.steps, reverse=True), case.steps[::-1]
        turns = case.break_even or 0
        others = [replace(case, steps=steps).break_even for steps in orders]
        return 3 <= turns <= LATEST and turns not in others

    def with_prices(case: Case) -> list[Case]:
        return [replace(case, main_price=9, subagent_price=price) for price in (9, 5)]

    def still_later(case: Case) -> bool:
        half = with_prices(case)[1]
        turns = [each.break_even or 0 for each in (half, case)]
        if not replace(case, subagent_prompt=0).break_even:
            return False  # An answer that forgets the prompt must still react to the price.
        return 3 <= turns[0] < turns[1] - 2 < LATEST and half.saving(0) % half.gain != 0

    base = draw(2, still_later)
    # These have wide margins, so that a slip in a bill does not change their answers.
    large = Case(size(40_000, 60_000), [3_000, 5_000, 4_000, 2_000], 300, 500, 1_000, 1, 1)
    small = Case(size(1_000, 2_000), [300], 500, size(1_000, 2_000), 3_000, 1, 1)
    verbose = replace(large, summary=size(22_000, 26_000))
    while verbose.saving(0) % verbose.gain == 0:
        verbose = replace(verbose, window=verbose.window + 100)
    return {
        "ordinary": [draw(count, close(side)) for count in (2, 1, 4) for side in (0, 1)],
        "scaled": [base, *with_prices(base)],
        "prices": [
            *(draw(3, close(side), each) for each in ((4, 3), (2, 3)) for side in (0, 1)),
            draw(3, order_matters, (2, 5)),
        ],
        "at once": [large],
        "never": [small, verbose],
    }


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def call(case: Case) -> Attempt:
        return attempt(lambda: namespace["break_even"](**asdict(case)))

    return {"calls": {group: list(map(call, cases)) for group, cases in _cases(seed).items()}}


exercise = Exercise(
    id="break-even",
    title="Find the break-even",
    names=("break_even",),
    scenario=scenario,
    hints=(
        "What does each way cost with no later turns? How much does one more later turn add to "
        "each?",
        "Write one function for each bill, with n as its argument, and test both on the example. "
        "If a later turn costs more isolated than inline, isolating cannot stay cheaper.",
        "Write saving(n): the inline bill minus the isolated bill.\n"
        "If saving(1) is less than saving(0), return None.\n"
        "Otherwise try n = 0, 1, 2 and so on, and return the first n whose saving is above zero.",
    ),
)


def _turns(call: Attempt) -> float | None:
    return call["value"] if type(call["value"]) in (int, float) else None


def _bills_at(case: Case, *turns: int) -> str:
    line = "With n = {}, inline costs {:,} and isolated costs {:,}."
    return "\n".join(line.format(n, *case.bills(n)) for n in turns)


def _reason(case: Case) -> str:
    """The figures that show why the expected answer is right."""
    inline, main, subagent = case.requests()
    if (turns := case.break_even) is None:
        first_loss = max(0, case.saving(0) // -case.gain + 1)
        return (
            f"Each later turn sends {main[-1]:,} tokens isolated and only {inline[-1]:,} inline, "
            f"so from n = {first_loss} isolating is always more expensive.\n"
            f"{_bills_at(case, first_loss)}"
        )
    if turns == 0:
        return (
            f"{_bills_at(case, 0)}\nIsolating is already cheaper, and each later turn saves more."
        )
    return (
        f"{_bills_at(case, turns - 1, turns)}\nThe requests during the search are: "
        f"inline {inline}, isolated {main}, subagent {subagent}. Each later turn sends "
        f"{inline[-1]:,} tokens inline and {main[-1]:,} isolated."
    )


def _problem(seed: int, evidence: Evidence, group: str) -> str | None:
    for case, call in zip(_cases(seed)[group], evidence["calls"][group], strict=True):
        if call["error"] or call["value"] != case.break_even or isinstance(call["value"], bool):
            reason = "" if call["error"] else f"\n{_reason(case)}"
            return f"{case} {outcome_of(call)}\nExpected {case.break_even}.{reason}"
    return None


@exercise.check("The answer depends on the search")
def depends_on_the_search(seed: int, evidence: Evidence) -> str | None:
    answers = {_turns(call) for calls in evidence["calls"].values() for call in calls}
    return None if len(answers - {None}) > 1 else _problem(seed, evidence, "ordinary")


@exercise.check("The first turn at which isolating is cheaper", 3, [depends_on_the_search])
def first_cheaper_turn(seed: int, evidence: Evidence) -> str | None:
    return _problem(seed, evidence, "ordinary")


@exercise.check("Searches with two different prices", 2, [depends_on_the_search])
def two_prices(seed: int, evidence: Evidence) -> str | None:
    """The answers are first compared with each other, which a slip in the sizes does not affect."""
    base, equal, cheaper = _cases(seed)["scaled"]
    calls = evidence["calls"]["scaled"]
    at_base, at_equal, at_cheaper = map(_turns, calls)
    if not at_base or at_equal is None or at_cheaper is None:
        return _problem(seed, evidence, "scaled")
    if at_equal != at_base:
        return (
            f"{equal} {outcome_of(calls[1])} With both prices 1, it {outcome_of(calls[0])}\n"
            f"Expected {base.break_even} both times, because both bills grow by the same factor. "
            "Look for tokens that are not multiplied by a price."
        )
    if not at_cheaper < at_equal:
        return (
            f"{cheaper} {outcome_of(calls[2])} With subagent_price={equal.subagent_price}, it "
            f"{outcome_of(calls[1])}\nExpected {cheaper.break_even} and {equal.break_even}: a "
            "cheaper subagent pays off sooner. Bill its requests at subagent_price."
        )
    return None if _problem(seed, evidence, "ordinary") else _problem(seed, evidence, "prices")


@exercise.check("Cheaper from the start", 1, [depends_on_the_search])
def cheaper_at_once(seed: int, evidence: Evidence) -> str | None:
    return _problem(seed, evidence, "at once")


@exercise.check("Sometimes there is no break-even", 2, [depends_on_the_search])
def never_cheaper(seed: int, evidence: Evidence) -> str | None:
    return _problem(seed, evidence, "never")
