"""Tests that bulk stays in a store, and that a reference fetches only from that store."""

import tempfile
from copy import deepcopy
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.legacy import Exercise, Namespace
from cleanwindow import ToolError
from cleanwindow.messages import Json
from cleanwindow.testing import Markers, leaked

LONGEST_REFERENCE = 300
_PAGES = [(0, 1000), (0, 2), (3, 4), (5, 1), (38, 5), (500, 1)]
_CONFIDENCES = ("medium", "high", "low")
_REFUSED = "(ToolError)"


class BadFetch(Attempt):
    reference: str
    is_a_path: bool
    """Whether it leads out of the folder. If not, it is made up."""


class Evidence(TypedDict):
    stored: list[Attempt]
    wrote_a_file: bool
    pages: list[list[Attempt]]
    """For each report, a fetch of each of `_PAGES`, if it got a reference."""
    bad_fetches: list[BadFetch]


def _cases(seed: int) -> list[tuple[Json, int]]:
    """Reports, each with its `keep`. The first two differ only in their claims."""
    markers = Markers(f"{seed} bulk")

    def report(count: int, confidence: str) -> Json:
        findings = [
            {"claim": f"calls {markers.new()}", "source": f"app/menu.py:{line}"}
            for line in range(1, count + 1)
        ]
        absent = [f"no {markers.new()}" for _ in range(4)]
        return {"findings": findings, "not_found": absent, "confidence": confidence}

    shapes = [(40, 3), (40, 3), (6, 5), (1, 0), (5, 5), (1, 3), (0, 3)]
    return [(report(count, each), keep) for (count, keep), each in zip(shapes, cycle(_CONFIDENCES))]


def _reference_in(call: Attempt) -> Any:
    return call["value"].get("reference") if isinstance(call["value"], dict) else None


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def shelve(report: Json, folder: Path, keep: int) -> Attempt:
        call = attempt(lambda: namespace["shelve_findings"](deepcopy(report), folder, keep))
        folder.mkdir(exist_ok=True)  # An answer may have removed it.
        return call

    def fetch(reference: Any, folder: Path, start: int, count: int) -> Any:
        try:
            return namespace["fetch_findings"](reference, folder, start, count)
        except ToolError:
            return _REFUSED

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as top:
        store, other = Path(top, "store"), Path(top, "private")
        store.mkdir()
        other.mkdir()
        stored = [shelve(report, store, keep) for report, keep in _cases(seed)]
        pages = [
            [attempt(partial(fetch, reference, store, *page)) for page in _PAGES if reference]
            for reference in map(_reference_in, stored)
        ]
        # A report of the learner's own making, so that a path which gets out finds one to read.
        foreign = _reference_in(shelve(_cases(seed + 1)[0][0], other, 3))
        paths = [f"../{other.name}/{foreign}", f"{other}/{foreign}", *map(str, other.iterdir())]
        bad_fetches: list[BadFetch] = [
            {
                **attempt(partial(fetch, bad, store, 0, 2)),
                "reference": bad,
                "is_a_path": bad in paths,
            }
            for bad in ["no-such-report", "no-such-report.json", *paths]
        ]
        wrote_a_file = any(path.is_file() for path in store.rglob("*"))
    return Evidence(stored=stored, wrote_a_file=wrote_a_file, pages=pages, bad_fetches=bad_fetches)


exercise = Exercise(
    id="by-reference",
    title="Send bulk by reference",
    names=("shelve_findings", "fetch_findings"),
    scenario=scenario,
    hints=(
        "A reference promises that somebody else can get the same findings later. Could a second "
        "report break that promise? What could a model read if it sent a path as the reference?",
        "Use a file's name as the reference, and make each name new with uuid.uuid4(). When you "
        "fetch, first test whether the name is among the names of the folder's files.",
        "shelve_findings: write all the findings as JSON to a file with a new name. Return the "
        "report with the first `keep` findings, the total, and that name.\n"
        "fetch_findings: raise ToolError unless folder.iterdir() has a file with that name. Load "
        "it, and return the slice from start to start + count.",
    ),
)


def _call(report: Json, keep: int) -> str:
    return f"For {len(report['findings'])} findings and keep={keep}, shelve_findings"


def _fetched(call: Attempt) -> str:
    return "raised ToolError." if call["value"] == _REFUSED else outcome_of(call)


