"""Tests a tool loop against several calls, tool errors, every stop reason and a turn cap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict, get_args

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.planned import (
    answered_calls,
    following,
    is_joined,
    missing_task,
    split_results,
    wrong_result,
)
from autograder.scenarios.repository import WatchedToolbox, files_using, toolbox_over
from autograder.scenarios.tracing import around, final_texts, replies_in
from cleanwindow import text_of
from cleanwindow.client import client_for
from cleanwindow.messages import Json, essence, is_failure, of_type, turns_of
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Call, Reply, StopReason
from cleanwindow.testing import Markers, leaked

_OTHER_STOPS = [each for each in get_args(StopReason) if each not in ("tool_use", "end_turn")]


class Run(Attempt):
    group: str
    situation: str
    also_needs: str | None
    task: str
    max_turns: int
    tools: list[str]
    """The names of the tools that every request must offer."""
    tool_runs: list[Json]


class Evidence(TypedDict):
    runs: list[Run]


Rule = Callable[[Run], str | None]


@dataclass(frozen=True)
class _Case:
    group: str
    situation: str
    plan: list[Reply]
    max_turns: int = 20
    also_needs: str | None = None
    """Another group. If that one fails, this case would only repeat its fault."""


def _cases(markers: Markers, paths: list[str]) -> list[_Case]:
    def calling(*calls: Call, stop_reason: StopReason | None = None) -> Reply:
        return Reply(markers.plant("Let me look."), calls, markers.plant("Hmm."), stop_reason)

    first, second = (Call("read_file", {"path": path}) for path in paths)
    grep, missing = Call("grep", {"pattern": "class "}), Call("read_file", {"path": markers.new()})
    texts = [f"{text} {markers.new()}" for text in ("Found it.", "It is unused.", "Delete it.")]
    answer = Reply(texts, thinking="Done.")
    bad_pattern, silent = Call("grep", {"pattern": "("}), Reply(calls=[grep])
    search, failure = calling(grep), calling(missing)
    lines = [Call("read_file", {"path": paths[0], "start": n, "lines": 1}) for n in range(1, 12)]
    many, mixed = calling(Call("list_files", {}), *lines), calling(first, missing, grep)
    cut_off = calling(first, stop_reason="max_tokens")
    return [
        _Case("plain", "one call in each reply", [calling(first), silent, search, answer]),
        _Case("plain", "an answer in the first reply", [answer]),
        _Case("several", "three calls in one reply", [calling(first, grep, second), answer]),
        _Case("several", "twelve calls in one reply", [many, answer]),
        _Case("errors", "calls that fail", [failure, calling(bad_pattern), search, answer]),
        _Case("errors", "three calls, of which one fails", [mixed, answer], also_needs="several"),
        *(
            _Case(
                "stops",
                f"a reply that stops with {stop!r}",
                [calling(first, stop_reason=stop), answer],
            )
            for stop in _OTHER_STOPS
        ),
        _Case("stops", "an empty final reply", [search, Reply()]),
        _Case("stops", "an empty refusal", [Reply(stop_reason="refusal")]),
        _Case("cap", "an endless search and max_turns=3", [search], 3),
        _Case("cap", "an endless search and max_turns=1", [search], 1),
        _Case("cap", "an endless search and max_turns=13", [silent], 13),
        _Case("cap", "an answer in reply 2 and max_turns=2", [search, answer], 2),
        _Case("cap", "no text in reply 2 and max_turns=2", [search, silent], 2),
        _Case("cap", "reply 2 cut off and max_turns=2", [search, cut_off], 2, "stops"),
        _Case("cap", "two calls a reply and max_turns=3", [calling(first, grep)], 3, "several"),
        _Case("cap", "a failed call in each reply and max_turns=4", [failure], 4, "errors"),
    ]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    markers, files = Markers(seed), files_using("OldCart", seed, files=2, lines=70)

    def run(case: _Case, tools: WatchedToolbox) -> Run:
        task = f"Is `OldCart` still used? {markers.new()}"
        api = MockAPI(following({task: case.plan}), max_requests=15, truncates=False)
        client, cap = client_for(api), case.max_turns
        tools.runs.clear()
        return {
            **attempt(
                lambda: namespace["agent_loop"](client, task, tools, max_turns=cap), api.ledger
            ),
            "group": case.group,
            "situation": case.situation,
            "also_needs": case.also_needs,
            "task": task,
            "max_turns": cap,
            "tools": [schema["name"] for schema in tools.schemas],
            "tool_runs": list(tools.runs),
        }

    with toolbox_over(files) as tools:
        return {"runs": [run(case, tools) for case in _cases(markers, list(files))]}


exercise = Exercise(
    id="agent-loop",
    title="Write the agent loop",
    names=("agent_loop",),
    scenario=scenario,
    hints=(
        "A reply has just arrived. What are the two reasons to stop now, and not send another "
        "request?",
        "Look at stop_reason to decide whether to go on. Put try and except around each single "
        "call, so that the other calls still get their results.",
        "Repeat max_turns times:\n"
        "  Send the messages. If stop_reason is not 'tool_use', return the text and stop_reason.\n"
        "  Append reply.content as an assistant message.\n"
        "  Make a tool_result for each call. If the call raised ToolError, use the error's "
        "message and set is_error.\n"
        "  Append all the results as one user message.\n"
        "After the loop, return the last reply's text and 'max_turns'.",
    ),
)


def _requests_problem(run: Run) -> str | None:
    """Whether the loop made the right number of requests. The other rules assume that it did."""
    replies, cap = replies_in(run["exchanges"]), run["max_turns"]
    for reply in replies[:-1]:
        if reply["stop_reason"] != "tool_use":
            return (
                f"agent_loop sent another request after {reply['stop_reason']!r}.\n"
                "Expected it to go on only when stop_reason is 'tool_use'."
            )
    if len(replies) > cap:
        return f"agent_loop made {len(replies)} requests. Expected it to stop after {cap}."
    rejections = [each["error"] for each in run["exchanges"] if each["error"]]
    stopped_early = len(replies) < cap and final_texts(run["exchanges"]) is None
    if run["error"] and (rejections or stopped_early):
        advice = "\nExpected it to send the error's message to the model, and go on."
        return f"agent_loop raised {run['error']}" + advice * run["error"].startswith("ToolError")
    if rejections:
        return f"the API rejected a request: {rejections[0]['message']}"
    if not replies:
        return "agent_loop made no request. Use the client that it is given."
    for request in (exchange["request"] for exchange in run["exchanges"]):
        offered = [tool["name"] for tool in request.get("tools") or []]
        if not set(offered) >= set(run["tools"]):
            return f"a request offered the tools {offered}. Expected tools.schemas."
        if problem := missing_task(run["task"], request):
            return problem
    if stopped_early:
        return (
            f"agent_loop stopped after request {len(replies)}, but the model was still calling "
            f"tools.\nExpected it to send the results and go on, until max_turns={cap}."
        )
    return None


def _history_problem(run: Run) -> str | None:
    replies = replies_in(run["exchanges"])
    for count, exchange in enumerate(run["exchanges"]):
        turns = turns_of(exchange["request"]["messages"])
        sent, came = [turn for turn in turns if turn["role"] == "assistant"], replies[:count]
        if _contents(sent) != _contents(came):
            return (
                f"request {count + 1} does not have the earlier replies unchanged. The model sent "
                f"the blocks {shown(_kinds(came))}, and the request has {shown(_kinds(sent))}.\n"
                "Append all of reply.content, unchanged, and send the whole history each time."
            )
    return None


def _contents(messages: list[Json]) -> list[list[Json]]:
    return [[essence(block) for block in message["content"]] for message in messages]


def _kinds(messages: list[Json]) -> list[list[str]]:
    return [[block["type"] for block in message["content"]] for message in messages]


def _matching(call: Json, others: list[Json]) -> list[Json]:
    return [each for each in others if all(each[key] == call[key] for key in ("name", "input"))]


def _output_problem(run: Run) -> str | None:
    outputs = [each["output"] for each in run["tool_runs"]]
    for call, result in answered_calls(run["exchanges"]):
        if not (own := _matching(call, run["tool_runs"])):
            return (
                f"the model called {call['name']} with {shown(call['input'])}, and tools.run "
                "never got that name and input."
            )
        output, text = own[0]["output"], text_of(result)
        rest = around([output], text)
        if rest is None or leaked(outputs, rest, allowed=call):
            what = "error message" if own[0]["failed"] else "output"
            return wrong_result(call["name"], text, output, what)
    return None


def _flag_problem(run: Run) -> str | None:
    for call, result in answered_calls(run["exchanges"]):
        for own in _matching(call, run["tool_runs"]):
            if is_failure(result) != own["failed"]:
                return (
                    f"a call of {call['name']} {'failed' if own['failed'] else 'worked'}, but its "
                    f"result has is_error={result.get('is_error')}. Expected {own['failed']}."
                )
    return None


def _extra_run_problem(run: Run) -> str | None:
    replies = replies_in(run["exchanges"])
    calls = [call for reply in replies for call in of_type("tool_use", reply)]
    for each in run["tool_runs"]:
        if len(_matching(each, run["tool_runs"])) > len(_matching(each, calls)) > 0:
            return (
                f"agent_loop ran one call of {each['name']} more than once.\n"
                "Run each call once. The model decides whether to try again."
            )
    last = replies[-1]
    for call in of_type("tool_use", last) if last["stop_reason"] != "tool_use" else []:
        if _matching(call, run["tool_runs"]):
            return (
                f"agent_loop ran that reply's call of {call['name']}, which may be incomplete.\n"
                "Look at stop_reason before you run any call."
            )
    return None


def _split_problem(run: Run) -> str | None:
    return split_results(run["exchanges"])


def _reason_problem(run: Run) -> str | None:
    stop = replies_in(run["exchanges"])[-1]["stop_reason"]
    reason = "max_turns" if stop == "tool_use" else stop
    if run["error"]:
        return f"agent_loop raised {run['error']}"
    match run["value"]:
        case [str(), why] if why == reason:
            return None
        case [str(first), str(why)] if first != reason:
            return f"agent_loop gave the reason {shown(why)}. Expected {reason!r}."
    value = tuple(run["value"]) if run["type"] == "tuple" else run["value"]
    return (
        f"agent_loop returned {shown(value)}.\n"
        f"Expected a pair: first the last reply's text, then {reason!r}."
    )


def _text_problem(run: Run) -> str | None:
    last = replies_in(run["exchanges"])[-1]
    match run["value"]:
        case [str(text), _] if not is_joined([b["text"] for b in of_type("text", last)], text):
            return (
                f"agent_loop gave the text {shown(text)}.\nExpected all the text of the last "
                f"reply, as text_of(reply) gives it: {shown(text_of(last))}."
            )
    return None


_RULES = (
    *(_history_problem, _output_problem, _flag_problem, _extra_run_problem, _split_problem),
    *(_reason_problem, _text_problem),
)


def _first_problem(evidence: Evidence, group: str, rules: Sequence[Rule]) -> str | None:
    for run in evidence["runs"]:
        if run["group"] != group or (run["also_needs"] and _problem(evidence, run["also_needs"])):
            continue
        for rule in (_requests_problem, *rules):
            if problem := rule(run):
                return f"With {run['situation']}: {problem}"
    return None


def _problem(evidence: Evidence, group: str, *own: Rule) -> str | None:
    """A rule that a plain run already breaks costs points only in the check that owns it."""
    kept = [rule for rule in _RULES if rule in own or not _first_problem(evidence, "plain", [rule])]
    return _first_problem(evidence, group, kept)


@exercise.check("The loop goes on until the model answers")
def loops(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "plain", [])


@exercise.check("It returns the text and the reason", 1, [loops])
def reaches_the_answer(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "plain", [_reason_problem, _text_problem])


@exercise.check("The model gets the whole history", 1, [loops])
def texts_arrive_whole(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "plain", [_history_problem, _output_problem])


@exercise.check("Several calls get one message of results", 2, [loops])
def several_calls(seed: int, evidence: Evidence) -> str | None:
    return _problem(evidence, "several", _extra_run_problem)


@exercise.check("A tool's error goes back to the model", 2, [loops])
def tool_errors(seed: int, evidence: Evidence) -> str | None:
    return _problem(evidence, "errors", _flag_problem)


@exercise.check("Any other stop reason ends the loop", 2, [loops])
def other_stops(seed: int, evidence: Evidence) -> str | None:
    return _problem(evidence, "stops")


@exercise.check("The loop stops at the turn cap", 2, [loops])
def turn_cap(seed: int, evidence: Evidence) -> str | None:
    return _problem(evidence, "cap")
