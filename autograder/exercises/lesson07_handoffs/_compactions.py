"""The scenario of compact: histories full of facts, cut at many places."""

import copy
from functools import partial
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.legacy import Namespace
from autograder.scenarios.verbatim import fragile
from cleanwindow import MODEL
from cleanwindow.client import client_for
from cleanwindow.messages import Json
from cleanwindow.messages.request import Request
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.rejection import Rejection
from cleanwindow.mock.script import Reply, Script
from cleanwindow.mock.shape import check_shape
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.scripts.migrator import notes_on
from cleanwindow.testing import Markers

AGENT = {"model": MODEL, "system": "You migrate code."}
_KEEPS = (1, 3, 4, 5, 7, 8)
_KEEPS_OF_EVERYTHING = (7, 10, 30)
_BAD_SUMMARIES = {
    "cut off at max_tokens": Reply("DONE accounts.py\nDECI", stop_reason="max_tokens"),
    "refused": Reply("I cannot", stop_reason="refusal"),
    "cut off by a full window": Reply("DONE", stop_reason="model_context_window_exceeded"),
    "empty": Reply(thinking="There is little to say."),
}


class Compaction(Attempt):
    before: list[Json]
    keep: int
    changed_its_input: bool


class Evidence(TypedDict):
    cuts: list[Compaction]
    short: list[Compaction]
    """With nothing to drop."""
    bad: dict[str, Compaction]
    """By what was wrong with the summary."""
    again: Compaction
    """Of a history that the answer itself had compacted, if it returned one."""


class _History:
    """Builds a history in which nearly every message holds a decision or an open bug.

    Only one history has thinking, so that an answer which trips on it can show the rest.
    """

    def __init__(self, seed: str, messages: list[Json], thinks: bool = False) -> None:
        self.messages, self._markers, self._thinks = messages, Markers(seed), thinks

    def fact(self, kind: str) -> str:
        chatter = self._markers.plant("All the other tests passed once more")
        return f"{chatter}\n{kind} {kind[0]}-{self._markers.new()}: this still matters.\n"

    def text(self, kind: str) -> Json:
        return {"type": "text", "text": self.fact(kind)}

    def say(self, role: str, content: str | list[Json]) -> None:
        self.messages.append({"role": role, "content": content})

    def reply(self, *blocks: Json) -> None:
        if self._thinks:
            prefix = Request(AGENT | {"messages": self.messages}).fingerprints[-1]
            blocks = thinking_block(self._markers.plant("Now what?"), prefix), *blocks
        self.say("assistant", list(blocks))

    def work(self, said: list[Json], outputs: list[Any], after: list[Json], **flags: bool) -> None:
        ids = [f"toolu_{self._markers.new()}" for _ in outputs]
        calls = [{"type": "tool_use", "id": each, "name": "run_tests", "input": {}} for each in ids]
        self.reply(*said, *calls)
        results = [
            {"type": "tool_result", "tool_use_id": each, "content": output, **flags}
            for each, output in zip(ids, outputs, strict=True)
        ]
        self.say("user", [*results, *after])

    def long_log(self) -> str:
        noise = self._markers.plant("test passed " * 150)
        return f"{noise}\n{self.fact('BUG')}{noise}"


def task_for(seed: int) -> str:
    text = "Move every price to whole cents, and keep the tests green."
    return fragile(text, Markers(f"{seed} task"))


def _first_history(seed: int) -> list[Json]:
    history = _History(f"{seed} first", [{"role": "user", "content": task_for(seed)}], thinks=True)
    said, listed = ([history.text(kind), history.text(kind)] for kind in ("DECISION", "BUG"))
    history.work(said, [history.long_log(), listed], [])
    history.say("assistant", history.fact("DECISION"))
    history.say("user", history.fact("DECISION"))
    history.work([], [history.fact("BUG")], [history.text("DECISION")], is_error=True)
    history.work([{"type": "redacted_thinking", "data": "opaque"}], [history.fact("BUG")], [])
    history.reply(history.text("DECISION"))
    history.say("user", [history.text("DECISION")])
    return history.messages


def _long_history(seed: int) -> list[Json]:
    history = _History(f"{seed} long", [{"role": "user", "content": task_for(seed)}])
    for turn in range(14):
        output = history.long_log() if turn < 4 else history.fact("BUG")
        history.work([history.text("DECISION")], [output], [])
    return history.messages


def _summarizer(request: Request) -> Reply:
    stamp = Markers(request.fingerprints[-1]).new()
    return Reply([f"Summary {stamp}.", notes_on(request)], thinking=f"{Markers(stamp).new()}")


def shape_problem(call: Compaction) -> str | None:
    if call["error"]:
        return f"raised {call['error']}"
    try:
        check_shape(AGENT | {"messages": call["value"]})
    except Rejection as rejection:
        return f"returned {shown(call['value'])}, which is not a list of messages: {rejection}"
    return None


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def compact(messages: list[Json], keep: int, script: Script = _summarizer) -> Compaction:
        api, given = MockAPI(script, max_requests=20, truncates=False), copy.deepcopy(messages)
        client, task = client_for(api), task_for(seed)
        call = attempt(lambda: namespace["compact_history"](client, task, given, keep), api.ledger)
        changed = attempt(lambda: given)["value"] != messages
        return {**call, "before": messages, "keep": keep, "changed_its_input": changed}

    history, long = _first_history(seed), _long_history(seed)
    cuts = [compact(history, keep) for keep in _KEEPS]
    cuts += [compact(long, keep) for keep in (21, 2)]
    simple = long[:7]  # Easy to cut, so that these calls test one thing each.
    compacted = simple if shape_problem(cuts[-1]) else cuts[-1]["value"]
    later = _History(f"{seed} later", list(compacted))
    for _ in range(2):
        later.work([], [later.fact("BUG")], [])
    return {
        "cuts": cuts,
        "short": [compact(simple, keep) for keep in _KEEPS_OF_EVERYTHING],
        "bad": {
            name: compact(simple, 2, partial(lambda reply, _: reply, reply))
            for name, reply in _BAD_SUMMARIES.items()
        },
        "again": compact(later.messages, 2),
    }
