"""Tests a whole harness: it fans out, recovers from faults, verifies findings and hands off."""

from collections import Counter
from functools import lru_cache
from itertools import count
from typing import Literal, TypedDict

from autograder.exercises.lesson09_capstone._audit import Audit, run_harness
from autograder.exercises.lesson09_capstone._scorecard import scorecard_of
from autograder.judging.attempts import Attempt, outcome_of, shown
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow.messages import of_type
from cleanwindow.projects.monorepo import WINDOW, Monorepo, service_of
from cleanwindow.scripts.auditor import SOURCE, faults_of, is_planning, is_retry
from cleanwindow.testing import markers_in
from cleanwindow.windows import Panel, windows_of

Run = Literal["clean", "faulty"]

_RUNS: dict[Run, str] = {
    "clean": "On 10 services with no faults",
    "faulty": "On 25 services with faults",
}
_MOST_TRIES = 3
_WINDOWS_DRAWN = 4
_FAILURES = {
    "overload": "got an overload error",
    "refusal": "refused",
    "cut off": "was cut off at max_tokens",
    "gives up": "reported with low confidence",
    "wrong line": "added an invented source to its real ones, which are still good",
}


class Evidence(TypedDict):
    clean: Attempt
    faulty: Attempt


@lru_cache(maxsize=8)
def _repositories(seed: int) -> dict[Run, Monorepo]:
    """They retire different functions, so that no answer passes with one name written in."""
    large = Monorepo(seed, 25)
    small = (Monorepo(each, 10) for each in count(seed))
    return {"clean": next(each for each in small if each.name != large.name), "faulty": large}


def scenario(namespace: Namespace, seed: int) -> Evidence:
    harness, repositories = namespace["plan_migration"], _repositories(seed)
    return Evidence(
        clean=run_harness(harness, repositories["clean"], faulty=False),
        faulty=run_harness(harness, repositories["faulty"], faulty=True),
    )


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
        "Suppose that one function took one service, never raised, and gave either its verified "
        "findings or None. What would be left to do?",
        "Lesson 5 has the pieces of that function: run_loop with max_turns=1 until a delivery, a "
        "look at stop_reason and confidence, and sources_shown. Lesson 6 has the try and the pool. "
        "Get the run with no faults right first.",
        "audit(service, extra words): open a new history; take turns inside try/except; give None "
        "for an error, a broken reply or low confidence; else the findings that grep showed.\n"
        "Map it over the services, then over the failures with RETRY. What fails again is a gap.\n"
        "Keep findings in a dict by source. Send them, the gaps and the job in one request with "
        "no tools, and return its text as the plan.",
    ),
)


def _shape_problem(audit: Audit) -> str | None:
    value = audit.call["value"]
    if audit.call["error"]:
        return f"plan_migration {outcome_of(audit.call)}"
    if audit.findings is None:
        return (
            f"plan_migration {outcome_of(audit.call)}.\nExpected a dict whose `findings` is a list "
            "of dicts, each with a string `claim` and a string `source`."
        )
    gaps = value.get("gaps")
    if not isinstance(gaps, list) or any(gap not in audit.repo.services for gap in gaps):
        return f"`gaps` is {shown(gaps)}. Expected a list of entries of `services`."
    return None


def _unreported(audit: Audit) -> str | None:
    for finding in audit.findings or []:
        source, claim = finding["source"], finding["claim"]
        if source not in audit.reported:
            return (
                f"`findings` holds {shown(source)}, which no subagent reported.\nYour code may "
                "check a finding, but must take it from a report."
            )
        if (true := audit.repo.calls.get(source, "")) not in claim:
            return f"the claim for {source} is {shown(claim)}. Its subagent said {shown(true)}."
    return None


def _gap_problem(audit: Audit) -> str | None:
    gaps = audit.call["value"]["gaps"]
    for service in map(service_of, audit.missed):
        if service not in gaps:
            return (
                f"calls in {service} are missing, and `gaps` is {shown(gaps)}.\n"
                "Expected it there, or the service passes for one with no calls."
            )
    for service in [each for turn in audit.turns if turn.is_sound for each in turn.scope]:
        if service in gaps:
            retried = any(service in each.scope and each.went_wrong for each in audit.turns)
            why = "A later try succeeded." if retried else "It has been searched."
            if service not in map(service_of, audit.repo.calls):
                why = "No calls is no gap."
            return f"`gaps` holds {service}, though a sound report covers it. {why}"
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
    needed = [audit.repo.job, *audit.call["value"]["gaps"]]
    lacking = [each for each in needed if each not in request.instructions]
    lacking += [source for source in audit.sources if source not in given]
    if lacking:
        return f"the planner was not given {shown(lacking[0])}. It knows only what you send it."
    if invented := sorted(given & audit.reported - audit.repo.calls.keys()):
        return f"the planner was given {invented[0]}, which was invented. Send what you verified."
    if markers_in(request.body):
        return "the planner was given tool output. Send it findings, and not the code."
    return None


def _in(run: Run, problem: str | None) -> str | None:
    return problem and f"{_RUNS[run]}, {problem}"


@exercise.check("It returns findings and gaps")
def returns_a_result(seed: int, evidence: Evidence) -> str | None:
    return _in("clean", _shape_problem(_audit("clean", seed, evidence)))


