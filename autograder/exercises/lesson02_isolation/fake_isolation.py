"""Tests that a subagent gets only its task, and that only its summary or a notice comes back."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict, TypeVar

from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock

from autograder.exercises.lesson02_isolation._searches import Search, searching
from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.appended import one_message_problem
from autograder.scenarios.repository import toolbox_over
from autograder.scenarios.tracing import around, final_texts, origin_of, replies_in
from autograder.scenarios.verbatim import alteration
from cleanwindow import estimate_tokens
from cleanwindow.client import client_for
from cleanwindow.messages import Json, blocks_of, plain, strings_in
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.testing import Markers, leaked, markers_in
from cleanwindow.windows import Block, Kind, Panel, Window, preview_of

WINDOW = 50_000
DEFAULT_TURNS = 15
LONGEST_LABEL = 200
LONGEST_NOTICE = 300

# A dispatcher may pass any cap, so its long search ends: with a high cap, it gets a summary.
_LONG = 21
# Only one call is given a search with no end, and this many requests show that it has no cap.
_PATIENCE = 45


class Run(Attempt):
    """One call of the learner's code, and the subagent's run inside it."""

    name: str
    task: str
    is_long: bool
    """Whether the turns may run out."""
    read: list[str]
    """The markers in what the tools returned."""


class Dispatch(Run):
    id: str
    before: list[Any]
    after: list[Any]


class DirectRun(Run):
    max_turns: int


class Evidence(TypedDict):
    dispatches: list[Dispatch]
    direct: list[DirectRun]


R = TypeVar("R", bound=Run)


def _dispatches(seed: int) -> list[Search]:
    return [
        Search(seed, "OldInvoice", 2, files=2, lines=150),
        Search(seed, "OldCart", 2, files=2, lines=150, thinks_at_the_end=False),
        Search(seed, "OldLabel", _LONG),
        Search(seed, "OldReceipt", 2, files=2, lines=150, uses=60),
    ]


def _direct_calls(seed: int) -> list[tuple[Search, int | None]]:
    """Searches for run_subagent alone, each with its max_turns."""
    return [
        (Search(seed, "OldCoupon", 2, lines=121, uses=120), None),
        (Search(seed, "OldQuota", _PATIENCE + 1), 2),
        (Search(seed, "OldBadge", _LONG), 1),
        (Search(seed, "OldRoute", 3, thinks_at_the_end=False), 3),
        (Search(seed, "OldToken", _LONG), None),
    ]


def _main_history(markers: Markers) -> list[Json]:
    call_id = f"toolu_{markers.new()}"
    read = {
        "type": "tool_use",
        "id": call_id,
        "name": "read_file",
        "input": {"path": markers.new()},
    }
    plan = markers.plant("The plan: remove the old classes, one package at a time.")
    return [
        {"role": "user", "content": markers.plant("Help me retire our old classes this quarter.")},
        {
            "role": "assistant",
            "content": [{"type": "text", "text": markers.plant("Gladly.")}, read],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": call_id, "content": "\n".join([plan] * 20)},
                {"type": "text", "text": markers.plant("Keep the release date to yourself.")},
            ],
        },
    ]


def _dispatch_turn(task: str, markers: Markers) -> list[Any]:
    return [
        ThinkingBlock(**thinking_block(markers.plant("This search would fill my window."))),
        TextBlock(type="text", text=markers.plant("I will hand this to a subagent.")),
        ToolUseBlock(
            type="tool_use", id=f"toolu_{markers.new()}", name="dispatch", input={"task": task}
        ),
    ]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    for_dispatch, direct = _dispatches(seed), _direct_calls(seed)
    searches = [*for_dispatch, *(search for search, _ in direct)]
    script, markers = searching(searches), Markers(f"{seed} main")
    api = MockAPI(script, window=WINDOW, max_requests=120, truncates=False)
    impatient = MockAPI(script, window=WINDOW, max_requests=_PATIENCE, truncates=False)
    clients = {each: client_for(each) for each in (api, impatient)}
    main_messages = _main_history(markers)
    evidence = Evidence(dispatches=[], direct=[])

    def watch(name: str, search: Search, *arguments: Any, **cap: int) -> Run:
        tools.runs.clear()
        used = impatient if search.replies > _PATIENCE else api
        outcome = attempt(lambda: namespace[name](clients[used], *arguments, **cap), used.ledger)
        return {
            **outcome,
            "name": f"{name}(..., max_turns={cap['max_turns']})" if cap else name,
            "task": search.task,
            "is_long": search.replies >= _LONG,
            "read": markers_in([run["output"] for run in tools.runs]),
        }

    with toolbox_over({k: v for each in searches for k, v in each.sources.items()}) as tools:
        for search in for_dispatch:
            turn = _dispatch_turn(search.task, markers)
            main_messages.append({"role": "assistant", "content": turn})
            call, before = turn[-1], plain(main_messages)
            run = watch("handle_dispatch", search, main_messages, call, tools)
            try:
                after = plain(main_messages)
            except RecursionError:
                run["error"] = "RecursionError: it put main_messages inside main_messages."
                main_messages, after = plain(before), before
            evidence["dispatches"].append({**run, "id": call.id, "before": before, "after": after})
        lengths = [len(each["exchanges"]) for each in evidence["dispatches"]]
        for search, turns in direct:
            if any(each["error"] for each in _runs(evidence)):
                break  # No point is left to earn.
            if search.replies == _LONG and not turns and DEFAULT_TURNS in lengths:
                continue  # The slowest call, and a dispatch has just shown the same.
            cap = {"max_turns": turns} if turns else {}
            run = watch("run_subagent", search, search.task, tools, **cap)
            evidence["direct"].append({**run, "max_turns": turns or DEFAULT_TURNS})
    return evidence


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    dispatches = evidence["dispatches"]
    yours = [Block("task", estimate_tokens(dispatches[0]["before"][:-1]), "the history so far")]
    expected = list(yours)
    for call in dispatches:
        asked = Block("tool call", estimate_tokens(call["before"][-1]), preview_of(call["task"]))
        summary = "\n".join(final_texts(call["exchanges"]) or ["(a short notice)"])
        added = _text_added(call)
        fits = len(added) <= len(summary) + LONGEST_NOTICE + LONGEST_LABEL
        kind: Kind = "summary" if fits else "tool result"
        yours += [asked, Block(kind, estimate_tokens(added), preview_of(added))]
        if fits and _is_acceptable(added, call):
            summary = added  # Or a permitted label would show as a difference.
        expected += [asked, Block("summary", estimate_tokens(summary), preview_of(summary))]
    windows = [Window("yours", yours), Window("expected", expected)]
    return [Panel(f"The main window after {len(dispatches)} dispatches", windows, WINDOW)]


exercise = Exercise(
    id="fake-isolation",
    title="Mend the fake isolation",
    names=("run_subagent", "handle_dispatch"),
    scenario=scenario,
    picture=picture,
    hints=(
        "Whatever run_subagent returns lands in the main window. How many ways out of it are "
        "there, and what does each one carry?",
        "Both return statements send back the whole history. When the subagent finishes, its "
        "conclusion is already in `reply`. When the turns run out there is no conclusion, and "
        "nothing from the history can stand in for one.",
        "On a final reply: join the text blocks of that one reply, and return them.\n"
        "After the loop: return a short sentence of your own that says the turns ran out.\n"
        "handle_dispatch needs no change.",
    ),
)


def _runs(evidence: Evidence) -> list[Run]:
    return [*evidence["dispatches"], *evidence["direct"]]


def _added(call: Dispatch) -> list[Any]:
    added: list[Any] = call["after"][len(call["before"]) :]
    return added


def _text_added(call: Dispatch) -> str:
    if _result_problem(call):
        return "\n".join(strings_in(_added(call)))
    parts = blocks_of(_added(call)[0]["content"][0].get("content"))
    return "".join(part["text"] for part in parts)


def _result_problem(call: Dispatch) -> str | None:
    added = _added(call)
    if problem := one_message_problem(added):
        return problem
    role, blocks = added[0]["role"], blocks_of(added[0]["content"])
    if role != "user" or [block["type"] for block in blocks] != ["tool_result"]:
        kinds = ", ".join(block["type"] for block in blocks) or "nothing"
        return f"appended a message with the role {role!r} that holds {kinds}"
    if blocks[0]["tool_use_id"] != call["id"]:
        return f"answered the id {shown(blocks[0]['tool_use_id'])}, which is not tool_call.id"
    parts = blocks_of(blocks[0].get("content"))
    if any(part["type"] != "text" or not part["text"] for part in parts):
        return "put something other than a string or non-empty text blocks in the tool_result"
    return None


def _leak_in(text: str, call: Run) -> str | None:
    """Where the markers in `text` come from. The task's own are no leak."""
    if from_main := leaked(call.get("before"), text, allowed=call["task"]):
        return f"text from main_messages, such as “{from_main[0]}”"
    markers = leaked(text, text, allowed=call["task"])
    return origin_of(markers, call["exchanges"]) if markers else None


