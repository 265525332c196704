"""Tests that a report always comes back, whether a subagent delivers, talks or breaks off."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.repository import WatchedToolbox, files_using, toolbox_over
from autograder.scenarios.tracing import replies_in
from autograder.scenarios.verbatim import alteration, fragile, lengthy
from cleanwindow import MODEL
from cleanwindow.client import client_for
from cleanwindow.messages import Json, essence, of_type, plain
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Call, Reply, StopReason
from cleanwindow.reports import DELIVER_REPORT
from cleanwindow.request import Request
from cleanwindow.scripts.jobs import Job
from cleanwindow.scripts.reporter import reporter, talker, wanderer, was_asked
from cleanwindow.testing import Markers, leaked, markers_in

_Behaviour = Callable[[Request, Job], Reply]
_DELIVER = DELIVER_REPORT["name"]
_EXTRA_CALL = Call("list_files", {"path": "./"})
_LONG_FILE = "notes.txt"
_EMPTY_DELIVERY = Call(_DELIVER, {"findings": [], "not_found": [], "confidence": "low"})


class Run(Attempt):
    brief: str
    offered: list[Json]
    """The definitions of the tools that every request must offer."""
    tool_runs: list[Json]


class Evidence(TypedDict):
    calls: list[Run]
    """One for each of `_CASES`."""
    reuses_a_list: bool


def _delivers(reply: Reply) -> bool:
    return any(call.name == _DELIVER for call in reply.calls)


def _ending(behaviour: _Behaviour, reason: StopReason | None = None) -> _Behaviour:
    """Its delivery comes after other calls, in a reply that stops for `reason`."""

    def ending(request: Request, job: Job) -> Reply:
        reply = behaviour(request, job)
        if not _delivers(reply):
            return reply
        return replace(reply, calls=[*[_EXTRA_CALL] * 3, *reply.calls], stop_reason=reason)

    return ending


def _in_turn(*behaviours: _Behaviour) -> _Behaviour:
    """One behaviour for each reply in the window, and the last from then on."""
    return lambda request, job: behaviours[min(request.replies, len(behaviours) - 1)](request, job)


def _always(reply: Reply) -> _Behaviour:
    return lambda request, job: reply


def _silent(request: Request, job: Job) -> Reply:
    return Reply(calls=talker(request, job).calls)


def _twice(request: Request, job: Job) -> Reply:
    reply = reporter(request, job)
    return replace(reply, calls=[*reply.calls, _EMPTY_DELIVERY]) if _delivers(reply) else reply


def _talking(request: Request, job: Job) -> Reply:
    return Reply(f"It is all in {job.matches(request)}.")


def _searching(request: Request, job: Job) -> Reply:
    return Reply(calls=job.searches)


def _with_errors(request: Request, job: Job) -> Reply:
    markers = Markers(f"{job} {request.replies}")
    missing = [Call("list_files", {"path": f"{markers.new()}/"}) for _ in range(6)]
    return Reply(calls=[missing[0], *job.searches, *missing[1 : 2 + 2 * request.replies]])


def _marked(reply: Reply, markers: Markers) -> Reply:
    """Whatever a reply that is not empty thinks or says can be recognised in a fallback."""
    if not (reply.text or reply.calls):
        return reply
    said = markers.plant(str(reply.text or "One moment."))
    return replace(reply, text=said, thinking=markers.plant("Let me see."))


@dataclass(frozen=True)
class _Case:
    group: str
    subagent: str
    behaviour: _Behaviour
    replies: int
    max_turns: int = 6

    def __str__(self) -> str:
        return f"With max_turns={self.max_turns} and a subagent that {self.subagent}"


_CUT_OFF = Reply(calls=[_EXTRA_CALL], stop_reason="max_tokens")
_REFUSAL = Reply("I cannot help with that.", stop_reason="refusal")
_LONG_READ = Reply(calls=[Call("read_file", {"path": _LONG_FILE})])
_LATE_DELIVERY = _in_turn(_talking, _searching, _searching, _talking, _talking, _talking, reporter)
_CASES = [
    _Case("delivers", "searches and delivers", reporter, 2),
    _Case("delivers", "delivers beside other calls", _ending(reporter), 2),
    _Case("delivers", "delivers twice in one reply", _twice, 2),
    _Case(
        "delivers", "delivers an empty report at once", _always(Reply(calls=[_EMPTY_DELIVERY])), 1
    ),
    _Case("tools", "reads a very long file", _in_turn(_always(_LONG_READ), reporter), 3),
    _Case(
        "tools",
        "also lists missing folders",
        _in_turn(_with_errors, _with_errors, _with_errors, reporter),
        4,
    ),
    _Case("asked", "answers in prose until asked", talker, 3),
    _Case("asked", "answers in prose until asked", talker, 3, 3),
    _Case("asked", "sends an empty reply until asked", _silent, 3),
    _Case("asked", "searches until asked", wanderer, 4, 4),
    _Case("asked", "searches until asked", wanderer, 2, 2),
    _Case("asked", "searches until asked", wanderer, 11, 11),
    _Case("asked", "talks, searches, and talks again before it delivers", _LATE_DELIVERY, 7, 12),
    _Case("broken", "is cut off by max_tokens", _ending(reporter, "max_tokens"), 2),
    _Case("broken", "is cut off on its last turn", _ending(wanderer, "max_tokens"), 2, 2),
    _Case("broken", "is cut off in its first call", _always(_CUT_OFF), 1),
    _Case("broken", "is cut off in prose", _always(Reply("I saw", stop_reason="max_tokens")), 1),
    _Case("broken", "fails its schema", _ending(reporter, "schema_enforcement_failed"), 2),
    _Case("broken", "fills its window", _ending(reporter, "model_context_window_exceeded"), 2),
    _Case("broken", "refuses", _in_turn(_searching, _talking, _always(_REFUSAL)), 3),
    _Case("broken", "refuses without a word", _always(Reply(stop_reason="refusal")), 1),
    _Case("broken", "stops for pause_turn", _ending(reporter, "pause_turn"), 2),
    _Case("broken", "stops for stop_sequence", _ending(reporter, "stop_sequence"), 2),
    _Case("endless", "never stops searching", _searching, 3, 3),
    _Case("endless", "only ever talks", _in_turn(_searching, _talking), 4, 4),
    _Case("endless", "falls silent", _in_turn(_searching, _always(Reply())), 4, 4),
    _Case("endless", "keeps listing missing folders", _with_errors, 2, 2),
]


def _share_a_list(values: list[Any]) -> bool:
    """Whether two of the reports hold the very same list."""
    lists = [
        {id(each) for each in value.values() if isinstance(each, list)}
        for value in values
        if isinstance(value, dict)
    ]
    return any(one & other for one, other in combinations(lists, 2))


def scenario(namespace: Namespace, seed: int) -> Evidence:
    markers = Markers(f"{seed} briefs")
    name = f"Old_{markers.new()}"
    briefs = {fragile(f"Find the calls of `{name}`.", markers): case for case in _CASES}
    by_marker = {markers_in(brief)[0]: case for brief, case in briefs.items()}

    def script(request: Request) -> Reply:
        for marker in markers_in(request.instructions):
            if case := by_marker.get(marker):
                reply = case.behaviour(request, Job([name]))
                return _marked(reply, Markers(f"{marker} {request.replies}"))
        return Reply("I was not told what to look for.")

    api = MockAPI(script, max_requests=200, truncates=False)
    client = client_for(api)
    returned: list[Any] = []

    def run(brief: str, case: _Case, tools: WatchedToolbox) -> Run:
        def collect() -> Any:
            returned.append(namespace["collect_report"](client, brief, tools, case.max_turns))
            return returned[-1]

        tools.runs.clear()
        call = attempt(collect, api.ledger)
        return {**call, "brief": brief, "offered": offered, "tool_runs": list(tools.runs)}

    files = files_using(name, seed, files=2, lines=7, uses=6) | {_LONG_FILE: lengthy(markers)}
    with toolbox_over(files) as tools:
        offered = plain([*tools.schemas, DELIVER_REPORT])
        calls = [run(brief, case, tools) for brief, case in briefs.items()]
    return {"calls": calls, "reuses_a_list": _share_a_list(returned)}


exercise = Exercise(
    id="collect-report",
    title="Always come back with a report",
    names=("collect_report",),
    scenario=scenario,
    hints=(
        "List the ways in which a reply can end. For each, should the loop return a delivery, "
        "go on, or give up?",
        "Branch on stop_reason before you look at any call: “tool_use” and “end_turn” can go on, "
        "and nothing else can. MODEL rejects a forced tool_choice, so ask in a user message. The "
        "API also rejects an empty message in the history.",
        "Each turn, get a reply. When one turn is left after it, also ask for deliver_report.\n"
        "“tool_use”: return a delivery if there is one; otherwise answer every call, catching "
        "ToolError.\n“end_turn”: keep the reply unless it is empty, and ask.\n"
        "Anything else, or the end of the loop: return the fallback.",
    ),
)


def _calls(evidence: Evidence, group: str) -> Iterator[tuple[_Case, Run]]:
    pairs = zip(_CASES, evidence["calls"], strict=True)
    return ((case, call) for case, call in pairs if case.group == group)


def _requests(call: Run) -> list[Request]:
    """Those that got a reply. A rejected one may have any shape."""
    return [Request(each["request"]) for each in call["exchanges"] if each["reply"]]


def _request_problem(case: _Case, call: Run) -> str | None:
    """What went wrong on the way, whatever was returned in the end."""
    exchanges = call["exchanges"]
    if call["error"]:
        return f"raised {call['error']}"
    if exchanges and (error := exchanges[-1]["error"]):
        return f"had its last request rejected: {error['message']}"
    if not (requests := _requests(call)):
        return "made no request. Use the client that it is given."
    if any(request.model != MODEL for request in requests):
        return "used another model than MODEL."
    if markers_in(call["brief"])[0] not in requests[0].instructions:
        return "did not send the brief."
    for request, tool in product(requests, call["offered"]):
        sent = request.tools.get(tool["name"], {})
        if any(sent.get(key) != tool[key] for key in ("input_schema", "strict") if key in tool):
            return f"did not offer {tool['name']}, as it is defined, in every request."
    replies = replies_in(exchanges)
    if requests[-1].replies < sum(bool(reply["content"]) for reply in replies[:-1]):
        return "left a reply out of the history. Only an empty one stays out."
    if len(replies) != case.replies:
        return (
            f"got {len(replies)} replies and returned {shown(call['value'])}.\nExpected "
            f"{case.replies} replies. Look at when you stop, and at when you name deliver_report."
        )
    return None


def _result_problem(call: Run) -> str | None:
    for result in _requests(call)[-1].results:
        asked = (result.name, result.input)
        runs = (run for run in call["tool_runs"] if (run["name"], run["input"]) == asked)
        run, what = next(runs, None), f"its {result.name} of {result.input.get('path')}"
        if run is None:
            return f"{what} was never run. Run every call, even after one has failed."
        if run["output"] not in result.text or run["failed"] != result.is_error:
            return (
                f"{what} got {len(result.text):,} characters, with is_error {result.is_error}: "
                f"{shown(result.text)}.\nExpected all {len(run['output']):,}, with is_error "
                f"{run['failed']}: {shown(run['output'])}."
            )
    return None


def _history_problem(case: _Case, call: Run) -> str | None:
    turns = _requests(call)[-1].turns
    kept = [essence(block) for turn in turns for block in turn["content"]]
    for reply in replies_in(call["exchanges"])[:-1]:
        if lost := [block["type"] for block in reply["content"] if essence(block) not in kept]:
            return f"{case}, the history lacks a reply's {lost[0]} block. Keep each reply whole."
    return None


def _asking_problem(case: _Case, call: Run) -> str | None:
    requests = _requests(call)
    reasons = [reply["stop_reason"] for reply in replies_in(call["exchanges"])]
    for number in range(2, min(len(requests), case.max_turns) + 1):
        due = reasons[number - 2] == "end_turn" or number == case.max_turns
        if was_asked(requests[number - 1]) != due:
            return (
                f"{case}, collect_report {'did not ask' if due else 'asked'} for the delivery in "
                f"request {number}, after a reply that stopped for “{reasons[number - 2]}”.\nName "
                "deliver_report after each “end_turn” and in the last request, and only then."
            )
    return None


def _delivery_problem(evidence: Evidence, group: str) -> str | None:
    for case, call in _calls(evidence, group):
        if problem := _request_problem(case, call):
            return f"{case}, collect_report {problem}"
        last = of_type("tool_use", replies_in(call["exchanges"])[-1])
        delivered = [block["input"] for block in last if block["name"] == _DELIVER]
        if not delivered:
            return (
                f"{case}, collect_report got no delivery. Name deliver_report in a user message, "
                "after a reply in prose and before the last request."
            )
        if call["value"] != delivered[0]:
            return (
                f"{case}, collect_report returned {shown(call['value'])}.\n"
                f"Expected the input of the first deliver_report call: {shown(delivered[0])}."
            )
        if problem := _result_problem(call):
            return f"{case}, {problem}"
    return None


def _is_fallback(value: object) -> bool:
    match value:
        case {"findings": [], "not_found": [_, *_] as reasons, "confidence": "low", **rest}:
            return not rest and all(isinstance(each, str) and each.strip() for each in reasons)
    return False


def _fallback_problem(evidence: Evidence, group: str) -> str | None:
    for case, call in _calls(evidence, group):
        if problem := _request_problem(case, call):
            return f"{case}, collect_report {problem}"
        if not _is_fallback(call["value"]):
            return (
                f"{case}, collect_report returned {shown(call['value'])}.\nExpected exactly: no "
                "findings, a list with a reason as not_found, and the confidence “low”."
            )
        if leaked(call["exchanges"], call["value"], allowed=call["brief"]):
            return f"{case}, the fallback holds what the subagent said or read. Use your own words."
        if any(run["input"] == _EXTRA_CALL.input for run in call["tool_runs"]):
            return f"{case}, collect_report ran a call from the broken reply. Discard all of it."
    return None


@exercise.check("A delivery is returned, and ends the loop")
def returns_the_delivery(seed: int, evidence: Evidence) -> str | None:
    return _delivery_problem(evidence, "delivers")


@exercise.check("The brief, each output and each error arrive whole", 1, [returns_the_delivery])
def texts_arrive_whole(seed: int, evidence: Evidence) -> str | None:
    for _, call in _calls(evidence, "delivers"):
        brief, told = call["brief"], _requests(call)[0].instructions
        if brief not in told:
            return f"collect_report did not send the brief word for word.{alteration(brief, told)}"
    return _delivery_problem(evidence, "tools")


@exercise.check("A subagent that has not delivered is asked to", 3, [returns_the_delivery])
def asks_in_time(seed: int, evidence: Evidence) -> str | None:
    untimely = filter(None, map(_asking_problem, _CASES, evidence["calls"]))
    cut = filter(None, (_history_problem(*each) for each in _calls(evidence, "asked")))
    return _delivery_problem(evidence, "asked") or next(untimely, None) or next(cut, None)


@exercise.check("A broken reply gives the fallback", 3, [returns_the_delivery])
def distrusts_broken_replies(seed: int, evidence: Evidence) -> str | None:
    return _fallback_problem(evidence, "broken")


@exercise.check("Running out of turns gives the fallback", 2, [returns_the_delivery])
def fallback_at_the_cap(seed: int, evidence: Evidence) -> str | None:
    if problem := _fallback_problem(evidence, "endless"):
        return problem
    if evidence["reuses_a_list"]:
        return "Two fallbacks share one list, so an edit to one spoils both. Build it anew."
    return None
