"""Tests that a report always comes back, whether a subagent delivers, talks or breaks off."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal, TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.legacy import Exercise, Namespace
from autograder.scenarios.repository import WatchedToolbox, files_using, toolbox_over
from autograder.scenarios.tracing import replies_in
from cleanwindow.client import client_for
from cleanwindow.messages import Json, of_type
from cleanwindow.messages.request import Request
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Call, Reply, StopReason
from cleanwindow.reports import DELIVER_REPORT
from cleanwindow.scripts.reporter import was_asked, words_since_last_reply
from cleanwindow.testing import Markers, leaked, markers_in

_DELIVER = DELIVER_REPORT["name"]
_LISTING = Call("list_files", {"path": "./"})

_Step = Literal[
    "search",
    "fail",
    "list",
    "talk",
    "nothing",
    "deliver",
    "deliver if asked",
    "deliver beside calls",
    "deliver no findings",
]


class Run(Attempt):
    brief: str
    tool_runs: list[Json]


class Evidence(TypedDict):
    calls: list[Run]
    """One for each of `_CASES`."""
    offered: list[str]
    """The tools that the subagent must get."""


@dataclass(frozen=True)
class _Case:
    group: str
    subagent: str
    steps: Sequence[_Step]
    """One for each reply. The last repeats if the loop goes on."""
    max_turns: int = 8
    broken_by: StopReason | None = None
    """The stop_reason of the last step."""

    def __str__(self) -> str:
        return f"With max_turns={self.max_turns} and a subagent that {self.subagent}"


def _searches_until_asked(turns: int) -> _Case:
    searches: list[_Step] = ["search"] * (turns - 1)
    return _Case("asked", "keeps searching", [*searches, "deliver if asked"], turns)


_ENDING: list[_Step] = ["search", "deliver beside calls"]
_CASES = [
    _Case("delivers", "searches and delivers", ["search", "deliver"]),
    _Case("tools", "asks for folders that do not exist", ["fail", "search", "fail", "deliver"]),
    _Case("tools", "delivers after other calls in one reply", _ENDING),
    _Case("tools", "delivers a report with no findings", ["search", "deliver no findings"]),
    _Case("broken", "is cut off while it delivers", _ENDING, broken_by="max_tokens"),
    _Case("broken", "is cut off on its last turn", _ENDING, 2, "max_tokens"),
    _Case("broken", "is cut off in its first call", ["list"], broken_by="max_tokens"),
    _Case("broken", "is cut off in a sentence", ["talk"], broken_by="max_tokens"),
    _Case(
        "broken",
        "delivers a report that does not fit the schema",
        _ENDING,
        broken_by="schema_enforcement_failed",
    ),
    _Case("broken", "fills its window", _ENDING, broken_by="model_context_window_exceeded"),
    _Case("broken", "refuses", ["search", "talk"], broken_by="refusal"),
    _Case("broken", "refuses without a word", ["nothing"], broken_by="refusal"),
    _Case("asked", "answers in text", ["search", "talk", "deliver if asked"]),
    _Case("asked", "sends an empty reply", ["search", "nothing", "deliver if asked"]),
    _Case(
        "asked",
        "answers in text three times",
        ["search", "talk", "search", "search", "talk", "talk", "deliver if asked"],
    ),
    *map(_searches_until_asked, (4, 2, 11)),
    _Case("endless", "never stops searching", ["search"], 3),
    _Case("endless", "only ever answers in text", ["search", "talk"], 5),
]


def _reply(step: _Step, request: Request, markers: Markers) -> Reply:
    """All that it thinks or says holds markers, so that they can be recognized in a fallback."""
    if step == "nothing":
        return Reply()
    if step == "deliver if asked":
        step = "deliver" if was_asked(request) else "search"
    search = Call("grep", {"pattern": f"class |{markers.new()}", "path": "."})
    missing = [Call("list_files", {"path": f"{markers.new()}/"}) for _ in range(3)]
    finding = {"claim": f"calls {markers.new()}", "source": "billing/jobs.py:2"}
    report = {"findings": [finding], "not_found": [f"no {markers.new()}"], "confidence": "high"}
    calls = {
        "search": [search],
        "fail": [missing[0], search, *missing[1:]],
        "list": [_LISTING],
        "talk": [],
        "deliver": [Call(_DELIVER, report)],
        "deliver beside calls": [_LISTING, _LISTING, Call(_DELIVER, report)],
        "deliver no findings": [Call(_DELIVER, report | {"findings": []})],
    }
    return Reply(markers.plant("This is what I think."), calls[step], markers.plant("Let me see."))


def scenario(namespace: Namespace, seed: int) -> Evidence:
    markers = Markers(f"{seed} briefs")
    cases = {markers.new(): case for case in _CASES}
    replies: Counter[str] = Counter()

    def script(request: Request) -> Reply:
        for name in markers_in(request.instructions):
            if case := cases.get(name):
                replies[name] += 1
                step = case.steps[min(replies[name], len(case.steps)) - 1]
                reply = _reply(step, request, Markers(f"{name} {replies[name]}"))
                is_last = replies[name] >= len(case.steps)
                return replace(reply, stop_reason=case.broken_by if is_last else None)
        return Reply("I was not told what to look for.")

    def run(name: str, case: _Case, tools: WatchedToolbox) -> Run:
        api = MockAPI(script, max_requests=case.max_turns + 5, truncates=False)
        client, brief = client_for(api), f"Find the calls of `{name}`."
        tools.runs.clear()
        call = attempt(
            lambda: namespace["collect_report"](client, brief, tools, case.max_turns), api.ledger
        )
        return {**call, "brief": brief, "tool_runs": list(tools.runs)}

    with toolbox_over(files_using("Gateway", seed, files=2, lines=7)) as tools:
        offered = [tool["name"] for tool in tools.schemas]
        calls = [run(name, case, tools) for name, case in cases.items()]
    return {"calls": calls, "offered": offered}


exercise = Exercise(
    id="collect-report",
    title="Always come back with a report",
    names=("collect_report",),
    scenario=scenario,
    hints=(
        "Take one step at a time, and run the check after each. For each way in which a reply can "
        "end, should the loop return a report, go on, or give up?",
        "Each step is one to four lines, at the place that its comment marks. In step 3 you are "
        "preparing the next request. That request is the last one when turn is max_turns - 1.",
        "1. Put tools.run in a try. On ToolError, return the result with the error's text as "
        "content and is_error True.\n"
        "2. If stop_reason is neither “tool_use” nor “end_turn”, return a fallback.\n"
        "3. If there were no calls, or one turn is left, append a user message that asks for the "
        "report.\n4. After the loop, return a fallback.",
    ),
)


def _calls(evidence: Evidence, group: str) -> Iterator[tuple[_Case, Run]]:
    pairs = zip(_CASES, evidence["calls"], strict=True)
    return ((case, call) for case, call in pairs if case.group == group)


def _requests(call: Run) -> list[Request]:
    """Those that got a reply. A rejected one may have any shape."""
    return [Request(each["request"]) for each in call["exchanges"] if each["reply"]]


def _crash(call: Run) -> str | None:
    if call["error"]:
        return f"raised {call['error']}"
    if call["exchanges"] and (error := call["exchanges"][-1]["error"]):
        return f"sent a request that the API rejected: {error['message']}"
    return None


def _delivery_problem(case: _Case, call: Run) -> str | None:
    replies = replies_in(call["exchanges"])
    for number, reply in enumerate(replies, 1):
        for block in of_type("tool_use", reply):
            if block["name"] != _DELIVER:
                continue
            if number < len(replies):
                return f"went on after reply {number}, which called {_DELIVER}. Return at once."
            if call["value"] == block["input"]:
                return None
            return (
                f"{outcome_of(call)}\nExpected the input of the {_DELIVER} call: "
                f"{shown(block['input'])}."
            )
    return _crash(call) or (
        f"returned {shown(call['value'])} after {len(replies)} of its {case.max_turns} turns.\n"
        f"Expected it to go on. The subagent would have delivered in turn {len(case.steps)}."
    )


def _result_problem(call: Run) -> str | None:
    for result in (each for request in _requests(call) for each in request.results):
        asked = (result.name, result.input)
        runs = (run for run in call["tool_runs"] if (run["name"], run["input"]) == asked)
        run, what = next(runs, None), f"{result.name} call"
        if run is None:
            return f"never ran the {what}. Run every call, even after one has failed."
        if run["output"] not in result.text:
            return (
                f"answered the {what} with {shown(result.text)}.\nExpected the tool's "
                f"{'error message' if run['failed'] else 'output'}: {shown(run['output'])}."
            )
        if run["failed"] != result.is_error:
            return (
                f"sent is_error={result.is_error} for the {what}, which "
                f"{'failed' if run['failed'] else 'worked'}.\nExpected is_error={run['failed']}."
            )
    return None


def _asking_problem(case: _Case, call: Run) -> str | None:
    """Any words count as asking. They come too early if they are the words used when it is time."""
    exchanges, replies = call["exchanges"], replies_in(call["exchanges"])
    requests = _requests(call)[: case.max_turns]
    after_text = {n for n, reply in enumerate(replies, 2) if reply["stop_reason"] == "end_turn"}
    if len(replies) + 1 in after_text:
        error = exchanges[-1]["error"]
        if not error or error["rule"] == "ends-with-assistant":
            ending = "sent a request with no new message." if error else outcome_of(call)
            return (
                f"{ending}\nThat was after reply {len(replies)}, which had no calls. Expected a "
                "user message that asks for the report, and then another request."
            )
    due = after_text | {case.max_turns}
    words = dict(enumerate(map(words_since_last_reply, requests), 1))
    for number, request in enumerate(requests, 1):
        if number in due and not was_asked(request):
            why = "follows a reply with no calls" if number in after_text else "is the last one"
            sent = [str(n) for n in words if words[n] and n not in due]
            return f"did not ask for the report in request {number}, which {why}." + (
                f" It asked in request {sent[-1]}."
                if sent
                else f"\nAppend the message after reply {number - 1}."
            )
    for number, said in words.items():
        if said and number not in due and said in map(words.get, due):
            return (
                f"sent {shown(said)} in request {number}, while the subagent was still "
                "searching.\nA model that is asked too early delivers unfinished work. Ask only "
                "after a reply with no calls, and before the last request."
            )
    if requests and len(replies) == len(case.steps) and not requests[-1].results:
        return "asked with no tool results in the history, so the subagent had nothing to report."
    return None


def _has_no_findings(value: Any) -> bool:
    return isinstance(value, dict) and value.get("findings") == []


def _is_fallback(value: Any) -> bool:
    match value:
        case {"findings": [], "not_found": [_, *_] as reasons, "confidence": "low"}:
            return all(isinstance(each, str) and each.strip() for each in reasons)
    return False


def _fallback_problem(call: Run) -> str | None:
    if crash := _crash(call):
        was_rejected = call["exchanges"][-1]["error"]
        return crash if was_rejected else f"{crash}\nExpected fallback(reason)."
    if not _is_fallback(call["value"]):
        return (
            f"returned {shown(call['value'])}.\nExpected fallback(reason): a report with no "
            "findings, a reason in the list not_found, and the confidence “low”."
        )
    if leaked(call["exchanges"], call["value"], allowed=call["brief"]):
        return (
            "put text from the subagent's window into the fallback, so it leaks into the main "
            "window. Write the reason in your own words."
        )
    return None


def _broken_reply_problem(case: _Case, call: Run, shape_is_judged: bool) -> str | None:
    reason = f"a reply whose stop_reason was “{case.broken_by}”"
    replies = replies_in(call["exchanges"])
    if len(replies) > len(case.steps) or not call["exchanges"][-1]["reply"]:
        return f"sent another request after {reason}.\nExpected fallback(reason) at once."
    if call["value"] in (block["input"] for block in of_type("tool_use", replies[-1])):
        return f"used the report from {reason}.\nIt may be incomplete. Expected fallback(reason)."
    if any(run["input"] == _LISTING.input for run in call["tool_runs"]):
        return f"ran a call from {reason}.\nIts input may be incomplete. Test stop_reason first."
    if _has_no_findings(call["value"]) and not _is_fallback(call["value"]) and not shape_is_judged:
        return None
    return _fallback_problem(call)


@exercise.check("A delivery is returned, and ends the loop")
def returns_the_delivery(seed: int, evidence: Evidence) -> str | None:
    [(case, call)] = _calls(evidence, "delivers")
    if not (requests := _requests(call)):
        problem = _crash(call) or "made no request. Use the client that it is given."
    elif markers_in(call["brief"])[0] not in requests[0].instructions:
        problem = "did not send the brief."
    elif _DELIVER not in requests[0].tools:
        problem = "did not offer DELIVER_REPORT among the tools of its first request."
    elif not (problem := _delivery_problem(case, call) or ""):
        return None
    return f"{case}, collect_report {problem}"


@exercise.check("Step 1: outputs, errors and reports arrive", 1, [returns_the_delivery])
def texts_arrive_whole(seed: int, evidence: Evidence) -> str | None:
    for case, call in _calls(evidence, "tools"):
        for request, name in product(_requests(call)[:1], evidence["offered"]):
            if name not in request.tools:
                return f"collect_report did not offer {name}. Send all of tools.schemas."
        if problem := _delivery_problem(case, call) or _result_problem(call):
            return f"{case}, collect_report {problem}"
    return None


@exercise.check("Step 2: a broken reply gives the fallback", 3, [returns_the_delivery])
def distrusts_broken_replies(seed: int, evidence: Evidence) -> str | None:
    # A slip in the fallback itself is step 4's, and so is left out here if it shows there too.
    at_the_cap = next(_calls(evidence, "endless"))[1]["value"]
    shape_is_judged = _is_fallback(at_the_cap) or not _has_no_findings(at_the_cap)
    for case, call in _calls(evidence, "broken"):
        if len(_requests(call)) >= len(case.steps):
            problem = _broken_reply_problem(case, call, shape_is_judged)
        elif len(case.steps) == case.max_turns:
            continue  # A last request that fails is step 3's.
        else:
            problem = f"{outcome_of(call)}\nExpected it to wait for reply {len(case.steps)}."
        if problem:
            return f"{case}, collect_report {problem}"
    return None


@exercise.check("Step 3: it asks for the report at the right moments", 3, [returns_the_delivery])
def asks_in_time(seed: int, evidence: Evidence) -> str | None:
    for case, call in _calls(evidence, "asked"):
        if problem := _asking_problem(case, call) or _delivery_problem(case, call):
            return f"{case}, collect_report {problem}"
    return None


@exercise.check("Step 4: running out of turns gives the fallback", 2, [returns_the_delivery])
def fallback_at_the_cap(seed: int, evidence: Evidence) -> str | None:
    for case, call in _calls(evidence, "endless"):
        turns = len(_requests(call))
        if not turns:
            return f"{case}, collect_report got no reply, and {outcome_of(call)}"
        if turns < case.max_turns and "talk" in case.steps:
            continue  # Going on after a reply in text is step 3's.
        if turns > case.max_turns:
            return f"{case}, collect_report got {turns} replies. Expected {case.max_turns} at most."
        if problem := _fallback_problem(call):
            return f"{case}, collect_report {problem}"
    return None