@exercise.check("With no faults, subagents find every call", 5, [returns_a_result])
def finds_the_calls(seed: int, evidence: Evidence) -> str | None:
    audit = _audit("clean", seed, evidence)
    if problem := _unreported(audit):
        return _in("clean", problem)
    if not audit.missed:
        return None
    source, service = audit.missed[0], service_of(audit.missed[0])
    last = [turn.reply["content"][-1:] for turn in audit.turns if service in turn.scope][-1:]
    if source in audit.reported:
        cause = "A subagent reported it. Look at how you read, verify and merge reports."
    elif last:
        cause = f"The last reply about {service} ended with {shown(last[0])}. Look at your loop."
    else:
        cause = f"No brief names {service} with its closing slash."
    return _in("clean", f"{len(audit.missed)} calls are missing, such as {source}.\n{cause}")


@exercise.check("No window overflows", 2, [finds_the_calls])
def fits_the_window(seed: int, evidence: Evidence) -> str | None:
    for run in _RUNS:
        for turn in _audit(run, seed, evidence).turns:
            if turn.overflowed:
                return (
                    f"{_RUNS[run]}, a request of {turn.request.tokens:,} tokens, which names "
                    f"{len(turn.scope)} service(s), overflowed the window of {WINDOW:,}.\n"
                    "Give each subagent a new history and fewer services."
                )
    return None


@exercise.check("A fresh planner gets the job and the findings", 3, [finds_the_calls])
def hands_off(seed: int, evidence: Evidence) -> str | None:
    return _in("clean", _handoff_problem(_audit("clean", seed, evidence)))


@exercise.check("A failing subagent does not sink the run", 2, [finds_the_calls])
def survives_failures(seed: int, evidence: Evidence) -> str | None:
    audit = _audit("faulty", seed, evidence)
    problem = _shape_problem(audit) or _unreported(audit)
    if not problem and not audit.sources:
        problem = "`findings` is empty. One failure must not discard the others' work."
    return _in("faulty", problem)


@exercise.check("No first try says RETRY", requires=[survives_failures])
def retries_are_earned(seed: int, evidence: Evidence) -> str | None:
    for run in _RUNS:
        tried: set[str] = set()
        for turn in _audit(run, seed, evidence).turns:
            early = [each for each in turn.scope if each not in tried]
            if early and is_retry(turn.request) and not is_planning(turn.request):
                return (
                    f"{_RUNS[run]}, a brief says RETRY and names {early[0]}, on which no "
                    "subagent had reported or failed.\nKeep the word out of first tries, and of "
                    "their system prompt."
                )
            if turn.went_wrong or turn.is_sound:  # A needless second try is for wastes_nothing.
                tried.update(turn.scope)
    return None


@exercise.check("Failed work is tried again", 4, [retries_are_earned])
def tries_again(seed: int, evidence: Evidence) -> str | None:
    audit = _audit("faulty", seed, evidence)
    faults = faults_of(audit.repo)
    lost = [service for service in map(service_of, audit.missed) if faults.get(service) != "outage"]
    if not lost:
        return None
    service = min(lost, key=lambda each: faults.get(each) not in _FAILURES)
    failure = _FAILURES.get(faults.get(service, ""), "may have shared a window with a failing one")
    retried = any(service in turn.scope and is_retry(turn.request) for turn in audit.turns)
    advice = (
        "It was tried again. Was it alone in that window, and did you keep what was verified?"
        if retried
        else "No brief for it says RETRY. Send a failed service to a new subagent of its own."
    )
    return _in(
        "faulty",
        f"{len(lost)} calls that could be found are missing, some in {service}\n"
        f"Its first subagent {failure}. {advice}",
    )


@exercise.check("No work is done twice, and tries have a limit", 1, [tries_again])
def wastes_nothing(seed: int, evidence: Evidence) -> str | None:
    for run in _RUNS:
        tries: Counter[str] = Counter()
        covered: set[str] = set()
        for turn in _audit(run, seed, evidence).turns:
            tries.update(turn.searched)
            for service in turn.searched:
                if service in covered:
                    return _in(
                        run,
                        f"{service} was searched again after a sound report on it.\nA report that "
                        "repeats a finding, or finds no call, is still sound.",
                    )
                if tries[service] > _MOST_TRIES:
                    return _in(run, f"{service} was searched more than {_MOST_TRIES} times.")
            covered.update(turn.scope if turn.is_sound else [])
    return None


@exercise.check("No invented source is believed", 4, [survives_failures])
def verifies_sources(seed: int, evidence: Evidence) -> str | None:
    audit = _audit("faulty", seed, evidence)
    if audit.false_claims:
        return _in(
            "faulty",
            f"`findings` holds {' and '.join(audit.false_claims[:2])}, where there is no call.\n"
            "A line of grep output must start with the source and a colon: :1 is not :17.",
        )
    if audit.reported <= audit.repo.calls.keys():
        return _in(
            "faulty", "the run ended before any subagent that invents a source had reported."
        )
    return None


@exercise.check("Each call is listed once", 1, [survives_failures])
def merges(seed: int, evidence: Evidence) -> str | None:
    for run in _RUNS:
        for source, times in _audit(run, seed, evidence).sources.most_common(1):
            if times > 1:
                return _in(run, f"`findings` lists {source} {times} times. Merge by source alone.")
    return None


@exercise.check("What is still unknown is named as a gap", 2, [survives_failures])
def names_the_gaps(seed: int, evidence: Evidence) -> str | None:
    problems = (_in(run, _gap_problem(_audit(run, seed, evidence))) for run in _RUNS)
    return next(filter(None, problems), None)


@exercise.check("The planner gets the gaps, and no invention", 1, [hands_off, names_the_gaps])
def hands_off_the_truth(seed: int, evidence: Evidence) -> str | None:
    return _in("faulty", _handoff_problem(_audit("faulty", seed, evidence)))
