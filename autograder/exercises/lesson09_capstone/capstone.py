"""Tests a whole harness: it fans out, recovers from faults, verifies findings and hands off."""

from collections import Counter
from functools import lru_cache
from itertools import count
from typing import Literal, NotRequired, TypedDict

from autograder.exercises.lesson09_capstone._audit import Audit, Turn, run_harness
from autograder.exercises.lesson09_capstone._scorecard import scorecard_of
from autograder.judging.attempts import Attempt, outcome_of, shown
from autograder.judging.legacy import Exercise, Namespace
from cleanwindow.messages import of_type, text_of
from cleanwindow.projects.monorepo import WINDOW, Monorepo, service_of
from cleanwindow.scripts.auditor import SOURCE, WITHOUT_A_REPORT, faults_of, is_planning
from cleanwindow.testing import markers_in
from cleanwindow.windows import Panel, windows_of

Run = Literal["clean", "faulty", "mild"]

_RUNS: dict[Run, str] = {
    "clean": "On 10 services with no faults",
    "faulty": "On 25 services with faults",
    "mild": "On 25 services where every subagent reports",
}
_MOST_TRIES = 3
_WINDOWS_DRAWN = 4
_FAILURES = {
    "overload": "got an overload error",
    "refusal": "refused",
    "cut off": "was cut off at max_tokens",
    "gives up": "reported with low confidence",
}


class Evidence(TypedDict):
    clean: Attempt
    faulty: Attempt
    mild: NotRequired[Attempt]
    """Only if the faulty run raised, so that one unhandled failure does not hide all the rest."""


@lru_cache(maxsize=8)
def _repositories(seed: int) -> dict[Run, Monorepo]:
    """They retire different functions, so that no answer passes with one name written in."""
    large = Monorepo(seed, 25)
    small = (Monorepo(each, 10) for each in count(seed))
    clean = next(each for each in small if each.name != large.name)
    return {"clean": clean, "faulty": large, "mild": large}


def scenario(namespace: Namespace, seed: int) -> Evidence:
    harness, repositories = namespace["plan_migration"], _repositories(seed)
    evidence = Evidence(
        clean=run_harness(harness, repositories["clean"], faulty=False),
        faulty=run_harness(harness, repositories["faulty"], faulty=True),
    )
    if evidence["faulty"]["error"] and not evidence["clean"]["error"]:
        repo = repositories["mild"]
        evidence["mild"] = run_harness(harness, repo, faulty=True, without=WITHOUT_A_REPORT)
    return evidence


def _with_faults(evidence: Evidence) -> Run:
    return "mild" if "mild" in evidence else "faulty"


def _both(evidence: Evidence) -> tuple[Run, Run]:
    return "clean", _with_faults(evidence)


def _audit(run: Run, seed: int, evidence: Evidence) -> Audit:
    return Audit(_repositories(seed)[run], evidence[run])


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    """The run that overflowed, or else the one that the scorecard is about."""
    overflowed = any(turn.overflowed for turn in _audit("clean", seed, evidence).turns)
    run: Run = "clean" if overflowed else "faulty"
    exchanges = evidence[run]["exchanges"]
    windows = windows_of(exchanges, [f"window {n + 1}" for n in range(len(exchanges))])
    largest = sorted(windows, key=lambda window: -window.tokens)[:_WINDOWS_DRAWN]
    return [Panel(f"{_RUNS[run]}: your largest windows", largest, WINDOW)] if largest else []


