"""Tests that compaction keeps the task, the tail and the facts, in a history the API accepts."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.tracing import final_texts
from autograder.scenarios.verbatim import alteration, fragile
from cleanwindow import MODEL
from cleanwindow.client import client_for
from cleanwindow.messages import Json, blocks_of, essence, is_failure, of_type
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.rejection import Rejection
from cleanwindow.mock.rules import accept
from cleanwindow.mock.script import Reply, Script
from cleanwindow.mock.shape import check_shape
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.request import Request
from cleanwindow.scripts.migrator import notes_on
from cleanwindow.testing import Markers, leaked, markers_in
from cleanwindow.windows import Panel, window_of

_AGENT = {"model": MODEL, "system": "You migrate code."}
_THINKING = ("thinking", "redacted_thinking")
_KEEPS = (1, 3, 4, 5, 7, 8)
_KEEPS_OF_EVERYTHING = (9, 10, 30)
_BAD_SUMMARIES = {
    "cut off at max_tokens": Reply("DONE accounts.py\nDECI", stop_reason="max_tokens"),
    "refused": Reply("I cannot", stop_reason="refusal"),
    "cut off by a full window": Reply("DONE", stop_reason="model_context_window_exceeded"),
    "ended by a stop sequence": Reply("DONE", stop_reason="stop_sequence"),
    "paused": Reply("DONE", stop_reason="pause_turn"),
    "empty": Reply(thinking="There is little to say."),
}


class Compaction(Attempt):
    before: list[Json]
    keep: int
    changed_its_input: bool


class Evidence(TypedDict):
    cuts: list[Compaction]
    short: list[Compaction]
    """With too little to drop."""
    bad: dict[str, Compaction]
    """By what was wrong with the summary."""
    again: Compaction
    """Of a history that the answer itself had compacted, if it returned one."""


class _History:
    """Builds a history in which nearly every message holds a decision or an open bug."""

    def __init__(self, seed: str, messages: list[Json]) -> None:
        self.messages, self._markers = messages, Markers(seed)

    def fact(self, kind: str) -> str:
        chatter = self._markers.plant("All the other tests passed once more")
        return f"{chatter}\n{kind} {kind[0]}-{self._markers.new()}: this still matters.\n"

    def text(self, kind: str) -> Json:
        return {"type": "text", "text": self.fact(kind)}

    def say(self, role: str, content: str | list[Json]) -> None:
        self.messages.append({"role": role, "content": content})

    def think(self, *blocks: Json) -> None:
        prefix = Request(_AGENT | {"messages": self.messages}).fingerprints[-1]
        self.say("assistant", [thinking_block(self._markers.plant("Now what?"), prefix), *blocks])

    def work(self, said: list[Json], outputs: list[Any], after: list[Json], **flags: bool) -> None:
        ids = [f"toolu_{self._markers.new()}" for _ in outputs]
        calls = [{"type": "tool_use", "id": each, "name": "run_tests", "input": {}} for each in ids]
        self.think(*said, *calls)
        results = [
            {"type": "tool_result", "tool_use_id": each, "content": output, **flags}
            for each, output in zip(ids, outputs, strict=True)
        ]
        self.say("user", [*results, *after])

    def long_log(self) -> str:
        noise = self._markers.plant("test passed " * 150)
        return f"{noise}\n{self.fact('BUG')}{noise}"


def _task(seed: int) -> str:
    text = "Move every price to whole cents, and keep the tests green."
    return fragile(text, Markers(f"{seed} task"))


def _first_history(seed: int) -> list[Json]:
    history = _History(f"{seed} first", [{"role": "user", "content": _task(seed)}])
    said, listed = ([history.text(kind), history.text(kind)] for kind in ("DECISION", "BUG"))
    history.work(said, [history.long_log(), listed], [])
    history.say("assistant", history.fact("DECISION"))
    history.say("user", history.fact("DECISION"))
    history.work([], [history.fact("BUG")], [history.text("DECISION")], is_error=True)
    history.work([{"type": "redacted_thinking", "data": "opaque"}], [history.fact("BUG")], [])
    history.think()
    history.say("user", [history.text("DECISION")])
    return history.messages


def _long_history(seed: int) -> list[Json]:
    history = _History(f"{seed} long", [{"role": "user", "content": _task(seed)}])
    for turn in range(14):
        output = history.long_log() if turn < 4 else history.fact("BUG")
        history.work([history.text("DECISION")], [output], [])
    return history.messages


def _summariser(request: Request) -> Reply:
    stamp = Markers(request.fingerprints[-1]).new()
    return Reply([f"Summary {stamp}.", notes_on(request)], thinking=f"{Markers(stamp).new()}")


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def compact(messages: list[Json], keep: int, script: Script = _summariser) -> Compaction:
        api, given = MockAPI(script, max_requests=20, truncates=False), copy.deepcopy(messages)
        client, task = client_for(api), _task(seed)
        call = attempt(lambda: namespace["compact_history"](client, task, given, keep), api.ledger)
        changed = attempt(lambda: given)["value"] != messages
        return {**call, "before": messages, "keep": keep, "changed_its_input": changed}

    history = _first_history(seed)
    cuts = [compact(history, keep) for keep in _KEEPS]
    cuts.append(compact([history[0], *history[3:5]], 1))  # The least that is worth a summary.
    cuts += [compact(_long_history(seed), keep) for keep in (2, 21)]
    compacted = history if _shape_problem(cuts[2]) else cuts[2]["value"]
    later = _History(f"{seed} later", list(compacted))
    for _ in range(2):
        later.work([], [later.fact("BUG")], [])
    return {
        "cuts": cuts,
        "short": [compact(history, keep) for keep in _KEEPS_OF_EVERYTHING],
        "bad": {
            name: compact(history, 4, partial(lambda reply, _: reply, reply))
            for name, reply in _BAD_SUMMARIES.items()
        },
        "again": compact(later.messages, 2),
    }


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    """The call that the diagnosis is about, if the fault is in what was kept."""
    calls = evidence["cuts"]
    if any(map(_shape_problem, calls)):
        return []
    faulty = [call for call in calls if not _ends_with_the_tail(call)]
    faulty += [call for call in calls if _head_problem(seed, call)]
    if not faulty:
        return []
    call = faulty[0]
    windows = [window_of("before", call["before"]), window_of("yours", call["value"])]
    return [Panel(f"The history, compacted with keep={call['keep']}", windows)]


exercise = Exercise(
    id="compact",
    title="Compact without breaking anything",
    names=("compact_history",),
    scenario=scenario,
    picture=picture,
    hints=(
        "Look at the first message that you keep. Does it refer to one that you drop? And which "
        "blocks were signed over a history that is about to change?",
        "If the first kept message holds a tool_result, move the cut back by one. Thinking must "
        "go from the kept messages, and from any that you send to the summariser as messages. "
        "text_of skips tool results, where most bugs turn up; json.dumps does not.",
        "Find the cut; if it is at 1 or less, return messages. Send the part before it, as text, "
        "in one request. If that does not end its turn with some text, return messages.\n"
        "Return one user message with the task and the summary, then copies of the other "
        "messages without thinking, leaving out any that are then empty.",
    ),
)


def _name(call: Compaction) -> str:
    return f"compact_history, with {len(call['before'])} messages and keep={call['keep']},"


def _shape_problem(call: Compaction) -> str | None:
    if call["error"]:
        return f"raised {call['error']}"
    try:
        check_shape(_AGENT | {"messages": call["value"]})
    except Rejection as rejection:
        return f"returned {shown(call['value'])}, which is not a list of messages: {rejection}"
    return None


def _blocks(messages: list[Json]) -> list[Json]:
    """Each block but thinking, with its role, however the messages are grouped or spelled."""
    return [
        essence(block) | {"role": message["role"]}
        for message in messages
        for block in blocks_of(message["content"])
        if block["type"] not in _THINKING
    ]


def _cut(call: Compaction) -> int:
    cut: int = max(len(call["before"]) - call["keep"], 0)
    return cut - bool(of_type("tool_result", call["before"][cut]))


def _tail(call: Compaction) -> list[Json]:
    return _blocks(call["before"][_cut(call) :])


def _ending(call: Compaction) -> list[Json]:
    return _blocks(call["value"])[-len(_tail(call)) :]


def _outline(blocks: list[Json]) -> list[tuple[str, list[str]]]:
    """Which blocks these are, whatever was changed inside them."""
    return [(block["role"], markers_in(block)[:1]) for block in blocks]


def _ends_with_the_tail(call: Compaction) -> bool:
    return _outline(_ending(call)) == _outline(_tail(call))


def _head(call: Compaction) -> list[Json]:
    return _blocks(call["value"])[: -len(_tail(call))]


def _head_text(call: Compaction) -> str:
    return "\n".join(block.get("text", "") for block in _head(call))


def _summary(call: Compaction) -> list[str]:
    return final_texts(call["exchanges"][-1:]) or []


def _lost_facts(call: Compaction) -> Iterator[str]:
    histories = call["before"], call["value"]
    before, after = (Request(_AGENT | {"messages": each}) for each in histories)
    return (line for line in notes_on(before).splitlines() if line not in after.text)


def _place_of(line: str, messages: list[Json]) -> str:
    index, block = next(
        (index, block)
        for index, message in enumerate(messages)
        for block in blocks_of(message["content"])
        if leaked(line, block)
    )
    place, holder = f"messages[{index}]", messages[index]
    if block["type"] == "tool_result":
        place, holder = f"{'an error' if is_failure(block) else 'a tool'} result in {place}", block
    form = "a string" if isinstance(holder["content"], str) else "a list of blocks"
    return f"{place}, whose content is {form}"


def _head_problem(seed: int, call: Compaction) -> str | None:
    head = _head_text(call)
    if not leaked(_task(seed), head):
        return "returned a history that does not begin with the task, word for word."
    if not _summary(call) or not all(text in head for text in _summary(call)):
        return "returned a history without all the text of a summary from the model."
    if _outline(_head(call)[-1:]) == _outline(_blocks(call["before"][: _cut(call)])[-1:]):
        return (
            f"cut too early: the tail should start at messages[{_cut(call)}], and the message "
            "before it was kept too.\nKeep one more only if the first of them holds a tool_result."
        )
    if stale := leaked(_head(call), _head(call), allowed=[_task(seed), _summary(call)]):
        return f"put more than the task and the new summary before the tail, such as “{stale[0]}”."
    return None


@exercise.check("It returns messages, and leaves its input alone")
def returns_messages(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["cuts"]:
        if problem := _shape_problem(call):
            return f"{_name(call)} {problem}"
    for call in *evidence["cuts"], *evidence["short"], *evidence["bad"].values():
        if call["changed_its_input"]:
            return f"{_name(call)} changed the list that it was given, or a message in it."
    return None


@exercise.check("The tail is kept, and no call loses its result", 1, [returns_messages])
def cuts_safely(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["cuts"]:
        if not _ends_with_the_tail(call):
            return (
                f"{_name(call)} returned a history with another ending.\nExpected the last "
                f"{call['keep']} messages, and one more if the first of them holds a tool_result."
            )
    return None


@exercise.check("The API accepts the new history", 2, [cuts_safely])
def is_accepted(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["cuts"]:
        try:
            request = accept(_AGENT | {"messages": call["value"]})
        except Rejection as rejection:
            return f"{_name(call)} returned a history that the API rejects: {rejection}"
        if kinds := [each for each in _THINKING for turn in request.turns if of_type(each, turn)]:
            return f"{_name(call)} kept a {kinds[0]} block. Expected none of either kind."
    return None


@exercise.check("The task and a summary replace the rest", 1, [cuts_safely])
def replaces_the_rest(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["cuts"]:
        if problem := _head_problem(seed, call):
            return f"{_name(call)} {problem}"
    return None


@exercise.check("The task and the tail are not altered", 1, [replaces_the_rest])
def alters_nothing(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["cuts"]:
        if _task(seed) not in (head := _head_text(call)):
            return f"{_name(call)} changed the task.{alteration(_task(seed), head)}"
        for was, now in zip(_tail(call), _ending(call), strict=True):
            if key := next((key for key in was if was[key] != now.get(key)), None):
                return (
                    f"{_name(call)} changed `{'is_error' if key == 'failed' else key}` in a block "
                    f"of the tail, from {shown(was[key])} to {shown(now.get(key))}.\n"
                    "Expected every block but thinking as it was."
                )
    return None


@exercise.check("Decisions and open bugs survive", 2, [replaces_the_rest])
def facts_survive(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["cuts"]:
        for line in _lost_facts(call):
            return (
                f"{_name(call)} lost “{line}” from {_place_of(line, call['before'])}.\n"
                "The summariser never saw it. Show it every block that you drop, uncut."
            )
    return None


@exercise.check("A second compaction replaces the first summary", 1, [facts_survive])
def compacts_again(seed: int, evidence: Evidence) -> str | None:
    call = evidence["again"]
    problem = _shape_problem(call) or _head_problem(seed, call)
    if not problem and (lost := next(_lost_facts(call), None)):
        problem = f"lost “{lost}”"
    return problem and (
        f"Given a history that it had compacted before, compact_history {problem}\n"
        "The old summary belongs in the summariser's request, and not in the result."
    )


@exercise.check("With nothing to drop, nothing changes", 1, [replaces_the_rest])
def leaves_a_short_history(seed: int, evidence: Evidence) -> str | None:
    for call in evidence["short"]:
        if call["error"]:
            return f"{_name(call)} raised {call['error']}"
        if call["exchanges"] or call["value"] != call["before"]:
            did = "made a request" if call["exchanges"] else "changed the history"
            widened = _cut(call) < len(call["before"]) - call["keep"]
            why = "\nIt takes one more message here, to keep a call with its result." * widened
            return f"{_name(call)} {did}, though the tail leaves at most one message to drop.{why}"
    return None


@exercise.check("A bad summary replaces nothing", 1, [replaces_the_rest])
def distrusts_a_bad_summary(seed: int, evidence: Evidence) -> str | None:
    for name, call in evidence["bad"].items():
        if call["value"] != call["before"]:
            did = f"raised {call['error']}" if call["error"] else "changed the history."
            return (
                f"When the summary was {name}, compact_history {did}\nExpected it back as it was."
            )
    return None