def _places(findings: Any, report: Json) -> str | None:
    """Words for which of a report's findings these are, if they all come from it."""
    if not isinstance(findings, list) or any(each not in report["findings"] for each in findings):
        return None
    if not findings:
        return "no findings"
    first = report["findings"].index(findings[0])
    stop = first + len(findings)
    return f"findings[{first}:{stop}]" if findings == report["findings"][first:stop] else None


def _shelving_problem(report: Json, keep: int, call: Attempt) -> str | None:
    value, findings = call["value"], report["findings"]
    if not isinstance(value, dict):
        return f"{outcome_of(call)}\nExpected a report."
    for key, expected in (report | {"findings": findings[:keep], "total": len(findings)}).items():
        if key not in value:
            return f"returned a dict without the key {key!r}."
        if value[key] != expected:
            got, wanted = (_places(each, report) or shown(each) for each in (value[key], expected))
            return f"returned {got} as {key!r}. Expected {wanted}."
    for key in value:
        if leaked(findings[keep:], value[key]):
            return f"returned the other findings inside {key!r}, so they reach the main window."
    reference = value.get("reference")
    is_short = isinstance(reference, str) and 0 < len(reference) <= LONGEST_REFERENCE
    if findings[keep:] and not is_short:
        return f"returned {shown(reference)} as 'reference'. Expected a short string."
    return None


@exercise.check("shelve_findings returns a report")
def returns_a_report(seed: int, evidence: Evidence) -> str | None:
    if isinstance((call := evidence["stored"][0])["value"], dict):
        return None
    return f"{_call(*_cases(seed)[0])} {outcome_of(call)}\nExpected a dict."


@exercise.check("The short report has only the first findings", 2, [returns_a_report])
def bulk_stays_behind(seed: int, evidence: Evidence) -> str | None:
    for (report, keep), call in zip(_cases(seed), evidence["stored"], strict=True):
        if problem := _shelving_problem(report, keep, call):
            return f"{_call(report, keep)} {problem}"
    return None


@exercise.check("fetch_findings accepts a reference", 0, [returns_a_report])
def accepts_a_reference(seed: int, evidence: Evidence) -> str | None:
    if not (pages := evidence["pages"][0]):
        return f"{_call(*_cases(seed)[0])} returned no reference, so there is nothing to fetch."
    if all(call["error"] or call["value"] in (None, _REFUSED) for call in pages):
        reference = shown(_reference_in(evidence["stored"][0]))
        files = "" if evidence["wrote_a_file"] else " shelve_findings wrote no file in the folder."
        return (
            f"For the reference {reference}, which shelve_findings returned, fetch_findings "
            f"{_fetched(pages[0])}\nExpected a list of findings.{files}"
        )
    return None


@exercise.check("A reference gives the right findings", 3, [accepts_a_reference])
def references_resolve(seed: int, evidence: Evidence) -> str | None:
    if not evidence["wrote_a_file"]:
        return "shelve_findings wrote no file in the folder, so a new kernel could fetch nothing."
    cases = _cases(seed)
    for index, ((report, _), pages) in enumerate(zip(cases, evidence["pages"], strict=True)):
        for (start, count), call in zip(_PAGES, pages, strict=False):
            expected = report["findings"][start : start + count]
            if call["value"] == expected:
                continue
            called = (
                f"For a report with {len(report['findings'])} findings, fetch_findings with "
                f"start={start} and count={count}"
            )
            if leaked([later for later, _ in cases[index + 1 :]], call["value"]):
                return (
                    f"{called} returned findings of a report that was stored later.\n"
                    "Give each report a name of its own."
                )
            places = _places(call["value"], report)
            got = f"returned {places}." if places else _fetched(call)
            return f"{called} {got}\nExpected {_places(expected, report)} of the whole report."
    return None


@exercise.check("Any other reference is a ToolError", 2, [accepts_a_reference])
def strays_are_refused(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["bad_fetches"]:
        if call["value"] != _REFUSED:
            what, why = (
                ("a path that leads out of the folder", "A model must not reach other files.")
                if call["is_a_path"]
                else ("a made-up reference", "The agent loop sends that error to the model.")
            )
            return (
                f"For {shown(call['reference'])}, {what}, fetch_findings {_fetched(call)}\n"
                f"Expected a ToolError. {why}"
            )
    return None
