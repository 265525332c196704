"""Tests that merged reports repeat nothing, believe only verified sources, and name the gaps."""

import json
import random
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow.messages import Json
from cleanwindow.testing import Markers

_KEYS = ("findings", "unverified", "not_found", "gaps")


class Evidence(TypedDict):
    calls: dict[str, Attempt]
    """By the name of the case."""


@dataclass(frozen=True)
class _Case:
    scopes: list[str]
    runs: list[Json]
    expected: dict[str, list[Any]]
    reasons: dict[str, str]
    """Why a finding or a scope is what it is, by its `_identity`."""


def _identity(item: Any) -> str:
    return json.dumps(item, sort_keys=True)


def _run(scope: str, findings: list[Json], lines: list[str], **rest: Any) -> Json:
    report = {"findings": findings, "not_found": [], "confidence": "high"} | rest
    outputs = ["\n".join(part) for part in (lines[:2], ["No matches."], lines[2:]) if part]
    return {"scope": scope, "report": report, "outputs": outputs}


def _shown_by_grep(*findings: Json) -> list[str]:
    return [f"{finding['source']}:    pay(order)" for finding in findings]


def _honest(seed: int) -> _Case:
    markers = Markers(f"{seed} honest")
    a, b = scopes = [f"{area}_{markers.new()}/" for area in ("billing", "orders")]
    claim, none_a, none_b = (markers.new() for _ in range(3))
    shared = {"claim": claim, "source": f"{a}pay.py:7"}
    alike = [shared | {"claim": each} for each in (markers.new(), claim.upper(), f"{claim} ", "")]
    alike += [
        shared | {"source": each} for each in (f"{a}pay.py:8", f"{a}Pay.py:7", f"{b}pay.py:7")
    ]
    last = {"claim": markers.new(), "source": f"{b}pay.py:30"}
    second = [dict(reversed(shared.items())), alike[-1], last, alike[-1]]
    absent = [none_a, none_b, none_b.upper(), f"{none_b} "]
    runs = [
        _run(a, [shared, *alike], _shown_by_grep(*alike[-4:]), not_found=[none_a, none_a]),
        _run(b, second, _shown_by_grep(shared, alike[-1], last), not_found=absent),
    ]
    found = [shared, *alike, last]
    expected: Json = {"findings": found, "unverified": [], "not_found": absent, "gaps": []}
    repeat = "it is verified, and a repeat has exactly the same claim and source"
    reasons = {_identity(each): repeat for each in found}
    reasons |= {_identity(each): "its run is sound" for each in scopes}
    return _Case(scopes, runs, expected, reasons)


def _doubtful(seed: int) -> _Case:
    rng, markers = random.Random(seed), Markers(f"{seed} doubtful")
    reasons: dict[str, str] = {}

    def scope(reason: str, parent: str = "") -> str:
        name = f"{parent}area_{markers.new()}/"
        reasons[_identity(name)] = reason
        return name

    def finding(source: str, reason: str = "its own subagent's output shows it") -> Json:
        made = {"claim": f"calls {markers.new()}", "source": source}
        reasons[_identity(made)] = reason
        return made

    sound = scope("its run has medium confidence and only verified findings")
    empty = scope("its run found nothing, with high confidence")
    idle = scope("its run has high confidence, and no finding to verify")
    retried = scope("one of its runs is sound")
    outer = scope("it has no run, though a folder inside it has")
    inner = scope("its run is sound", outer)
    gaps = liar, borrower, unsure, two_runs, mostly_right, *_ = [
        scope("its run has unverified findings"),
        scope("its run claims what only another run's output shows"),
        scope("its run has low confidence"),
        scope("one of its runs has low confidence, and the other an unverified finding"),
        scope("one of its run's findings is unverified"),
        scope("it has no run"),
        scope("it has no run, though the folder around it has", sound),
        outer,
    ]
    borrowed = finding(
        f"{sound}pay.py:{rng.randrange(10, 99)}",
        "one run both reported and verified it. That other runs, earlier or later, report it "
        "without verifying it takes nothing away",
    )
    odd = finding(f"{sound}[id]/c++ (old).py:4")
    seen, hesitant = (finding(f"{name}pay.py:{rng.randrange(10, 99)}") for name in (liar, unsure))
    elsewhere = finding(f"{sound}tax.py:8", "only another subagent's output shows it")
    half = finding(f"{two_runs}pay.py:2", "only another run on the same scope shows it")
    verified = [finding(f"{mostly_right}pay.py:{line}") for line in range(1, 13)]
    slip = finding(f"{mostly_right}pay.py:13", "no output shows it")
    near_misses = {
        f"{liar}notes.py:1:# was {liar}a.py:5: pay()": "it is only mentioned in the text of a line",
        f"  {liar}b.py:5: pay()": "the line that shows it begins with spaces",
        f"{liar}c_py:5: pay()": "the output shows another character in place of the dot",
        f"{liar}D.py:5: pay()": "the output shows a path with a capital letter",
        f"{liar}e.py:5": "no colon follows it in the output",
        f"{liar}f.py:5 is missing": "no colon follows it in the output",
    }
    invented = [
        finding(f"{liar}ghost.py:3", "no output shows it"),
        finding(seen["source"][:-1], "the output shows a longer line number"),
        finding(f"{liar}pay.py:100", "the output shows another line of that file"),
        finding(seen["source"].removeprefix(liar), "the output shows a longer path"),
        elsewhere,
        finding(borrowed["source"], "the run that saw this source made another claim about it"),
        *map(finding, (f"{liar}{name}.py:5" for name in "abcdef"), near_misses.values()),
    ]
    lies = [invented[0], *invented, seen]
    runs = [
        _run(sound, [borrowed, odd], _shown_by_grep(elsewhere, borrowed, odd), confidence="medium"),
        _run(liar, lies, [*_shown_by_grep(seen), *near_misses], not_found=[liar]),
        _run(unsure, [hesitant], _shown_by_grep(hesitant), confidence="low", not_found=[unsure]),
        _run(two_runs, [], _shown_by_grep(half), confidence="low"),
        _run(two_runs, [half], ["No matches."]),
        _run(mostly_right, [*verified[:6], slip, *verified[6:]], _shown_by_grep(*verified)),
        _run(idle, [], []) | {"outputs": []},
        *(_run(name, [], ["No matches."]) for name in (empty, retried, inner)),
    ]
    rng.shuffle(runs)
    around = [
        _run(borrower, [borrowed], []),
        _run(retried, [], [], confidence="low", not_found=[retried]),
        _run(retried, invented[:1], []),
    ]
    expected: Json = {
        "findings": [borrowed, odd, seen, hesitant, *verified],
        "unverified": [*invented, half, slip],
        "not_found": [liar, unsure, retried],
        "gaps": gaps,
    }
    scopes = [sound, *gaps, empty, idle, retried, inner]
    return _Case(scopes, [*around, *runs, *around], expected, reasons)


