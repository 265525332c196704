"""One call of the learner's code, and the view of it that checks read."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, Self

from anthropic import Anthropic, AsyncAnthropic

from autograder.judging.conversations import Conversation
from autograder.judging.repository import ToolRun, WatchedToolbox
from autograder.judging.texts import around, wrong_result
from autograder.judging.wording import TimeIsUp, describe, shown
from cleanwindow import ledger_of
from cleanwindow.messages import Json, of_type, plain
from cleanwindow.testing import leaked
from cleanwindow.testing.threadless import run_async

Namespace = Mapping[str, Any]
"""The names that the learner has defined."""


@dataclass
class Run(Conversation):
    """A subclass adds what its checks need, in fields that JSON can hold."""

    name: str
    """The learner's function."""
    situation: str = ""
    """A diagnosis opens with it: "With <situation>: ..."."""
    _: KW_ONLY
    value: Any = None
    """A copy of the result in JSON types: a tuple becomes a list, and a numpy integer an int."""
    type: str = ""
    """The name of the result's class, or of the built-in class that it stands in for."""
    error: str | None = None
    """The exception and the learner's line, ready to show."""
    tool_runs: list[ToolRun] = field(default_factory=list)
    gave_up_waiting: bool = False
    """Whether a wait ran out of time, which a slow machine can cause."""

    def call(self, code: Namespace, /, *arguments: Any, **keywords: Any) -> Self:
        """Call the learner's function, and watch any client or toolbox among the arguments.

        A function that is given an async client is awaited.
        """

        def action() -> Any:
            return code[self.name](*arguments, **keywords)

        is_async = any(isinstance(each, AsyncAnthropic) for each in arguments)
        return self.watch(partial(run_async, action) if is_async else action, *arguments)

    def watch(self, action: Callable[[], Any], *watched: object) -> Self:
        """Note how `action` ends, and what it does with the clients and toolboxes in `watched`."""
        clients = [each for each in watched if isinstance(each, Anthropic | AsyncAnthropic)]
        sent = [(log := ledger_of(client).exchanges, len(log)) for client in clients]
        ran = [(each.runs, len(each.runs)) for each in watched if isinstance(each, WatchedToolbox)]
        try:
            value = action()
            self.value = plain(value)
            self.type = _type_name(value, self.value)
        except TimeIsUp:
            raise
        except BaseException as error:
            self.error = describe(error)
        self.exchanges = [each for log, start in sent for each in log[start:]]
        self.tool_runs = [each for log, start in ran for each in log[start:]]
        return self

    @property
    def outcome(self) -> str:
        """A sentence on how the call ended. An error ends with code, so it gets no full stop."""
        return f"{self.name} {self.ending}"

    @property
    def ending(self) -> str:
        if self.error:
            return f"raised {self.error}"
        return f"returned {shown(tuple(self.value) if self.type == 'tuple' else self.value)}."

    @property
    def raised(self) -> str | None:
        """A diagnosis, if the call raised."""
        return self.outcome if self.error else None

    @property
    def broke_down(self) -> str | None:
        """A diagnosis, if the call raised, made no request, or made one that the API rejected."""
        return self.raised or self.not_accepted

    @property
    def not_accepted(self) -> str | None:
        """A diagnosis, if the call made no request, or made one that the API rejected."""
        if not self.exchanges:
            return self.raised or f"{self.name} made no request. Use the client that it is given."
        if self.rejection:
            return self.raised or f"The API rejected a request from {self.name}: {self.rejection}"
        return None

    @property
    def wrong_results(self) -> str | None:
        """A diagnosis, if a result does not hold its own call's output, or holds another's too."""
        if len(self.results) < sum(len(turn.calls) for turn in self.turns):
            return "The request after a reply did not answer that reply's calls."
        for result in self.results:
            if not (runs := self._runs_of(result.name, result.input)):
                return (
                    f"The model called {result.name} with {shown(result.input)}, and tools.run "
                    "never got that name and input."
                )
            rest = around([runs[0].output], result.text)
            if rest is None or leaked(self.tool_runs, rest, allowed=result.input):
                what = "error message" if runs[0].failed else "output"
                return wrong_result(result.name, result.text, runs[0].output, what)
        return None

    @property
    def wrong_flags(self) -> str | None:
        """A diagnosis, if a result's `is_error` does not say whether its call failed."""
        for result in self.results:
            for run in self._runs_of(result.name, result.input):
                if result.is_error != run.failed:
                    return (
                        f"A call of {run.name} {'failed' if run.failed else 'worked'}, but its "
                        f"result has is_error={result.is_error}. Expected {run.failed}."
                    )
        return None

    @property
    def repeated_call(self) -> str | None:
        """A diagnosis, if a tool ran more often than the model called it."""
        blocks = [block for reply in self.replies for block in of_type("tool_use", reply)]
        calls = [(block["name"], block["input"]) for block in blocks]
        for name, input in calls:
            if len(self._runs_of(name, input)) > calls.count((name, input)):
                return (
                    f"{self.name} ran one call of {name} more than once.\n"
                    "Run each call once. The model decides whether to try again."
                )
        return None

    def _runs_of(self, name: str, input: Json) -> list[ToolRun]:
        return [run for run in self.tool_runs if (run.name, run.input) == (name, input)]


def _type_name(value: Any, copy: Any) -> str:
    bases = (base for base in (str, list, tuple, dict) if isinstance(value, base))
    return next(bases, type(copy if isinstance(copy, int | float) else value)).__name__
