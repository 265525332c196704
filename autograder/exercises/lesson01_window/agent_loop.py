"""Tests a tool loop against several calls, tool errors, every stop reason and a turn cap."""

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
)
from autograder.scenarios.repository import WatchedToolbox, files_using, toolbox_over
from autograder.scenarios.tracing import around, replies_in
from autograder.scenarios.verbatim import fragile, lengthy
from cleanwindow import text_of
from cleanwindow.client import client_for
from cleanwindow.messages import Json, essence, is_failure, of_type, turns_of
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Call, Reply, StopReason
from cleanwindow.testing import Markers, leaked

DEFAULT_TURNS = 10

_TASK = "Is `OldCart` still used?\n\n    cart  =  OldCart()\n\nSay where, and who owns each use."
_LONG_FILE = "notes.txt"
_OTHER_STOPS = [each for each in get_args(StopReason) if each not in ("tool_use", "end_turn")]


class Run(Attempt):
    group: str
    situation: str
    task: str
    max_turns: int
    tool_runs: list[Json]


class Evidence(TypedDict):
    runs: list[Run]
    tools: list[str]
    """The names of the tools that every request must offer."""


@dataclass(frozen=True)
class _Case:
    group: str
    situation: str
    plan: list[Reply]
    max_turns: int | None = None
    task: str | None = None


def _cases(markers: Markers, paths: list[str]) -> list[_Case]:
    def calling(*calls: Call, stop_reason: StopReason | None = None) -> Reply:
        return Reply(markers.plant("Let me look."), calls, markers.plant("Hmm."), stop_reason)

    first, second = (Call("read_file", {"path": path}) for path in paths)
    grep, missing = Call("grep", {"pattern": "class "}), Call("read_file", {"path": markers.new()})
    texts = [markers.plant(text) for text in ("Found it.", "It is unused.", "Delete it.")]
    answer = Reply(texts, thinking="Done.")
    bad_pattern, silent = Call("grep", {"pattern": "("}), Reply(calls=[grep])
    failing = [calling(first, missing, grep), calling(bad_pattern, missing), calling(missing)]
    long_read, padded = calling(Call("read_file", {"path": _LONG_FILE})), fragile(_TASK, markers)
    lines = [Call("read_file", {"path": paths[0], "start": n, "lines": 1}) for n in range(1, 12)]
    many = calling(Call("list_files", {}), *lines)
    cut_off = calling(first, stop_reason="max_tokens")
    return [
        _Case("basic", "one call in each reply", [calling(first), silent, calling(grep), answer]),
        _Case("basic", "an answer in the first reply", [answer]),
        _Case("several", "three calls in one reply", [calling(first, grep, second), answer]),
        _Case("several", "the same call twice in one reply", [calling(grep, grep), answer]),
        _Case("several", "twelve calls in one reply", [many, answer], 13),
        _Case("whole", "white space around the task", [answer], task=padded),
        _Case("whole", "a very long output", [long_read, answer]),
        _Case("errors", "calls that fail", [*failing, calling(grep), answer]),
        *(
            _Case("stops", f"a call and then {stop}", [calling(first, stop_reason=stop), answer])
            for stop in _OTHER_STOPS
        ),
        _Case("stops", "an empty final reply", [calling(grep), Reply()]),
        _Case("stops", "an empty refusal", [Reply(stop_reason="refusal")]),
        _Case("cap", "an endless search and max_turns=3", [calling(grep) for _ in range(3)], 3),
        _Case("cap", "an endless search and max_turns=1", [calling(grep)], 1),
        _Case("cap", "an answer in reply 2 and max_turns=2", [calling(grep), answer], 2),
        _Case("cap", "reply 2 cut off by max_tokens and max_turns=2", [calling(grep), cut_off], 2),
        _Case("cap", "no text in reply 2 and max_turns=2", [calling(grep), silent], 2),
        _Case("cap", "an endless search and the default max_turns", [silent]),
        _Case("cap", "an endless search and max_turns=13", [silent], 13),
        _Case("cap", "two calls in each reply and max_turns=3", [calling(first, grep)], 3),
        _Case("cap", "a call that fails in each reply and max_turns=4", [calling(missing)], 4),
    ]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    markers, files = Markers(seed), files_using("OldCart", seed, files=2, lines=70)

    def run(case: _Case, tools: WatchedToolbox) -> Run:
        task = case.task or markers.plant(_TASK)
        api = MockAPI(following({task: case.plan}), max_requests=15, truncates=False)
        client, cap = client_for(api), {"max_turns": case.max_turns} if case.max_turns else {}
        tools.runs.clear()
        return {
            **attempt(lambda: namespace["agent_loop"](client, task, tools, **cap), api.ledger),
            "group": case.group,
            "situation": case.situation,
            "task": task,
            "max_turns": case.max_turns or DEFAULT_TURNS,
            "tool_runs": list(tools.runs),
        }

    with toolbox_over(files | {_LONG_FILE: lengthy(markers)}) as tools:
        names = [schema["name"] for schema in tools.schemas]
        return {"runs": [run(case, tools) for case in _cases(markers, list(files))], "tools": names}


exercise = Exercise(
    id="agent-loop",
    title="Write the agent loop",
    names=("agent_loop",),
    scenario=scenario,
    hints=(
        "A reply has just arrived. What are the two reasons to stop now, and should you know "
        "about them before or after you run its calls?",
        "Decide by stop_reason, not by whether the reply holds calls. Catch ToolError around each "
        "single call, so that its neighbours still get their results. On the last allowed turn, "
        "return before you run anything.",
        "For each turn up to max_turns: send the messages, with tools.schemas.\n"
        "If stop_reason is not 'tool_use', return the text and the stop_reason.\n"
        "If this was the last turn, return the text and 'max_turns'.\n"
        "Append the reply's content as it is. Make a tool_result for each call, with is_error and "
        "the message if it raised ToolError. Append them all in one user message.",
    ),
)


