"""Tests that merged reports repeat nothing, believe only verified sources, and name the gaps."""

import json
import random
from dataclasses import dataclass, field
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.legacy import Exercise, Namespace
from cleanwindow.messages import Json
from cleanwindow.testing import Markers


class Evidence(TypedDict):
    calls: dict[str, Attempt]
    """By the name of the case."""


@dataclass
class _Case:
    scopes: list[str] = field(default_factory=list)
    runs: list[Json] = field(default_factory=list)
    expected: list[tuple[Any, bool, str]] = field(default_factory=list)
    """A finding and whether it is verified, or a scope and whether it is a gap, and why."""

    def run(self, scope: str, findings: list[Json], seen: list[Json], **rest: Any) -> None:
        lines = [f"{finding['source']}:    pay(order)" for finding in seen]
        outputs = ["\n".join(part) for part in (lines[:3], ["No matches."], lines[3:]) if part]
        report = {"findings": findings, "not_found": [], "confidence": "high"} | rest
        self.runs.append({"scope": scope, "report": report, "outputs": outputs})
        if scope not in self.scopes:
            self.scopes.append(scope)

    def expect(self, item: Any, answer: bool, why: str) -> Any:
        self.expected.append((item, answer, why))
        return item


def _repeats(seed: int) -> _Case:
    case, markers = _Case(), Markers(f"{seed} repeats")
    shared = {"claim": f"calls {markers.new()}", "source": "billing/pay.py:7"}
    changes = [{}, {"claim": f"calls {markers.new()}"}, {"source": "orders/pay.py:7"}]
    why = "It is verified. Other findings have the same claim or the same source, but not both."
    found = [case.expect(shared | change, True, why) for change in changes]
    invented = {"claim": f"calls {markers.new()}", "source": "docs/ghost.py:3"}
    absent = [f"no {markers.new()}" for _ in range(4)]
    case.run("billing/", found[:2], [shared], not_found=absent[:2])
    case.run("orders/", [shared, found[2], invented], [shared, found[2]], not_found=absent[1:3])
    case.run("docs/", [invented], [], not_found=absent[3:], confidence="low")
    return case


def _sources(seed: int) -> _Case:
    """No two findings have one claim or one source, so that merging cannot matter."""
    case, markers, rng = _Case(), Markers(f"{seed} sources"), random.Random(seed)

    def finding(source: str, verified: bool = True, why: str = "") -> Any:
        made = {"claim": f"calls {markers.new()}", "source": source}
        return case.expect(made, verified, why or "A line of its run's outputs starts with it.")

    line = rng.randrange(10, 90)
    real = [finding(f"billing/pay.py:{line + offset}") for offset in range(6)]
    page = finding("web/[id]/page.py:4")
    unsure = finding("jobs/run.py:5", True, "Its run has low confidence, but its outputs show it.")
    ghost = finding("billing/ghost.py:3", False, "No output shows that source.")
    shows = f"The outputs show billing/pay.py:{line}."
    near = [
        finding(f"billing/pay.py:{line + 100}", False, "The outputs show only other lines."),
        finding(f"billing/pay.py:{line // 10}", False, f"{shows} That is a different line."),
        finding(f"pay.py:{line}", False, f"{shows} That is a different file."),
    ]
    elsewhere = finding("web/tax.py:8", False, "Only another run's outputs show that source.")
    earlier = finding("jobs/old.py:2", False, "Only another run on the same scope shows it.")
    twice = finding("web/cart.py:6", True, "Of three runs, one verified it. That is enough.")
    case.run("jobs/", [unsure, twice], [unsure, earlier], confidence="low")
    case.run("web/", [page, twice], [elsewhere, page, twice])
    case.run("billing/", [ghost, *real, *near, elsewhere], real)
    case.run("jobs/", [earlier, twice], [])
    return case


def _gaps(seed: int) -> _Case:
    case, markers = _Case(), Markers(f"{seed} gaps")

    def scope(name: str, is_gap: bool, why: str) -> Any:
        return case.expect(f"{name}/", is_gap, why)

    def findings(folder: str, count: int) -> list[Json]:
        claim = f"calls {markers.new()}"
        return [{"claim": claim, "source": f"{folder}/pay{n}.py:9"} for n in range(count)]

    billing, orders, jobs = findings("billing", 1), findings("orders", 1), findings("jobs", 5)
    why = "Its run has high confidence, and all its findings are verified."
    case.run(scope("billing", False, why), billing, billing)
    why = "Its run has medium confidence, which is enough, and all its findings are verified."
    case.run(scope("orders", False, why), orders, orders, confidence="medium")
    why = "Its run found nothing, with high confidence. That is a result too."
    case.run(scope("docs", False, why), [], [], not_found=["no call in docs/"])
    case.run(scope("web", True, "Its only run has low confidence."), [], [], confidence="low")
    why = "One of the five findings of its only run is unverified."
    case.run(scope("jobs", True, why), jobs, jobs[:1] + jobs[2:])
    retried = scope("search", False, "It has three runs. The second is good, and one is enough.")
    for confidence in ("low", "high", "low"):
        case.run(retried, [], [], confidence=confidence)
    case.scopes.append(scope("mail", True, "It has no run at all."))
    return case


