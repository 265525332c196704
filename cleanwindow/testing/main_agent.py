"""The main agent's side of a dispatch: a history for an adapter, or a model for an application."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cleanwindow.ledger import Exchange
from cleanwindow.messages import Json, essence
from cleanwindow.messages.markers import Markers, leaked
from cleanwindow.messages.request import Request
from cleanwindow.mock.script import Call, Reply
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.testing.tracing import is_readable

TASK = "<task from the probe>"

MainCalls = Mapping[str, Json | Callable[[str], Json]]


def marked_history(task: str, markers: Markers) -> list[Json]:
    """A main agent's messages, up to the call that asks for a dispatch. Every part is marked."""

    def text(words: str) -> Json:
        return {"type": "text", "text": markers.plant(words)}

    def call(number: int, name: str, **fields: str) -> Json:
        return {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": fields}

    def result(number: int, words: str, **fields: bool) -> Json:
        content = markers.plant(words)
        return {
            "type": "tool_result",
            "tool_use_id": f"toolu_{number}",
            "content": content,
        } | fields

    def turn(said: str, *calls: Json) -> Json:
        thinking = thinking_block(markers.plant("What should I do next?"))
        return {"role": "assistant", "content": [thinking, text(said), *calls]}

    return [
        {"role": "user", "content": markers.plant("Keep the release date to yourself.")},
        turn(
            "I will read the plan first.",
            call(1, f"read_plan_{markers.new()}", path=markers.new()),
            call(3, "dispatch", task=markers.plant("Find out who approves it.")),
        ),
        {
            "role": "user",
            "content": [
                result(1, "The release is planned for the spring."),
                result(3, "That could not be done.", is_error=True),
                text("Please be quick."),
            ],
        },
        turn("I will hand this to a subagent.", call(2, "dispatch", task=task)),
    ]


def dispatch_tool_of(main_calls: MainCalls) -> str:
    names = [name for name, value in main_calls.items() if TASK in repr(value)]
    if len(names) != 1:
        raise ValueError(
            'Exactly one of main_calls must hold TASK, as in {"task": {"description": TASK}}.'
        )
    return names[0]


class MainAgent:
    """Makes `main_calls`, one a turn, and concludes.

    With `warm_up` it makes them twice, so that a marked call and its result are in its history
    by the time of the dispatch under test.
    """

    def __init__(
        self, main_calls: MainCalls, task: str, markers: Markers, *, warm_up: bool
    ) -> None:
        self.prompt = markers.plant("Keep the release date to yourself.")
        self.concluded = False
        self.problem: str | None = None
        self.before: list[Json] = []
        """Its messages at the dispatch, its own last reply included."""
        self._task = task
        self._earlier_task = markers.plant("Find out who approves it.")
        self._earlier_summary = markers.plant("The whole team does.")
        self._said = markers.plant("I will hand this to a subagent.")
        self._thinking = markers.plant("What should I do next?")
        self._tool = dispatch_tool_of(main_calls)
        tasks = [self._earlier_task, task] if warm_up else [task]
        self._steps = [(name, value, each) for each in tasks for name, value in main_calls.items()]
        self._own: list[Json] = []
        self._others: list[Json] = []
        self._requests_before = 0
        self._subagents: set[str] = set()
        self._forks = False

    def reply(self, request: Request) -> Reply | None:
        """None if the request is the tested subagent's."""
        if self._is_mine(request):
            self._own.append(request.body)
            return self._next(request)
        has_task = leaked(self._task, request.body)
        if not has_task and (not self.before or leaked(self._earlier_task, request.body)):
            self._subagents.add(self._earlier_task)
            self._others.append(request.body)
            return Reply(self._earlier_summary)
        self._subagents.add(self._task)
        return None

    def _is_mine(self, request: Request) -> bool:
        if not self._own:
            if self._tool not in request.tools:
                offered = ", ".join(request.tools) or "none"
                self.problem = f"{self._tool} was not offered. The tools were: {offered}."
                return False
            self.problem = None
            return True
        said = [turn for turn in request.turns if turn["role"] == "assistant"]
        task = self._task if self.before else self._earlier_task
        if self._tool not in request.tools or not leaked([self._said, task], said):
            return False
        # A fork has the main agent's tools and history, and then the task as a user's text.
        if leaked(task, request.user_texts) and (self._forks or task not in self._subagents):
            self._forks = True
            return False
        return True

    def _next(self, request: Request) -> Reply:
        if not self._steps:
            self.concluded = True
            return Reply("That is all.")
        name, value, task = self._steps.pop(0)
        if callable(value):
            value = value(request.results[-1].text if request.results else "")
        call = Call(name, json.loads(json.dumps(value).replace(TASK, task)))
        if (name, task) == (self._tool, self._task):
            blocks = [thinking_block(self._thinking), {"type": "text", "text": self._said}]
            self.before = [*request.body["messages"], {"role": "assistant", "content": blocks}]
            self._requests_before = len(self._own)
        return Reply(self._said, [call], self._thinking)

    def split(self, exchanges: Sequence[Exchange]) -> tuple[list[Exchange], list[Exchange]]:
        """The main agent's exchanges, and the tested subagent's."""
        mine: list[Exchange] = []
        theirs: list[Exchange] = []
        for exchange in exchanges:
            body = exchange["request"]
            rejected = exchange["error"] and exchange["error"]["rule"]
            if body in self._own or (rejected and self._meant_for_me(exchange)):
                mine.append(exchange)
            elif body not in self._others:
                theirs.append(exchange)
        return mine, theirs

    def _meant_for_me(self, rejected: Exchange) -> bool:
        body = rejected["request"]
        forked = is_readable(rejected) and leaked(self._task, Request(body).user_texts)
        return repr(self._tool) in repr(body.get("tools")) and not forked

    def received(self, mine: Sequence[Exchange]) -> list[Any]:
        """What entered the window after the dispatch, in messages, `system` or `tools`."""
        seen: set[str] = set()
        new: list[Json] = []
        for index, exchange in enumerate(filter(is_readable, mine)):
            for piece in Request(exchange["request"]).pieces:
                key = json.dumps(essence(piece.block), sort_keys=True)
                if self.before and index >= self._requests_before and key not in seen:
                    new.append(piece.block)
                seen.add(key)
        written = [
            essence(block) for each in mine if each["reply"] for block in each["reply"]["content"]
        ]
        return [block for block in new if essence(block) not in written]