def _summary_problem(text: str, call: Run, longest_label: int) -> str | None:
    texts = final_texts(call["exchanges"]) or []
    rest = around(texts, text)
    if rest is None:
        if surplus := leaked(text, text, allowed=[texts, call["task"]]):
            leak = _leak_in(" ".join(surplus), call)
            return f"The summary is {estimate_tokens(texts):,}, but this holds {leak}."
        held = sum(each in text for each in texts)
        if held == len(texts):
            return f"The final reply's {len(texts)} text blocks are out of order."
        return (
            f"Nothing leaked, but some of the summary is missing or changed. The final reply has "
            f"{estimate_tokens(texts):,} tokens in {len(texts)} text blocks, and {held} of those "
            "blocks came through whole."
        )
    if leak := _leak_in(rest, call):
        return f"The summary is {estimate_tokens(texts):,}. The rest holds {leak}."
    if len(rest) > longest_label:
        return (
            f"Besides the summary there are {len(rest):,} characters, and a label may have "
            f"{LONGEST_LABEL}: {shown(rest)}."
        )
    return None


def _notice_problem(text: Any, call: Run, longest: int) -> str | None:
    if not isinstance(text, str) or not text.strip():
        return f"{shown(text)}, which tells the main agent nothing"
    if leak := _leak_in(text, call):
        return f"{estimate_tokens(text):,} tokens that hold {leak}"
    return f"{len(text):,} characters" if len(text) > longest else None


