"""Tests that briefs share folders out evenly, with no gap and no overlap."""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.legacy import Exercise, Namespace
from autograder.scenarios.repository import AREAS
from autograder.scenarios.verbatim import fragile
from cleanwindow.testing import Markers, leaked, markers_in

_WORD_OR_PATH = re.compile(r"\w+(?:[./-]\w+)*")
_JOINING_WORD = re.compile(r"and|or|\d+")
# Which of a brief's lists of folders are its own: all, the first, the last, or all but one end.
_READINGS = (slice(None), slice(1), slice(-1, None), slice(-1), slice(1, None))

Shares = list[tuple[str, ...]]
"""For each sibling, the folders that it was given."""


class Evidence(TypedDict):
    plain: list[Attempt]
    tangled: list[Attempt]
    """The calls with repeated, nested and similar folders."""


@dataclass(frozen=True)
class _Case:
    shared: str
    folders: list[str]
    outermost: list[str]
    siblings: int

    def __str__(self) -> str:
        return f"split_work(shared, {self.folders}, {self.siblings})"

    def lists_in(self, brief: str) -> list[list[str]]:
        """The folders that a brief names. Words between two folders start a new list."""
        lists: list[list[str]] = [[]]
        for word in _WORD_OR_PATH.findall(brief):
            if any(folder.startswith(f"{word}/") for folder in self.folders):
                lists[-1].append(f"{word}/")
            elif lists[-1] and not _JOINING_WORD.fullmatch(word):
                lists.append([])
        return [each for each in lists if each]

    def shares(self, briefs: list[str]) -> Shares:
        """A brief may also list what the others cover, in any words, so take the best reading."""
        lists = [self.lists_in(brief) for brief in briefs]
        readings = (
            [tuple(path for paths in each[own] for path in paths) for each in lists]
            for own in _READINGS
        )
        return min(readings, key=lambda each: sum(len(o) != 1 for o in self.owners(each).values()))

    def owners(self, shares: Shares) -> dict[str, list[int]]:
        """For each folder, the siblings, counted from 1, that would search it."""
        return {
            folder: [number for number, paths in enumerate(shares, 1) if folder.startswith(paths)]
            for folder in self.folders
        }


def _plain_cases(seed: int) -> list[_Case]:
    rng, markers = random.Random(seed), Markers(f"{seed} split")
    shapes = [(6, 3), (7, 3), (8, 5), (3, 1), (3, 3), (2, 4), (1, 1), (1, 3), (25, 12)]
    shapes += [(23, 2), (22, 21)]
    cases = []
    for count, siblings in shapes:
        folders = [f"{rng.choice(AREAS)}{n}/" for n in rng.sample(range(10, 100), count)]
        cases.append(_Case(fragile("Find every call.", markers), folders, folders, siblings))
    return cases


def _tangled_cases(seed: int) -> list[_Case]:
    shared = fragile("Find every call, and stay in your own folders.", Markers(f"{seed} tangled"))
    a, b, c = (f"{area}{seed % 90 + 10}" for area in ("billing", "orders", "vendor"))
    shapes = [  # The outermost folders, and the rest.
        ([f"{a}/"], [f"{a}/", f"{a}/"]),
        ([f"{a}/", f"{b}/"], [f"{a}/tax/eu/vat/"]),
        ([f"{a}/tax/", f"{a}/web/", f"{b}/tax/eu/"], [f"{a}/tax/eu/", f"{b}/tax/eu/vat/"]),
        ([f"{a}/", f"{a}_old/", f"old_{a}/"], [f"{a}/tax/", f"{a}/web/"]),
        ([f"{b}/", f"{a}/{b}/", f"{c}/{b}/", f"{c}/{a}/"], [f"{c}/{b}/"]),
        ([f"{a}.2/", f"{a}x2/tax/", f"{a}/", f"{a}-2/"], [f"{a}/tax/"]),
        ([f"{a}/", f"{b}/", f"{c}/"], [f"{a}/tax/", f"{b}/", f"{a}/tax/eu/", f"{a}/tax/"]),
    ]
    return [
        _Case(shared, folders, outermost, siblings)
        for outermost, rest in shapes
        for folders in (rest + outermost, outermost + rest, (outermost + rest)[::-1])
        for siblings in (2, 8)
    ]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def run(case: _Case) -> object:
        briefs = namespace["split_work"](case.shared, list(case.folders), case.siblings)
        return list(briefs) if isinstance(briefs, Iterator) else briefs

    return {
        "plain": [attempt(partial(run, case)) for case in _plain_cases(seed)],
        "tangled": [attempt(partial(run, case)) for case in _tangled_cases(seed)],
    }