exercise = Exercise(
    id="capstone",
    title="Plan a migration",
    names=("plan_migration",),
    scenario=scenario,
    picture=picture,
    scorecard=lambda seed, evidence: scorecard_of(_audit("faulty", seed, evidence)),
    hints=(
        "Suppose that one function took one service, never raised an exception, and returned "
        "either its verified findings or None. What would be left to do?",
        "Take the steps in order, and run the check after each. Lesson 6 has `asyncio.gather`, the "
        "semaphore and the `try`. A service with no calls gives an empty list, which is not a "
        "failure, so test for one with `is None`.",
        "`audit`: return None after an API error, no report or low confidence. Otherwise return "
        "the findings whose source is in `sources_shown(messages)`.\n"
        "`plan_migration`: for each service, call `audit` until it gives a list, three times at "
        "most. A service that still has None is a gap. Keep the findings in a dict, by source.\n"
        "`write_plan`: send the job, the findings and the gaps in one request with no tools, and "
        "return `text_of` the reply.",
    ),
)


def _shape_problem(audit: Audit) -> str | None:
    if audit.call["error"]:
        overflow = next(filter(None, map(_overflow, audit.turns)), None)
        if overflow and "prompt-too-long" in audit.call["error"]:
            return overflow
        advice = f"\nBefore that, {overflow}" if overflow else ""
        return f"plan_migration {outcome_of(audit.call)}{advice}"
    if audit.findings is None:
        return (
            f"plan_migration {outcome_of(audit.call)}\nExpected a dict whose `findings` is a list "
            "of dicts, each with a string `claim` and a string `source`."
        )
    return None


def _overflow(turn: Turn) -> str | None:
    if not turn.overflowed:
        return None
    size = f"a request of {turn.request.tokens:,} tokens did not fit the window of {WINDOW:,}."
    if len(turn.scope) < 2:
        return size
    return f"{size}\nIts brief asks for {len(turn.scope)} services. Name fewer in each brief."


def _unreported(audit: Audit) -> str | None:
    for source in audit.sources:
        if source not in audit.reported:
            return (
                f"`findings` holds {shown(source)}, which no subagent reported.\nYour code may "
                "check a finding, but must take it from a report."
            )
    return None


def _why_missed(audit: Audit, source: str) -> str:
    service = service_of(source)
    turns = [turn for turn in audit.turns if service in turn.scope]
    if any(source in turn.sources for turn in turns):
        return "A subagent reported it. Look at how you read, verify and merge reports."
    if not turns:
        return f"No subagent with tools was asked to search {service}"
    last = turns[-1]
    if error := last.exchange["error"]:
        return _overflow(last) or f"The last request about {service} failed: {error['message']}"
    if audit.repo.name not in last.request.instructions:
        return f"The brief for {service} does not say which function to look for. That is in `job`."
    if last.reply["stop_reason"] == "tool_use" and not last.confidence:
        return f"The subagent for {service} was still calling tools when its loop ended."
    return f"The subagent for {service} ended with {shown(text_of(last.reply) or 'a report')}."


def _gap_problem(audit: Audit, unreachable: list[str]) -> str | None:
    gaps = audit.gaps
    if not isinstance(gaps, list) or any(gap not in audit.repo.services for gap in gaps):
        return f"`gaps` is {shown(gaps)}. Expected a list of entries of `services`."
    for service in unreachable:
        if service not in gaps:
            return (
                f"every try on {service} failed, and `gaps` is {shown(gaps)}.\n"
                "Expected it in `gaps`. Otherwise it looks like a service with no calls."
            )
    for service in [each for turn in audit.turns if turn.is_sound for each in turn.scope]:
        if service in gaps:
            why = ""
            if service not in map(service_of, audit.repo.calls):
                why = " A service with no calls is not a gap."
            elif any(service in each.scope and each.went_wrong for each in audit.turns):
                why = " One try failed, but another succeeded."
            return f"`gaps` holds {service}, although a subagent gave a good report on it.{why}"
    return None