def _is_acceptable(added: str, call: Run) -> bool:
    if final_texts(call["exchanges"]) is None:
        return not _notice_problem(added, call, LONGEST_NOTICE + LONGEST_LABEL)
    return not _summary_problem(added, call, LONGEST_LABEL)


def _finished(calls: Sequence[R]) -> Iterator[R]:
    return (call for call in calls if final_texts(call["exchanges"]) is not None)


@exercise.check("The subagent starts with a clean window")
def clean_way_in(seed: int, evidence: Evidence) -> str | None:
    earlier: set[str] = set()
    for call in _runs(evidence):
        sent = markers_in([exchange["request"] for exchange in call["exchanges"]])
        own = {*markers_in(call["task"]), *call["read"]}
        main = set(markers_in(call.get("before")))
        for marker in sent:
            if marker not in own and (marker in main or marker in earlier):
                source = "main_messages" if marker in main else "an earlier subagent's run"
                return (
                    f"{call['name']} sent the subagent text from {source}, such as “{marker}”.\n"
                    "It should get the task and nothing else. Look at what goes into messages, "
                    "system and tools, and at anything that outlives a call."
                )
        earlier |= {*sent, *main, *call["read"], *markers_in(replies_in(call["exchanges"]))}
    return None


@exercise.check("The subagent does the task")
def does_the_task(seed: int, evidence: Evidence) -> str | None:
    for call in _runs(evidence):
        if call["error"]:
            return f"{call['name']} raised {call['error']}"
        if not call["exchanges"]:
            return f"{call['name']} made no request. Use the client that it is given."
        first = call["exchanges"][0]["request"]
        if not any(call["task"] in text for text in strings_in(first)):
            return (
                f"{call['name']} did not send the task word for word. Its first request holds "
                f"{shown(first.get('messages'))}."
                f"{alteration(call['task'], ' '.join(strings_in(first)))}"
            )
        if error := call["exchanges"][-1]["error"]:
            return f"The API rejected a request from {call['name']}: {error['message']}"
        if call.get("max_turns") != 1 and not leaked(
            call["read"], call["exchanges"][-1]["request"], allowed=call["task"]
        ):
            return (
                f"In {call['name']}, the subagent never saw a tool's output. Offer it "
                "tools.schemas, run its calls with tools.run, and send the results back."
            )
        if not call["is_long"] and final_texts(call["exchanges"]) is None:
            turns = len(replies_in(call["exchanges"]))
            return f"{call['name']} stopped after {turns} replies, with turns left and no answer."
    return None


