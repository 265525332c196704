"""Tests that briefs share folders out evenly, with no gap and no overlap."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.repository import AREAS
from autograder.scenarios.verbatim import alteration, fragile
from cleanwindow.testing import Markers

_PATH = re.compile(r"(?:(?<![\w.])\.)?(?:\w[\w.-]*/)+")


class Evidence(TypedDict):
    plain: list[Attempt]
    tangled: list[Attempt]
    """The calls with repeated, nested and similar folders."""


def _paths_in(brief: str) -> tuple[str, ...]:
    """Whole paths only: vendor/billing/ names neither vendor/ nor billing/."""
    return tuple(path for word in brief.split() if "/" in word for path in _PATH.findall(word))


@dataclass(frozen=True)
class _Case:
    shared: str
    folders: list[str]
    outermost: list[str]
    siblings: int

    def __str__(self) -> str:
        return f"split_work(shared, {self.folders}, {self.siblings})"

    def share_in(self, brief: str) -> int:
        return len(set(_paths_in(brief)).intersection(self.outermost))

    def owners(self, briefs: list[str]) -> dict[str, list[int]]:
        """For each folder, the briefs, counted from 1, that would send a subagent through it."""
        named = [_paths_in(brief) for brief in briefs]
        return {
            folder: [number for number, paths in enumerate(named, 1) if folder.startswith(paths)]
            for folder in self.folders
        }


def _plain_cases(seed: int) -> list[_Case]:
    rng, markers = random.Random(seed), Markers(f"{seed} split")
    shapes = [(6, 3), (7, 3), (8, 5), (3, 1), (3, 3), (2, 4), (1, 1), (1, 3), (0, 2), (25, 12)]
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
        ([f"{a}/", f"{a}_old/", f"old_{a}/", f"{a.title()}/"], [f"{a}/tax/", f"{a}/web/"]),
        ([f"{a}/", f"{a.title()}/tax/", f"{b.upper()}/", f"{b}/tax/"], []),
        ([f"{b}/", f"{a}/{b}/", f"{c}/{b}/", f"{c}/{a}/"], [f"{c}/{b}/"]),
        ([f"{a}.2/", f"{a}x2/tax/", f"{a}/", f"{a}-2/", f".{a}/"], [f"{a}/tax/"]),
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
        "Pick any file in the project. How many siblings will search it? What does a sibling do "
        "if its brief names no folder?",
        "First reduce the list to the folders that are not inside another one, each once. Only "
        "then decide how many briefs there are, and deal the folders out like cards.",
        "Drop repeats. Drop each folder that starts with a different folder of the list.\n"
        "Take the smaller of `siblings` and the number of folders left.\n"
        "Brief i gets `shared` and every n-th folder from i on.",
    ),
)


def _plain(seed: int, evidence: Evidence) -> list[tuple[_Case, list[str]]]:
    return list(zip(_plain_cases(seed), (each["value"] for each in evidence["plain"]), strict=True))


def _every_call(seed: int, evidence: Evidence) -> Iterator[tuple[_Case, Attempt]]:
    cases = _plain_cases(seed) + _tangled_cases(seed)
    return zip(cases, evidence["plain"] + evidence["tangled"], strict=True)


def _gap(case: _Case, briefs: list[str]) -> str | None:
    for folder, owners in case.owners(briefs).items():
        if not owners:
            problem = f"{case} gave {folder} to nobody. Expected every folder in some brief."
            apart = [other.lower() for other in case.folders if not folder.startswith(other)]
            if folder.lower().startswith(tuple(apart)):
                problem += " Letter case counts: folders that differ in it are different folders."
            return problem
    return None


def _overlap(case: _Case, briefs: list[str]) -> str | None:
    for folder, owners in case.owners(briefs).items():
        if len(owners) > 1:
            return (
                f"{case} sends the siblings {owners} through {folder}. Expected one.\nA sibling "
                "searches every folder that its brief names, and all that is inside it."
            )
    return None


def _unevenness(case: _Case, briefs: list[str]) -> str | None:
    shares = [case.share_in(brief) for brief in briefs]
    expected = min(case.siblings, len(case.outermost))
    if len(briefs) != expected or 0 in shares:
        return (
            f"{case} returned {len(briefs)} briefs, with {shares} outermost folders. Expected "
            f"{expected}, none of them empty: a sibling with no folder searches everything."
        )
    if shares and max(shares) - min(shares) > 1:
        return f"{case} dealt out {shares} outermost folders. Shares may differ by one at most."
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


@exercise.check("Of separate folders, none is left out", 0, [returns_briefs])
def no_gap(seed: int, evidence: Evidence) -> str | None:
    return next(filter(None, (_gap(*each) for each in _plain(seed, evidence))), None)


@exercise.check("Of separate folders, none is searched twice", 2, [no_gap])
def no_overlap(seed: int, evidence: Evidence) -> str | None:
    return next(filter(None, (_overlap(*each) for each in _plain(seed, evidence))), None)


@exercise.check("Every brief holds the shared text", 1, [no_overlap])
def shared_text(seed: int, evidence: Evidence) -> str | None:
    for case, call in _every_call(seed, evidence):
        for brief in call["value"]:
            if case.shared not in brief:
                return (
                    f"{case} returned the brief {shown(brief)}, without `shared` word for word."
                    f"{alteration(case.shared, brief)}"
                )
    return None


@exercise.check("The shares are even, and none is empty", 2, [no_overlap])
def even_shares(seed: int, evidence: Evidence) -> str | None:
    return next(filter(None, (_unevenness(*each) for each in _plain(seed, evidence))), None)


@exercise.check("Repeated, nested and similar folders change nothing", 3, [no_overlap])
def nested_folders(seed: int, evidence: Evidence) -> str | None:
    for case, call in zip(_tangled_cases(seed), evidence["tangled"], strict=True):
        for fault in (_gap, _overlap, _unevenness):
            if problem := fault(case, call["value"]):
                return problem
    return None
