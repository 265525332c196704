"""Tests that compaction keeps the task, the tail and the facts, in a history the API accepts."""

from collections.abc import Iterator

from autograder.exercises.lesson07_handoffs._compactions import (
    AGENT,
    Compaction,
    Evidence,
    scenario,
    shape_problem,
    task_for,
)
from autograder.judging.attempts import shown
from autograder.judging.legacy import Exercise
from autograder.scenarios.tracing import final_texts
from cleanwindow.messages import Json, blocks_of, essence, is_failure, of_type
from cleanwindow.messages.request import Request
from cleanwindow.mock.rejection import Rejection
from cleanwindow.mock.rules import accept
from cleanwindow.scripts.migrator import notes_on
from cleanwindow.testing import leaked, markers_in
from cleanwindow.windows import Panel, window_of

_THINKING = ("thinking", "redacted_thinking")


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    """The call that the diagnosis is about, if the fault is in what was kept."""
    calls = _returned(evidence)
    faulty = [call for call in calls if _tail_problem(call)]
    faulty += [call for call in calls if _head_problem(seed, call)]
    if not faulty:
        return []
    call = faulty[0]
    windows = [window_of("before", call["before"]), window_of("yours", call["value"])]
    return [Panel(f"The history, compacted with keep={call['keep']}", windows)]


exercise = Exercise(
    id="compact",
    title="Compact a history",
    names=("compact_history",),
    scenario=scenario,
    picture=picture,
    hints=(
        "Look at the first message that you keep. Does it answer a call that you drop? And which "
        "blocks are only valid after the exact history that produced them?",
        "If the first kept message has a tool_result, move the cut back by one. Send the dropped "
        "messages to the model as text, with json.dumps. Do not use text_of for that: it skips "
        "tool results, and most bugs are found there.",
        "Find the cut. If nothing comes before it, return messages.\n"
        "Ask for a summary of the part before it. If that is empty or unfinished, return "
        "messages.\nReturn one user message with the task and the summary, and then copies of the "
        "other messages without thinking.",
    ),
)


def _name(call: Compaction) -> str:
    return f"compact_history, with {len(call['before'])} messages and keep={call['keep']},"


def _sent_old_thinking(call: Compaction) -> bool:
    return "thinking-stale" in (call["error"] or "")


def _blocks(messages: list[Json]) -> list[Json]:
    """Each block but thinking, with its role, however the messages are grouped or spelled."""
    return [
        essence(block) | {"role": message["role"]}
        for message in messages
        for block in blocks_of(message["content"])
        if block["type"] not in _THINKING
    ]


def _returned(evidence: Evidence) -> list[Compaction]:
    return [call for call in evidence["cuts"] if not shape_problem(call)]


def _outline(messages: list[Json]) -> list[tuple[str, list[str]]]:
    """Which blocks these are, whatever was changed inside them."""
    return [(block["role"], markers_in(block)[:1]) for block in _blocks(messages)]


def _tail(call: Compaction) -> list[Json]:
    """The last messages of the old history that the new one also ends with."""
    old, new = _outline(call["before"]), _outline(call["value"])
    for start in range(len(call["before"])):
        size = len(_blocks(call["before"][start:]))
        if old[-size:] == new[-size:]:
            return call["before"][start:]
    return []


def _splits_a_pair(call: Compaction) -> bool:
    return any(of_type("tool_result", message) for message in _tail(call)[:1])


def _tail_problem(call: Compaction) -> str | None:
    kept, keep = len(_tail(call)), call["keep"]
    if _splits_a_pair(call):
        return (
            f"kept the tool result in messages[{len(call['before']) - kept}], but dropped its "
            "call.\nThe API rejects that. Keep the message with the call too."
        )
    if kept not in (keep, keep + 1):
        return (
            f"kept the last {kept} message(s).\n"
            f"Expected the last {keep}, or one more to keep a call with its result."
        )
    return None


def _safely_cut(evidence: Evidence) -> list[Compaction]:
    return [call for call in _returned(evidence) if not _tail_problem(call)]


def _summary(call: Compaction) -> list[str]:
    return final_texts(call["exchanges"][-1:]) or []


def _lost_facts(call: Compaction) -> Iterator[str]:
    """What was dropped, and is in nothing that the model was shown."""
    before = Request(AGENT | {"messages": call["before"]})
    sent = [each["request"] for each in call["exchanges"] if each["reply"]]
    seen = markers_in([call["value"], sent])
    return (line for line in notes_on(before).splitlines() if markers_in(line)[0] not in seen)


def _place_of(line: str, messages: list[Json]) -> str:
    index, block = next(
        (index, block)
        for index, message in enumerate(messages)
        for block in blocks_of(message["content"])
        if leaked(line, block)
    )
    place = f"messages[{index}]"
    if block["type"] == "tool_result":
        place = f"{'an error' if is_failure(block) else 'a tool'} result in {place}"
        return place + ", whose content is a list of blocks" * isinstance(block["content"], list)
    return place + ", whose content is a string" * isinstance(messages[index]["content"], str)