def _nothing(seed: int) -> _Case:
    expected: Json = {key: [] for key in _KEYS} | {"gaps": ["app/"]}
    return _Case(["app/"], [], expected, {_identity("app/"): "it has no run"})


def _backwards(seed: int) -> _Case:
    case = _doubtful(seed)
    return replace(case, runs=case.runs[::-1])


_CASES = {"honest": _honest, "doubtful": _doubtful, "backwards": _backwards, "nothing": _nothing}


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def merge(case: _Case) -> Attempt:
        runs = json.loads(json.dumps(case.runs))
        return attempt(lambda: namespace["merge_reports"](case.scopes, runs))

    return {"calls": {name: merge(build(seed)) for name, build in _CASES.items()}}


exercise = Exercise(
    id="merge-reports",
    title="Merge the reports",
    names=("merge_reports",),
    scenario=scenario,
    hints=(
        "What makes two findings the same one? And what, exactly, would you have to see in a "
        "subagent's outputs to believe that it saw pay.py:1, and not pay.py:12?",
        "Key findings by claim and source together. For each run, build the set of path:line "
        "prefixes of its own output lines, and test membership in that set, not in the text.",
        "For each run: sort its findings into a dict of verified and a dict of doubtful ones. If "
        "none was doubtful and the confidence is not low, its scope is covered.\n"
        "At the end: drop the doubtful findings that another run verified. The gaps are the "
        "scopes that were never covered.",
    ),
)


def _difference(seed: int, evidence: Evidence, name: str, key: str) -> str | None:
    case = _CASES[name](seed)
    got = Counter(map(_identity, evidence["calls"][name]["value"][key]))
    expected = Counter(map(_identity, case.expected[key]))
    for text in [*(got - expected), *(expected - got)]:
        item, reason = json.loads(text), case.reasons.get(text)
        because = f": {reason}" if reason and key != "not_found" else ""
        return (
            f"In what merge_reports returned, {key!r} holds {shown(item)} {got[text]} time(s).\n"
            f"Expected {expected[text]}{because}."
        )
    return None


def _first_difference(seed: int, evidence: Evidence, names: list[str], *keys: str) -> str | None:
    differences = (_difference(seed, evidence, name, key) for name in names for key in keys)
    return next(filter(None, differences), None)


@exercise.check("merge_reports returns four lists")
def four_lists(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["calls"].values():
        value = call["value"] if isinstance(call["value"], dict) else {}
        if set(value) != set(_KEYS) or not all(isinstance(each, list) for each in value.values()):
            return f"merge_reports {outcome_of(call)}\nExpected a dict of just the lists {_KEYS}."
    return None


@exercise.check("Each distinct finding is kept once", 2, [four_lists])
def each_finding_once(seed: int, evidence: Evidence) -> str | None:
    return _first_difference(seed, evidence, ["honest", "nothing"], "findings", "unverified")


@exercise.check("What was not found is kept once", 1, [four_lists])
def not_found_once(seed: int, evidence: Evidence) -> str | None:
    return _first_difference(seed, evidence, list(_CASES), "not_found")


@exercise.check("Only sources that a tool showed are believed", 3, [four_lists])
def sources_are_checked(seed: int, evidence: Evidence) -> str | None:
    return _first_difference(seed, evidence, ["doubtful", "backwards"], "findings", "unverified")


@exercise.check("The gaps are named", 2, [four_lists])
def gaps_are_named(seed: int, evidence: Evidence) -> str | None:
    return _first_difference(seed, evidence, list(_CASES), "gaps")