exercise = Exercise(
    id="split-work",
    title="Split the work",
    names=("split_work",),
    scenario=scenario,
    hints=(
        "Pick any file in the project. How many siblings will search it?",
        "First reduce the list to the folders that are not inside another one, each once. Then "
        "decide how many briefs there are, and give the folders to them in turn.",
        "Drop repeats. Drop each folder that starts with a different folder of the list.\n"
        "Let n be the smaller of `siblings` and the number of folders left.\n"
        "Brief i gets `shared` and folders[i::n].",
    ),
)

Fault = Callable[[_Case, Shares], str | None]


def _first(fault: Fault, cases: list[_Case], calls: list[Attempt]) -> str | None:
    pairs = zip(cases, calls, strict=True)
    return next(filter(None, (fault(case, case.shares(c["value"])) for case, c in pairs)), None)


def _in_plain(fault: Fault, seed: int, evidence: Evidence) -> str | None:
    return _first(fault, _plain_cases(seed), evidence["plain"])


def _every_call(seed: int, evidence: Evidence) -> Iterator[tuple[_Case, Attempt]]:
    cases = _plain_cases(seed) + _tangled_cases(seed)
    return zip(cases, evidence["plain"] + evidence["tangled"], strict=True)


def _gap(case: _Case, shares: Shares) -> str | None:
    for folder, owners in case.owners(shares).items():
        if not owners:
            return f"{case} gave {folder} to nobody.\nExpected one sibling to search it."
    return None


def _overlap(case: _Case, shares: Shares) -> str | None:
    for folder, owners in case.owners(shares).items():
        if len(owners) > 1:
            given = [next(filter(folder.startswith, shares[n - 1])) for n in owners[:2]]
            outer, inner = sorted(given, key=len)
            if outer == inner:
                return f"{case} gave {outer} to {len(owners)} siblings.\nExpected only one."
            return (
                f"{case} gave {outer} to one sibling and {inner} to another.\n"
                f"{inner} is inside {outer}, so it is searched twice."
            )
    return None


def _unevenness(case: _Case, shares: Shares) -> str | None:
    if _gap(case, shares) or _overlap(case, shares):
        return None
    sizes = [len(set(paths).intersection(case.outermost)) for paths in shares]
    expected = min(case.siblings, len(case.outermost))
    if 0 in sizes:
        return f"{case} gave its briefs {sizes} folders.\nExpected at least one in each."
    if len(shares) != expected:
        return f"{case} returned {len(shares)} briefs.\nExpected {expected}."
    if max(sizes) - min(sizes) > 1:
        return f"{case} gave its briefs {sizes} folders.\nExpected them to differ by one at most."
    return None


@exercise.check("split_work returns a list of briefs")
def returns_briefs(seed: int, evidence: Evidence) -> str | None:
    for case, call in _every_call(seed, evidence):
        briefs = call["value"]
        if call["error"]:
            return f"{case} raised {call['error']}"
        if not isinstance(briefs, list) or not all(isinstance(each, str) for each in briefs):
            return f"{case} returned {shown(briefs)}. Expected a list of strings."
    return None


@exercise.check("The siblings get different folders", 0, [returns_briefs])
def divides(seed: int, evidence: Evidence) -> str | None:
    case, call = next(_every_call(seed, evidence))
    shares = {frozenset(paths) for paths in case.shares(call["value"])}
    if len(shares) > 1:
        return None
    named = "the same folders in every brief" if any(shares) else "no folder"
    did = "returned only one brief" if len(call["value"]) == 1 else f"named {named}"
    return f"{case} {did}.\nExpected {case.siblings} briefs, each with its own share."


@exercise.check("No folder is left out", 2, [divides])
def no_gap(seed: int, evidence: Evidence) -> str | None:
    return _in_plain(_gap, seed, evidence)


@exercise.check("No folder is searched twice", 2, [divides])
def no_overlap(seed: int, evidence: Evidence) -> str | None:
    return _in_plain(_overlap, seed, evidence)


@exercise.check("Every brief has the shared text", 1, [divides])
def shared_text(seed: int, evidence: Evidence) -> str | None:
    for case, call in _every_call(seed, evidence):
        for brief in call["value"]:
            if (found := leaked(case.shared, brief)) != markers_in(case.shared):
                has = "only part of" if found else "none of"
                return f"{case} returned a brief with {has} `shared`: {shown(brief)}"
    return None


@exercise.check("The shares are even, and none is empty", 1, [divides])
def even_shares(seed: int, evidence: Evidence) -> str | None:
    return _in_plain(_unevenness, seed, evidence)


@exercise.check("Repeated and nested folders are searched once", 2, [divides])
def nested_folders(seed: int, evidence: Evidence) -> str | None:
    for fault in _gap, _overlap, _unevenness:
        problem = _first(fault, _tangled_cases(seed), evidence["tangled"])
        if problem and not _in_plain(fault, seed, evidence):
            return problem
    return None
