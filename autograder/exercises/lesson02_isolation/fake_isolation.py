"""Tests that a subagent gets only its task, and that only its summary or a notice comes back."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from autograder.exercises.lesson02_isolation._dispatch_run import (
    WINDOW,
    Dispatch,
    Evidence,
    Run,
    scenario,
)
from autograder.judging.attempts import shown
from autograder.judging.legacy import Exercise
from autograder.scenarios.appended import one_message_problem
from autograder.scenarios.tracing import around, final_texts, replies_in
from cleanwindow import estimate_tokens
from cleanwindow.messages import blocks_of, strings_in
from cleanwindow.testing import leaked, markers_in
from cleanwindow.testing.tracing import origin_of
from cleanwindow.windows import Block, Kind, Panel, Window, preview_of

# What may cross besides a summary and the task: far more than any label or notice needs.
MOST_EXTRA = 1_000

R = TypeVar("R", bound=Run)


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    dispatches = evidence["dispatches"]
    yours = [Block("task", estimate_tokens(dispatches[0]["before"][:-1]), "the history so far")]
    expected = list(yours)
    for call in dispatches:
        asked = Block("tool call", estimate_tokens(call["before"][-1]), preview_of(call["task"]))
        summary = "\n".join(final_texts(call["exchanges"]) or ["(a short notice)"])
        added = _text_added(call)
        fits = len(added) <= len(summary) + len(call["task"]) + MOST_EXTRA
        kind: Kind = "summary" if fits else "tool result"
        yours += [asked, Block(kind, estimate_tokens(added), preview_of(added))]
        if fits and _is_acceptable(added, call):
            summary = added  # Or a permitted label would show as a difference.
        expected += [asked, Block("summary", estimate_tokens(summary), preview_of(summary))]
    windows = [Window("yours", yours), Window("expected", expected)]
    return [Panel(f"The main window after {len(dispatches)} dispatches", windows, WINDOW)]


exercise = Exercise(
    id="fake-isolation",
    title="Fix the fake isolation",
    names=("run_subagent", "handle_dispatch"),
    scenario=scenario,
    picture=picture,
    hints=(
        "Whatever run_subagent returns goes into the main window. How many return statements does "
        "it have, and what does each one send back?",
        "Both return statements send back the whole history. When the subagent finishes, its "
        "summary is already in `reply`. When the turns run out, there is no summary, so you have "
        "to write a sentence yourself.",
        "On a final reply: return the text of that one reply. text_of gives it to you.\n"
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


def _extra_problem(extra: str, call: Run) -> str | None:
    """What is wrong with text that crosses and is not the summary: a label, or a notice."""
    if leak := _leak_in(extra, call):
        return leak
    if len(extra.replace(call["task"], "")) > MOST_EXTRA:
        return f"a long text that is not the summary: {shown(extra)}"
    return None


def _surplus_problem(text: str, call: Run) -> str | None:
    texts = final_texts(call["exchanges"]) or []
    if (rest := around(texts, text)) is None:
        rest = " ".join(leaked(text, text, allowed=texts))
        problem = _leak_in(rest, call)
    elif texts and around(texts, rest) is not None:
        problem = "it more than once"
    else:
        problem = _extra_problem(rest, call)
    return problem and (
        f"Expected only the summary ({estimate_tokens(texts):,} tokens), but found {problem}."
    )


def _loss_problem(text: str, call: Run) -> str | None:
    texts = final_texts(call["exchanges"]) or []
    if around(texts, text) is not None:
        return None
    held = sum(each in text for each in texts)
    if held == len(texts):
        return f"The final reply's {len(texts)} text blocks are out of order."
    return (
        f"{'Some' if leaked(texts, text) else 'All'} of the summary is missing or changed. The "
        f"final reply has {len(texts)} text blocks, and {held} of them arrived whole."
    )


def _notice_problem(text: Any, call: Run) -> str | None:
    if not isinstance(text, str) or not text.strip():
        return f"{shown(text)}, which tells the main agent nothing"
    problem = _extra_problem(text, call)
    return problem and f"{estimate_tokens(text):,} tokens that hold {problem}"


def _is_acceptable(added: str, call: Run) -> bool:
    if final_texts(call["exchanges"]) is None:
        return not _notice_problem(added, call)
    return not (_surplus_problem(added, call) or _loss_problem(added, call))


def _finished(calls: Sequence[R]) -> Iterator[R]:
    return (call for call in calls if final_texts(call["exchanges"]) is not None)


@exercise.check("The subagent starts with a clean window")
def clean_way_in(seed: int, evidence: Evidence) -> str | None:
    earlier: set[str] = set()
    from_subagents: set[str] = set()
    for call in _runs(evidence):
        sent = markers_in([exchange["request"] for exchange in call["exchanges"]])
        own = {*markers_in(call["task"]), *call["read"]}
        main = set(markers_in(call.get("before")))
        for marker in sent:
            if marker not in own and (marker in main or marker in earlier):
                is_main = marker in main - from_subagents
                source = "main_messages" if is_main else "an earlier subagent's run"
                return (
                    f"{call['name']} sent the subagent text from {source}, such as “{marker}”.\n"
                    "Expected only its own task. Look at what goes into messages, system and tools."
                )
        from_subagents |= {*call["read"], *markers_in(replies_in(call["exchanges"]))}
        earlier |= {*sent, *main, *from_subagents}
    return None


@exercise.check("The subagent does the task")
def does_the_task(seed: int, evidence: Evidence) -> str | None:
    """An error after the subagent has finished, or has run out of turns, is for a later check."""
    for call in _runs(evidence):
        exchanges = call["exchanges"]
        if not exchanges and call.get("max_turns") == 1:
            continue  # One turn too few, which notice_at_the_cap reports.
        rejections = [each["error"] for each in exchanges if each["error"]]
        stopped_early = not call["is_long"] and final_texts(exchanges) is None
        if call["error"] and (rejections or stopped_early or not exchanges):
            return f"{call['name']} raised {call['error']}"
        if not exchanges:
            return f"{call['name']} made no request. Use the client that it is given."
        if rejections:
            return f"The API rejected a request from {call['name']}: {rejections[0]['message']}"
        if set(markers_in(call["task"])).difference(markers_in(exchanges[0]["request"])):
            return f"{call['name']} did not send the whole task in the subagent's first request."
        if stopped_early and "max_turns" not in call:
            return (
                f"{call['name']} stopped after request {len(exchanges)}, but the subagent was "
                "still calling tools."
            )
        last = exchanges[-1]["request"]
        if not call["is_long"] and not leaked(call["read"], last, allowed=call["task"]):
            return (
                f"In {call['name']}, the subagent never saw a tool's output. Offer it "
                "tools.schemas, run its calls with tools.run, and send the results back."
            )
    return None


@exercise.check("Each dispatch appends one result", requires=[does_the_task])
def one_result(seed: int, evidence: Evidence) -> str | None:
    dispatches = evidence["dispatches"]
    if all(call["error"] for call in dispatches):
        return f"handle_dispatch raised {dispatches[0]['error']}"
    for call in dispatches:
        if call["after"][: len(call["before"])] != call["before"]:
            return "handle_dispatch changed or removed earlier messages. It should only append."
        is_a_notice = final_texts(call["exchanges"]) is None and len(_added(call)) == 1
        if not (call["error"] or is_a_notice) and (problem := _result_problem(call)):
            return (
                f"handle_dispatch {problem}.\n"
                "Expected one user message whose only block is a tool_result for tool_call.id."
            )
    return None


@exercise.check("run_subagent returns the final text", 3, [clean_way_in, does_the_task])
def returns_the_summary(seed: int, evidence: Evidence) -> str | None:
    if not (calls := list(_finished(evidence["direct"]))):
        return "run_subagent stopped while the subagent was still calling tools."
    for call in calls:
        if call["error"]:
            return f"{call['name']} raised {call['error']}"
        if call["type"] != "str":
            return f"{call['name']} returned a {call['type']}. Expected a string."
        if final_texts(call["exchanges"][:-1]):
            return f"{call['name']} made another request after the subagent's final reply."
        on_the_last_turn = len(call["exchanges"]) == call["max_turns"]
        if on_the_last_turn and not leaked(final_texts(call["exchanges"]), call["value"]):
            return (
                f"{call['name']} got a final reply on its last allowed turn, but returned "
                f"{shown(call['value'])}.\nLook at stop_reason before you count the turns."
            )
        if problem := _surplus_problem(call["value"], call) or _loss_problem(call["value"], call):
            return (
                f"{call['name']} returned {estimate_tokens(call['value']):,} tokens. {problem}\n"
                "Look at what it returns when stop_reason is not “tool_use”."
            )
    return None


@exercise.check("Only the summary crosses", 4, [clean_way_in, one_result])
def only_the_summary_crosses(seed: int, evidence: Evidence) -> str | None:
    # If run_subagent itself loses a part of the summary, that has cost its own points.
    already_lost = any(
        isinstance(call["value"], str) and _loss_problem(call["value"], call)
        for call in _finished(evidence["direct"])
    )
    # So has an error that it raises for only some replies.
    raised = {call["error"] for call in _finished(evidence["direct"])} - {None}
    calls = list(_finished(evidence["dispatches"]))
    for call in [call for call in calls if call["error"] not in raised] or calls:
        if call["error"]:
            return f"handle_dispatch raised {call['error']}"
        added = _text_added(call)
        problem = _surplus_problem(added, call)
        if not (already_lost and leaked(final_texts(call["exchanges"]), added)):
            problem = problem or _loss_problem(added, call)
        if problem:
            culprit = returns_the_summary.judge(seed, evidence)
            return (
                f"handle_dispatch added {estimate_tokens(added):,} tokens to the main window. "
                f"{problem}\nLook at what "
                f"{'run_subagent returns' if culprit else 'goes into the tool_result'}."
            )
    return None


@exercise.check("At the turn cap, only a notice comes back", 3, [clean_way_in, one_result])
def notice_at_the_cap(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["direct"]:
        made, cap = len(call["exchanges"]), call["max_turns"]
        unfinished = final_texts(call["exchanges"]) is None
        if cap and (made > cap or (unfinished and made < cap)):
            too = "many" if made > cap else "few"
            return f"{call['name']} made too {too} requests: {made}. Expected {cap}."
        if not unfinished:
            continue
        if call["error"]:
            return f"{call['name']} should return a notice, but it raised {call['error']}"
        if call["type"] != "str":
            got = "None" if call["value"] is None else f"a {call['type']}"
            return (
                f"{call['name']} ran out of turns and returned {got}.\n"
                "Expected a string. Look at the line after the loop."
            )
        if problem := _notice_problem(call["value"], call):
            return (
                f"{call['name']} ran out of turns and returned {problem}.\n"
                "Expected a short notice in your own words. Look at the line after the loop."
            )
    for each in evidence["dispatches"]:
        if final_texts(each["exchanges"]) is not None:
            continue
        when = "When the subagent ran out of turns, handle_dispatch"
        if each["error"]:
            return f"{when} raised {each['error']}"
        if problem := _result_problem(each):
            return f"{when} {problem}.\nExpected one tool_result that holds the notice."
        if problem := _notice_problem(_text_added(each), each):
            return f"{when} appended {problem}.\nExpected the notice from run_subagent."
    return None