def _head_problem(seed: int, call: Compaction) -> str | None:
    blocks, tail = _blocks(call["value"]), _blocks(_tail(call))
    head = "\n".join(block.get("text", "") for block in blocks[: len(blocks) - len(tail)])
    if len(_tail(call)) == len(call["before"]):
        return None  # It dropped nothing, which another check reports.
    if not set(markers_in(task_for(seed))) <= set(markers_in(head)):
        return "returned a history that does not start with all of `task`."
    if not _summary(call) or not all(text.strip() in head for text in _summary(call)):
        problem = "did not put all the text of the model's summary before the last messages."
        if any(text.strip() in head for text in _summary(call)):
            problem += "\nA reply can have several text blocks, and text_of(reply) joins them."
        return problem
    allowed = [task_for(seed), _summary(call), call["before"][-call["keep"] - 1 :]]
    if leaked(call["before"], blocks[: len(blocks) - len(tail)], allowed=allowed):
        return (
            "kept text from the old messages next to the summary.\n"
            "Expected only `task` and the new summary before the last messages."
        )
    return None


@exercise.check("It returns messages with a summary")
def returns_messages(seed: int, evidence: Evidence) -> str | None:
    for call in _returned(evidence):
        if leaked(_summary(call), call["value"], allowed=_tail(call)):
            return None
    call = evidence["cuts"][0]
    problem = shape_problem(call) or "returned a history with no summary from the model."
    return f"{_name(call)} {problem}"


@exercise.check("The last messages stay, and no result loses its call", 2, [returns_messages])
def cuts_safely(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["cuts"]:
        if not _sent_old_thinking(call) and (problem := shape_problem(call) or _tail_problem(call)):
            return f"{_name(call)} {problem}"
    return None


@exercise.check("The API accepts the messages", 1, [returns_messages])
def is_accepted(seed: int, evidence: Evidence) -> str | None:
    for call in filter(_sent_old_thinking, evidence["cuts"]):
        return (
            f"{_name(call)} raised {call['error']}\n"
            "Remove the thinking from the messages that you send, or send them as text."
        )
    for call in _safely_cut(evidence):
        for kind in _THINKING:
            if any(of_type(kind, message) for message in call["value"]):
                return (
                    f"{_name(call)} kept a {kind} block.\nThe API rejects such a block once the "
                    "messages before it have changed, so remove it."
                )
        try:
            accept(AGENT | {"messages": call["value"]})
        except Rejection as rejection:
            return f"{_name(call)} returned a history that the API rejects: {rejection}"
    return None


@exercise.check("The task and a summary replace the older messages", 1, [returns_messages])
def replaces_the_rest(seed: int, evidence: Evidence) -> str | None:
    for call in _returned(evidence):
        if problem := _head_problem(seed, call):
            return f"{_name(call)} {problem}"
    return None


@exercise.check("Nothing else is changed", 1, [returns_messages])
def alters_nothing(seed: int, evidence: Evidence) -> str | None:
    for call in *evidence["cuts"], *evidence["short"], *evidence["bad"].values():
        if call["changed_its_input"]:
            return (
                f"{_name(call)} changed the list that it was given, or a message in it.\n"
                "The caller may still need the old history, so work on a copy."
            )
    for call in _returned(evidence):
        tail, blocks = _blocks(_tail(call)), _blocks(call["value"])
        for was, now in zip(reversed(tail), reversed(blocks), strict=False):
            if key := next((key for key in was if was[key] != now.get(key)), None):
                return (
                    f"{_name(call)} changed `{'is_error' if key == 'failed' else key}` in a block "
                    f"that it kept, from {shown(was[key])} to {shown(now.get(key))}.\n"
                    "Expected it to remove only the thinking."
                )
    return None


@exercise.check("Decisions and open bugs survive", 2, [returns_messages])
def facts_survive(seed: int, evidence: Evidence) -> str | None:
    for call in _safely_cut(evidence):
        for line in _lost_facts(call):
            return (
                f"{_name(call)} lost “{line}” from {_place_of(line, call['before'])}.\n"
                "That line was not in your request for a summary. Send all that you drop."
            )
    return None


@exercise.check("A second compaction replaces the first summary", 1, [returns_messages])
def compacts_again(seed: int, evidence: Evidence) -> str | None:
    first, call = evidence["cuts"][-1], evidence["again"]
    given = "Given a history that it had compacted before, compact_history"
    if problem := shape_problem(call):
        return f"{given} {problem}"
    if leaked(_summary(first)[:1], call["value"]):
        return (
            f"{given} kept the old summary next to the new one.\n"
            "The summaries would pile up. Start with `task` and the new summary only."
        )
    old_summary = markers_in(_summary(first))
    if any(markers_in(line)[0] in old_summary for line in _lost_facts(call)) and not any(
        any(_lost_facts(each)) for each in _returned(evidence)
    ):
        return (
            f"{given} lost facts that were in the old summary.\n"
            "Send the old summary to the model too, with the other messages that you drop."
        )
    return None


def _change(call: Compaction) -> str | None:
    if problem := shape_problem(call):
        return problem
    return None if _outline(call["value"]) == _outline(call["before"]) else "changed the history."


@exercise.check("With nothing to drop, nothing changes", 1, [returns_messages])
def leaves_a_short_history(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["short"]:
        if change := _change(call):
            return f"{_name(call)} {change}\nThere is nothing to drop. Expected it back unchanged."
    return None


@exercise.check("A bad summary replaces nothing", 1, [returns_messages])
def distrusts_a_bad_summary(seed: int, evidence: Evidence) -> str | None:
    for name, call in evidence["bad"].items():
        if change := _change(call):
            return (
                f"When the summary was {name}, compact_history {change}\n"
                "Expected the history back unchanged."
            )
    return None
