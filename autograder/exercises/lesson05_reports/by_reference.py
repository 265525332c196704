"""Tests that bulk stays in a store, and that only the references given out can fetch it."""

import tempfile
from copy import deepcopy
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow import ToolError, estimate_tokens
from cleanwindow.messages import Json
from cleanwindow.testing import Markers

LONGEST_REFERENCE = 100
_PAGES = [(0, 1000), (0, 2), (3, 4), (5, 1), (0, 0), (3, 0), (118, 5), (120, 3), (500, 1)]
_CONFIDENCES = ("medium", "high", "low")
_REFUSED = "(ToolError)"


class Stored(Attempt):
    changed: bool
    """Whether the call changed the report that it was given."""


class BadFetch(Attempt):
    reference: str
    what: str
    """Words for what is wrong with the reference."""


class Evidence(TypedDict):
    stored: list[Stored]
    pages: list[list[Attempt]]
    """For each reference that was given out, a fetch of each of `_PAGES`."""
    bad_fetches: list[BadFetch]


def _cases(seed: int) -> list[tuple[Json, int]]:
    """Reports, each with its `keep`. The first two differ only in their last finding."""
    markers = Markers(f"{seed} bulk")

    def findings(count: int) -> list[Json]:
        return [
            {"claim": f'says "café",\nthen {markers.new()}', "source": f"app/menu.py:{line}"}
            for line in range(1, count + 1)
        ]

    bulk, repeats = findings(119), findings(2) * 3
    shapes = [(bulk + findings(1), 3), (bulk + findings(1), 3), (repeats, 5), (repeats, 1)]
    shapes += [(findings(1), 0), (bulk, 60), (findings(5), 5), (findings(1), 3), ([], 3), ([], 0)]
    absent = ["nothing in web/", markers.new(), markers.new()] * 2
    return [
        ({"findings": each, "not_found": absent[index:], "confidence": confidence}, keep)
        for index, ((each, keep), confidence) in enumerate(zip(shapes, cycle(_CONFIDENCES)))
    ]


def _is_bulky(report: Json, keep: int) -> bool:
    return len(report["findings"]) > keep


def _bad_references(
    reference: str, foreign: str, store: Path, other: Path
) -> list[tuple[str, str]]:
    """Strings to try on `store`, which gave out `reference`, as `other` gave out `foreign`."""
    own, others = (sorted(folder.rglob("*")) for folder in (store, other))
    # Not another letter case: whether that finds a file depends on the disk.
    near = [f" {reference}", f"{reference}\n", f"`{reference}`"]
    near += [reference[:-1], reference[1:], f"{reference}0", f"{reference}.json"]
    near += [reference.rpartition(".")[0], f"./{reference}", f"../{other.name}/{reference}"]
    wildcards = ["*", "%", ".*", *(reference[:-1] + each for each in "*?%_")]
    kinds = {
        "that was never given out": ["nothing-here", "", ".", "..", "a\0b", "long" * 100],
        "with a wildcard": wildcards,
        "from another store": [foreign],
        "that climbs into another store": [f"../{other.name}/{foreign}"],
        "that is a path into another store": [f"{other}/{foreign}", *map(str, others)],
        f"that is nearly {reference!r}": near,
        "that only names a file of the store": [
            name for file in own for name in (file.name, file.stem, str(file))
        ],
    }
    return [(what, bad) for what, references in kinds.items() for bad in references]


def _reference_in(call: Attempt) -> Any:
    return call["value"].get("reference") if isinstance(call["value"], dict) else None


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def shelve(report: Json, folder: Path, keep: int) -> Stored:
        given = deepcopy(report)
        call = attempt(lambda: namespace["shelve_findings"](given, folder, keep))
        folder.mkdir(exist_ok=True)  # An answer may have removed it.
        return {**call, "changed": attempt(lambda: given)["value"] != report}

    def fetch(reference: Any, folder: Path, start: int, count: int) -> Any:
        try:
            return namespace["fetch_findings"](reference, folder, start, count)
        except ToolError:
            return _REFUSED

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as top:
        store, moved, other = (Path(top, name) for name in ("store", "moved", "other"))
        store.mkdir()
        other.mkdir()
        stored = [shelve(report, store, keep) for report, keep in _cases(seed)]
        references = list(map(_reference_in, stored))
        foreign = str(_reference_in(shelve(_cases(seed + 1)[0][0], other, 3)))
        store.rename(moved)
        pages = [
            [attempt(partial(fetch, reference, moved, *page)) for page in _PAGES]
            for reference in references
            if reference
        ]
        bad_fetches: list[BadFetch] = [
            {**attempt(partial(fetch, bad, moved, 0, count)), "what": what, "reference": bad}
            for what, bad in _bad_references(str(references[0]), foreign, moved, other)
            if bad not in references or what == "from another store"
            for count in (2, 0)
        ]
    return {"stored": stored, "pages": pages, "bad_fetches": bad_fetches}