def _request_problem(run: Run, tools: list[str]) -> str | None:
    if run["error"]:
        return f"agent_loop raised {run['error']}"
    if not run["exchanges"]:
        return "agent_loop made no request. Use the client that it is given."
    replies: list[Json] = []
    for exchange in run["exchanges"]:
        request = exchange["request"]
        if exchange["error"]:
            return f"the API rejected a request: {exchange['error']['message']}"
        offered = [tool["name"] for tool in request.get("tools") or []]
        if not set(offered) >= set(tools):
            return f"a request offered the tools {offered}. Expected tools.schemas."
        if problem := missing_task(run["task"], request):
            return f"the task was missing or changed. {problem}"
        sent = [turn for turn in turns_of(request["messages"]) if turn["role"] == "assistant"]
        if _contents(sent) != _contents(replies):
            return (
                "a request did not hold all the earlier replies as they came. Their blocks were "
                f"{shown(_kinds(replies))}, and it held {shown(_kinds(sent))}.\nAppend "
                "reply.content whole and unchanged, and send the whole history each time."
            )
        replies += replies_in([exchange])
    return None


def _contents(messages: list[Json]) -> list[list[Json]]:
    return [[essence(block) for block in message["content"]] for message in messages]


def _kinds(messages: list[Json]) -> list[list[str]]:
    return [[block["type"] for block in message["content"]] for message in messages]


def _matching(call: Json, others: list[Json]) -> list[Json]:
    return [each for each in others if all(each[key] == call[key] for key in ("name", "input"))]


def _ending_problem(run: Run) -> str | None:
    replies, cap = replies_in(run["exchanges"]), run["max_turns"]
    *earlier, last = replies
    for reply in earlier:
        if reply["stop_reason"] != "tool_use":
            return f"agent_loop went on after a reply whose stop_reason is {reply['stop_reason']}."
    unfinished = last["stop_reason"] == "tool_use"
    if len(replies) > cap or (unfinished and len(replies) < cap):
        return (
            f"agent_loop stopped at request {len(replies)}. Expected it to go on while "
            f"stop_reason is 'tool_use', up to request {cap} and no further."
        )
    texts = [block["text"] for block in of_type("text", last)]
    reason = "max_turns" if unfinished else last["stop_reason"]
    match run["value"]:
        case [str(), why] if why != reason:
            return f"agent_loop gave the reason {shown(why)}. Expected {reason!r}."
        case [str(text), _] if not is_joined(texts, text):
            return (
                f"agent_loop gave the text {shown(text)}.\nExpected all the text of the last "
                f"reply and nothing else: {shown(text_of(last))}."
            )
        case [str(), _]:
            return None
    value = tuple(run["value"]) if run["type"] == "tuple" else run["value"]
    return (
        f"agent_loop returned {shown(value)}.\nExpected a pair of strings: the last reply's text, "
        f"{shown(text_of(last))}, and {reason!r}."
    )


def _results_problem(run: Run) -> str | None:
    pairs, runs = list(answered_calls(run["exchanges"])), list(run["tool_runs"])
    outputs = [each["output"] for each in runs]
    for call, result in pairs:
        own = _matching(call, runs)
        if not own:
            return f"a call of {call['name']} was answered without tools.run."
        runs.remove(own[0])
        output, failed = own[0]["output"], own[0]["failed"]
        text = text_of(result)
        rest = around([output], text)
        if rest is None or leaked(outputs, rest, allowed=call):
            return (
                f"the result for {call['name']} is {len(text):,} characters: {shown(text)}.\n"
                f"Expected all of that call's own {'error message' if failed else 'output'}, "
                f"{len(output):,} characters: {shown(output)}."
            )
        if is_failure(result) != failed:
            return (
                f"a call of {call['name']} {'failed' if failed else 'worked'}, but its result has "
                f"is_error={result.get('is_error')}. Set it on the failed calls, and only on those."
            )
    if runs:
        calls = [c for reply in replies_in(run["exchanges"]) for c in of_type("tool_use", reply)]
        if len(_matching(runs[0], run["tool_runs"])) > len(_matching(runs[0], calls)) > 0:
            return (
                f"agent_loop ran a call of {runs[0]['name']} twice or more.\n"
                "Run each call once, even if it fails: whether to try again is up to the model."
            )
        return (
            f"agent_loop ran {runs[0]['name']} and sent the result nowhere.\nRun a call only if "
            "another request will follow. Decide whether to stop before you run anything."
        )
    return split_results(run["exchanges"])


def _first_problem(evidence: Evidence, group: str) -> str | None:
    for run in evidence["runs"]:
        if run["group"] == group and (
            problem := _request_problem(run, evidence["tools"])
            or _ending_problem(run)
            or _results_problem(run)
        ):
            return f"With {run['situation']}: {problem}"
    return None


@exercise.check("The loop runs a search to its answer", 1)
def reaches_the_answer(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "basic")


@exercise.check("The task and each output arrive whole", 1, [reaches_the_answer])
def texts_arrive_whole(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "whole")


@exercise.check("Several calls get one message of results", 2, [reaches_the_answer])
def several_calls(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "several")


@exercise.check("A tool's error goes back to the model", 2, [reaches_the_answer])
def tool_errors(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "errors")


@exercise.check("Any other stop reason ends the loop", 2, [reaches_the_answer])
def other_stops(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "stops")


@exercise.check("The loop stops at the turn cap", 2, [reaches_the_answer])
def turn_cap(seed: int, evidence: Evidence) -> str | None:
    return _first_problem(evidence, "cap")