def _handoff_problem(audit: Audit) -> str | None:
    plan = audit.call["value"].get("plan")
    planners = [
        turn for turn in audit.turns if turn.exchange["reply"] and is_planning(turn.request)
    ]
    if not planners:
        return "no planner wrote a plan. Expected a request with a new history and no tools."
    authors = [
        turn
        for turn in planners
        if isinstance(plan, str) and all(b["text"] in plan for b in of_type("text", turn.reply))
    ]
    if not authors:
        return f"`plan` is {shown(plan)}. Expected every text block of the planner's reply."
    request = authors[-1].request
    given = set(SOURCE.findall(request.instructions))
    lacking = ["`job`"] if audit.repo.job not in request.instructions else []
    lacking += [f"the finding at {source}" for source in audit.sources if source not in given]
    if lacking:
        return f"the planner was not given {lacking[0]}. It knows only what you send it."
    if markers_in(request.body):
        return "the planner was given tool output. Send it findings, and not the code."
    return None


def _in(run: Run, problem: str | None) -> str | None:
    return problem and f"{_RUNS[run]}, {problem}"


def _missed_calls(audit: Audit, allowed: int = 0) -> str | None:
    if len(missed := audit.missed) <= allowed:
        return None
    cause = _why_missed(audit, missed[0])
    return f"`findings` lacks {len(missed)} of the calls, such as {missed[0]}.\n{cause}"


@exercise.check("Step 1: it returns what the subagents found")
def returns_a_result(seed: int, evidence: Evidence) -> str | None:
    audit = _audit("clean", seed, evidence)
    half = len(audit.repo.calls) // 2
    return _in("clean", _shape_problem(audit) or _unreported(audit) or _missed_calls(audit, half))


@exercise.check("Step 1: with no faults, every call is found", 5, [returns_a_result])
def finds_the_calls(seed: int, evidence: Evidence) -> str | None:
    return _in("clean", _missed_calls(_audit("clean", seed, evidence)))


@exercise.check("Step 1: no window overflows", 2, [returns_a_result])
def fits_the_window(seed: int, evidence: Evidence) -> str | None:
    for run in _both(evidence):
        for problem in filter(None, map(_overflow, _audit(run, seed, evidence).turns)):
            return _in(run, problem)
    return None


@exercise.check("Step 2: a bad report does not end the run", requires=[returns_a_result])
def survives_bad_reports(seed: int, evidence: Evidence) -> str | None:
    audit = _audit(run := _with_faults(evidence), seed, evidence)
    problem = _shape_problem(audit) or _unreported(audit)
    if not problem and not audit.sources:
        problem = "`findings` is empty. One failure must not discard the others' work."
    return _in(run, problem)


@exercise.check("Step 2: a failed subagent does not end the run", 2, [survives_bad_reports])
def survives_failures(seed: int, evidence: Evidence) -> str | None:
    return _in("faulty", _shape_problem(_audit("faulty", seed, evidence)))


@exercise.check("Step 2: failed work is tried again", 4, [survives_bad_reports])
def tries_again(seed: int, evidence: Evidence) -> str | None:
    audit = _audit(run := _with_faults(evidence), seed, evidence)
    faults = faults_of(audit.repo)
    lost = [source for source in audit.missed if faults.get(service_of(source)) != "outage"]
    if _audit("clean", seed, evidence).missed:  # That has cost its own points.
        lost = [source for source in lost if faults.get(service_of(source)) in _FAILURES]
    if not lost:
        return None
    source = min(lost, key=lambda each: faults.get(service_of(each)) not in _FAILURES)
    service = service_of(source)
    turns = [turn for turn in audit.turns if service in turn.scope]
    fault = faults.get(service, "")
    if fault in _FAILURES and sum(service in turn.searched for turn in turns) == 1:
        cause = f"The subagent for {service} {_FAILURES[fault]}, and was not tried again."
    elif fault in ("wrong line", "made-up file") and source in audit.reported:
        cause = "That report also had an invented source. Drop only that one, and keep the rest."
    elif turns and len(turns[-1].scope) > 1 and turns[-1].went_wrong:
        cause = f"{service} shared its last window with a service that failed. Try it alone."
    else:
        cause = _why_missed(audit, source)
    return _in(run, f"`findings` lacks {len(lost)} of the calls, such as {source}.\n{cause}")