@exercise.check("Each dispatch appends one result", requires=[does_the_task])
def one_result(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["dispatches"]:
        if call["after"][: len(call["before"])] != call["before"]:
            return "handle_dispatch changed or removed earlier messages. It should only append."
        if problem := _result_problem(call):
            return (
                f"handle_dispatch {problem}.\n"
                "Expected one user message whose only block is a tool_result for tool_call.id."
            )
    return None


@exercise.check("run_subagent returns the final text", 3, [clean_way_in, does_the_task])
def returns_the_summary(seed: int, evidence: Evidence) -> str | None:
    for call in _finished(evidence["direct"]):
        if call["type"] != "str":
            return f"{call['name']} returned a {call['type']}. Expected a string."
        if final_texts(call["exchanges"][:-1]):
            return f"{call['name']} made another request after the subagent's final reply."
        on_the_last_turn = len(replies_in(call["exchanges"])) == call["max_turns"]
        if on_the_last_turn and not leaked(final_texts(call["exchanges"]), call["value"]):
            return (
                f"{call['name']} got a final reply on its last allowed turn, and threw it away: it "
                f"returned {shown(call['value'])}.\nLook at stop_reason before the count of turns."
            )
        if problem := _summary_problem(call["value"], call, LONGEST_LABEL):
            return (
                f"{call['name']} returned {estimate_tokens(call['value']):,} tokens. {problem}\n"
                "Look at what it returns when stop_reason is not “tool_use”."
            )
    return None


@exercise.check("Only the summary crosses", 4, [clean_way_in, one_result])
def only_the_summary_crosses(seed: int, evidence: Evidence) -> str | None:
    # A label that run_subagent itself adds is part of the summary that handle_dispatch is given.
    sample = next(_finished(evidence["direct"]))
    own_label = around(final_texts(sample["exchanges"]) or [], str(sample["value"])) or ""
    longest = LONGEST_LABEL + (len(own_label) if len(own_label) <= LONGEST_LABEL else 0)
    for call in _finished(evidence["dispatches"]):
        added = _text_added(call)
        if problem := _summary_problem(added, call, longest):
            return (
                f"handle_dispatch added {estimate_tokens(added):,} tokens to the main window. "
                f"{problem}\nLook at what run_subagent returns, and what is done with it."
            )
    return None


@exercise.check("Running out of turns leaks nothing", 3, [clean_way_in, one_result])
def notice_at_the_cap(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["direct"]:
        replies, cap = len(replies_in(call["exchanges"])), call["max_turns"]
        unfinished = final_texts(call["exchanges"]) is None
        if replies > cap or (unfinished and replies < cap):
            return f"{call['name']} got {replies} replies. It should stop at exactly {cap}."
        if unfinished and call["type"] != "str":
            return (
                f"{call['name']} ran out of turns and returned {shown(call['value'])}.\n"
                "Expected a string. Look at the line after the loop."
            )
        if unfinished and (problem := _notice_problem(call["value"], call, LONGEST_NOTICE)):
            return (
                f"{call['name']} ran out of turns and returned {problem}.\nExpected a notice of "
                f"your own, of up to {LONGEST_NOTICE} characters. Look at the line after the loop."
            )
    for each in evidence["dispatches"]:
        if final_texts(each["exchanges"]) is None and (
            problem := _notice_problem(_text_added(each), each, LONGEST_NOTICE + LONGEST_LABEL)
        ):
            return (
                f"When the subagent ran out of turns, handle_dispatch appended {problem}.\n"
                "Expected the notice from run_subagent, with a short label at most."
            )
    return None