exercise = Exercise(
    id="by-reference",
    title="Send bulk by reference",
    names=("shelve_findings", "fetch_findings"),
    scenario=scenario,
    hints=(
        "A reference is a promise that somebody else can get the same findings later. What could "
        "break it: a second report, a moved folder, a model that mistypes it?",
        "Let the reference be a file's name, not its path, and make the name differ whenever the "
        "findings do. When fetching, look the name up among the folder's files instead of joining "
        "it to the folder.",
        "shelve_findings: if there are more than `keep`, write them all as JSON under a name "
        "from uuid or a hash. Return a new dict.\n"
        "fetch_findings: raise ToolError unless the folder has a file of exactly that name. Load "
        "it, and return the slice from start to start + count.",
    ),
)


def _call(report: Json, keep: int) -> str:
    return f"For {len(report['findings'])} findings and keep={keep}, shelve_findings"


@exercise.check("shelve_findings returns a new report")
def returns_a_report(seed: int, evidence: Evidence) -> str | None:
    for (report, keep), call in zip(_cases(seed), evidence["stored"], strict=True):
        value, keys = call["value"], [*report, "total", "reference"]
        if call["error"]:
            return f"{_call(report, keep)} raised {call['error']}"
        if not isinstance(value, dict) or set(value) != set(keys):
            got = f"the keys {shown(list(value))}" if isinstance(value, dict) else shown(value)
            return f"{_call(report, keep)} returned {got}. Expected a dict with the keys {keys}."
        if call["changed"]:
            return f"{_call(report, keep)} changed the report that it was given. Build a new one."
    return None


@exercise.check("Only the first findings travel", 2, [returns_a_report])
def bulk_stays_behind(seed: int, evidence: Evidence) -> str | None:
    for (report, keep), call in zip(_cases(seed), evidence["stored"], strict=True):
        value, findings = call["value"], report["findings"]
        if value["findings"] != findings[:keep]:
            return (
                f"{_call(report, keep)} sent {estimate_tokens(str(value['findings'])):,} tokens of "
                f"findings inline. Expected the first {len(findings[:keep])}, unchanged."
            )
        for key, expected in (report | {"total": len(findings)}).items():
            if key != "findings" and value[key] != expected:
                return f"{_call(report, keep)} gave {shown(value[key])} as {key}, not {expected!r}."
        reference = value["reference"]
        fits = isinstance(reference, str) and 0 < len(reference) <= LONGEST_REFERENCE
        if not (fits if _is_bulky(report, keep) else reference is None):
            return (
                f"{_call(report, keep)} gave the reference {shown(reference)}. Expected a string "
                f"of up to {LONGEST_REFERENCE} characters if anything was left out, else None."
            )
    return None


@exercise.check("Every reference resolves", 3, [bulk_stays_behind])
def references_resolve(seed: int, evidence: Evidence) -> str | None:
    bulky = [report for report, keep in _cases(seed) if _is_bulky(report, keep)]
    for report, pages in zip(bulky, evidence["pages"], strict=True):
        for (start, count), call in zip(_PAGES, pages, strict=True):
            expected = report["findings"][start : start + count]
            if call["value"] != expected:
                return (
                    f"After more reports were shelved and the folder was moved, fetch_findings "
                    f"with start={start} and count={count} {_fetched(call)}\nExpected "
                    f"{len(expected)} of that report's {len(report['findings'])} findings."
                    f"{_first_difference(call['value'], expected)} Look at what you store, at "
                    "whether two reports can get one name, and at the slice."
                )
    return None


@exercise.check("Any other reference is a ToolError", 2, [references_resolve])
def strays_are_refused(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["bad_fetches"]:
        if call["value"] != _REFUSED:
            return (
                f"For {shown(call['reference'])}, a reference {call['what']}, fetch_findings "
                f"{_fetched(call)}\nExpected a ToolError, which the loop can hand back to the "
                "model. Look at how you name a report, and at how you look the name up."
            )
    return None


def _first_difference(value: Any, expected: list[Json]) -> str:
    pairs = zip(value if isinstance(value, list) else [], expected, strict=False)
    for index, (got, wanted) in enumerate(pairs):
        if got != wanted:
            return f" At index {index} yours has {shown(got)} in place of {shown(wanted)}."
    return ""


def _fetched(call: Attempt) -> str:
    if call["value"] == _REFUSED:
        return "raised ToolError."
    if isinstance(call["value"], list):
        return f"returned {len(call['value'])} findings: {shown(call['value'])}"
    return outcome_of(call)