_CASES = {"repeats": _repeats, "sources": _sources, "gaps": _gaps}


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
        "When are two findings the same? And what must you see in a subagent's outputs to believe "
        "that it saw pay.py:1, and not pay.py:12?",
        "Keep the findings in a dict whose key is the claim and the source together. For each run, "
        "split its outputs into lines, and use startswith with the source and a colon.",
        "For each run, put each finding into a dict of verified ones or of unverified ones. "
        "If all were verified and the confidence is not low, the run is good.\n"
        "At the end, drop the unverified findings that another run verified. The gaps are the "
        "scopes with no good run.",
    ),
)


def _list_problem(call: Attempt, *keys: str) -> str | None:
    if not isinstance(call["value"], dict):
        return f"merge_reports {outcome_of(call)}\nExpected a dict of four lists."
    for key in keys:
        if key not in call["value"]:
            return f"merge_reports returned a dict without the key {key!r}."
        if not isinstance(call["value"][key], list):
            return f"merge_reports returned {shown(call['value'][key])} as {key!r}, not a list."
    return None


def _repeat(items: list[Any], key: str) -> str | None:
    for item in items:
        if items.count(item) > 1:
            return f"{key!r} holds {shown(item)} {items.count(item)} times. Expected it once."
    return None


def _stranger(items: list[Any], key: str, known: list[Any], what: str) -> str | None:
    strangers = [item for item in items if item not in known]
    return f"{key!r} holds {shown(strangers[0])}. Expected only {what}." if strangers else None


def _misplaced(items: list[Any], key: str, item: Any, belongs: bool, why: str) -> str | None:
    if (item in items) == belongs:
        return None
    return f"{shown(item)} {'is missing from' if belongs else 'should not be in'} {key!r}.\n{why}"


def _reported(case: _Case, key: str) -> list[Any]:
    return [item for run in case.runs for item in run["report"][key]]


@exercise.check("merge_reports returns a dict")
def four_lists(seed: int, evidence: Evidence) -> str | None:
    problems = [_list_problem(call) for call in evidence["calls"].values()]
    return problems[0] if all(problems) else None


@exercise.check("Each distinct finding is kept once", 2, [four_lists])
def each_finding_once(seed: int, evidence: Evidence) -> str | None:
    case, call = _repeats(seed), evidence["calls"]["repeats"]
    if problem := _list_problem(call, "findings"):
        return problem
    kept: list[Any] = []  # In which of the two lists is the business of `sources_are_checked`.
    for key in ("findings", "unverified"):
        items = [] if _list_problem(call, key) else call["value"][key]
        what = "findings as they were reported: dicts with a claim and a source"
        problem = _stranger(items, key, _reported(case, "findings"), what) or _repeat(items, key)
        if problem:
            return problem
        kept += items
    problems = (_misplaced(kept, "findings", *each) for each in case.expected)
    return next(filter(None, problems), None)


@exercise.check("What was not found is kept once", 1, [four_lists])
def not_found_once(seed: int, evidence: Evidence) -> str | None:
    call, key = evidence["calls"]["repeats"], "not_found"
    if problem := _list_problem(call, key):
        return problem
    items, entries = call["value"][key], _reported(_repeats(seed), key)
    why = "Keep the entries of every report, whatever its confidence and its findings."
    problems = [
        _stranger(items, key, entries, "the strings in the reports' not_found lists"),
        _repeat(items, key),
        *(_misplaced(items, key, entry, True, why) for entry in entries),
    ]
    return next(filter(None, problems), None)


@exercise.check("A finding is verified only if a tool showed its source", 3, [four_lists])
def sources_are_checked(seed: int, evidence: Evidence) -> str | None:
    call = evidence["calls"]["sources"]
    if problem := _list_problem(call, "findings", "unverified"):
        return problem
    for finding, verified, why in _sources(seed).expected:
        for key, belongs in (("findings", verified), ("unverified", not verified)):
            # A finding is known by its claim, since its form is the business of another check.
            items = [finding for each in call["value"][key] if finding["claim"] in str(each)]
            if problem := _misplaced(items, key, finding, belongs, why):
                return problem
    return None


@exercise.check("The gaps are named", 2, [four_lists])
def gaps_are_named(seed: int, evidence: Evidence) -> str | None:
    case, call = _gaps(seed), evidence["calls"]["gaps"]
    if problem := _list_problem(call, "gaps"):
        return problem
    gaps = call["value"]["gaps"]
    problems = [
        _stranger(gaps, "gaps", case.scopes, "strings from scopes"),
        *(_misplaced(gaps, "gaps", *each) for each in case.expected),
    ]
    return next(filter(None, problems), None)