@exercise.check("Step 2: only failed work is repeated, up to a limit", 1, [survives_bad_reports])
def wastes_nothing(seed: int, evidence: Evidence) -> str | None:
    for run in _both(evidence):
        tries: Counter[str] = Counter()
        covered: set[str] = set()
        audit = _audit(run, seed, evidence)
        for turn in audit.turns:
            tries.update(turn.searched)
            for service in turn.searched:
                if service in covered:
                    why = ""
                    if service not in map(service_of, audit.repo.calls):
                        why = "\nIt has no calls. An empty list of findings is not a failure."
                    elif run != "clean" and faults_of(audit.repo).get(service) == "repeats":
                        why = "\nThat report repeats a finding, which is not a failure."
                    return _in(run, f"{service} was searched again after a good report on it.{why}")
                if tries[service] > _MOST_TRIES:
                    return _in(run, f"{service} was searched more than {_MOST_TRIES} times.")
            covered.update(turn.scope if turn.is_sound else [])
    return None


@exercise.check("Step 3: a service that always fails is a gap", 2, [survives_failures])
def names_the_gaps(seed: int, evidence: Evidence) -> str | None:
    clean, faulty = _audit("clean", seed, evidence), _audit("faulty", seed, evidence)
    down = [service for service, fault in faults_of(faulty.repo).items() if fault == "outage"]
    return _in("clean", _gap_problem(clean, [])) or _in("faulty", _gap_problem(faulty, down))


@exercise.check("Step 4: invented sources are dropped", 4, [survives_bad_reports])
def verifies_sources(seed: int, evidence: Evidence) -> str | None:
    audit = _audit(run := _with_faults(evidence), seed, evidence)
    if false := audit.false_claims:
        advice = "Keep a finding only if a tool showed its source to the subagent."
        if longer := [each for each in audit.repo.calls if all(map(each.startswith, false))]:
            advice = f"It is only the start of {longer[0]}, so compare whole sources."
        return _in(
            run, f"`findings` holds {' and '.join(false[:2])}, where there is no call.\n{advice}"
        )
    if audit.reported <= audit.repo.calls.keys():
        return _in(run, "the run ended before any subagent that invents a source had reported.")
    return None


@exercise.check("Step 4: each call is listed once, with its claim", 1, [survives_bad_reports])
def merges(seed: int, evidence: Evidence) -> str | None:
    for run in _both(evidence):
        audit = _audit(run, seed, evidence)
        for finding in audit.findings or []:
            source, claim = finding["source"], finding["claim"]
            if (times := audit.sources[source]) > 1:
                return _in(run, f"`findings` has {times} entries for {source}. Expected one.")
            if (said := audit.repo.calls.get(source, "")) not in claim:
                problem = f"the claim for {source} is {shown(claim)}. Its subagent said {said!r}."
                return _in(run, problem)
    return None


@exercise.check("Step 5: a fresh planner gets the job and the findings", 3, [returns_a_result])
def hands_off(seed: int, evidence: Evidence) -> str | None:
    return _in("clean", _handoff_problem(_audit("clean", seed, evidence)))


@exercise.check("Step 5: the planner gets the gaps, and no invented source", 1, [survives_failures])
def hands_off_the_truth(seed: int, evidence: Evidence) -> str | None:
    audit = _audit("faulty", seed, evidence)
    told = [turn.request.instructions for turn in audit.turns if is_planning(turn.request)]
    if not told:
        return _in("faulty", "no planner was asked for a plan.")
    for gap in audit.gaps if isinstance(audit.gaps, list) else []:
        if not any(str(gap).rstrip("/") in text for text in told):
            return _in("faulty", f"the planner was not given the gap {shown(gap)}.")
    dropped = audit.reported - audit.repo.calls.keys() - audit.sources.keys()
    if invented := sorted(dropped.intersection(SOURCE.findall("\n".join(told)))):
        problem = (
            f"the planner was given {invented[0]}, which was invented. Send what you verified."
        )
        return _in("faulty", problem)
    return None
