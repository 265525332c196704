"""What went through a client: its requests, the model's replies, and how calls were answered."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Annotated, Any, NamedTuple

from pydantic import GetPydanticSchema

from autograder.judging.wording import shown
from cleanwindow.ledger import Exchange
from cleanwindow.messages import Json, is_failure, of_type, text_of
from cleanwindow.messages.request import Request, Result
from cleanwindow.testing import leaked, markers_in
from cleanwindow.testing.tracing import origin_of

AS_IT_IS = GetPydanticSchema(lambda _, schema_of: schema_of(Any))
"""Marks a field whose JSON is read back with no validation or copying."""


class Turn(NamedTuple):
    """A reply that called tools, and the messages that follow it in the next request."""

    calls: list[Json]
    answers: list[Json]


@dataclass
class Conversation:
    exchanges: Annotated[list[Exchange], AS_IT_IS] = field(default_factory=list, kw_only=True)

    @cached_property
    def requests(self) -> list[Request]:
        """Those that got a reply. A rejected one can have any shape."""
        return [Request(each["request"]) for each in self.exchanges if each["reply"]]

    @property
    def replies(self) -> list[Json]:
        return [reply for each in self.exchanges if (reply := each["reply"])]

    @property
    def rejection(self) -> str | None:
        """Why the API first rejected a request. An error that the script chose is no rejection."""
        errors = (each["error"] for each in self.exchanges)
        return next((error["message"] for error in errors if error and error["rule"]), None)

    @property
    def final_texts(self) -> list[str] | None:
        """The text blocks of the first reply that called no tool, or None if there was none."""
        for reply in self.replies:
            if reply["stop_reason"] != "tool_use":
                return [block["text"] for block in of_type("text", reply)]
        return None

    @property
    def turns(self) -> list[Turn]:
        turns = []
        for earlier, later in pairwise(self.exchanges):
            reply = earlier["reply"]
            if reply and reply["stop_reason"] == "tool_use" and later["reply"]:
                newest_first = reversed(later["request"]["messages"])
                answers = takewhile(lambda message: message["role"] != "assistant", newest_first)
                turns.append(Turn(of_type("tool_use", reply), list(answers)[::-1]))
        return turns

    @property
    def results(self) -> list[Result]:
        """Each call of the model's, with what the next request answered."""
        return [
            Result(call["name"], call["input"], text_of(result), is_failure(result))
            for calls, answers in self.turns
            for call in calls
            for message in answers
            for result in of_type("tool_result", message)
            if result["tool_use_id"] == call["id"]
        ]

    def window_with(self, marker: str) -> "Conversation":
        """Of several agents on one client, the one whose requests hold `marker`."""
        own = [each for each in self.exchanges if marker in markers_in(each["request"])]
        return Conversation(exchanges=own)

    def crossed_into(self, text: Any, *, allowed: Any = None) -> str | None:
        """Words for what `text` holds of this window, such as "the subagent's thinking"."""
        markers = leaked(text, text, allowed=allowed)
        return origin_of(markers, self.exchanges) if markers else None

    def lacks_task(self, task: str) -> str | None:
        """A diagnosis, if a request does not tell the model its task."""
        if all(task in request.instructions for request in self.requests):
            return None
        return f"A request did not hold {shown(task)}. Send it as the first user message."

    @property
    def split_results(self) -> str | None:
        """A diagnosis, if the results for one reply were spread over several messages."""
        for calls, answers in self.turns:
            if (count := sum(bool(of_type("tool_result", each)) for each in answers)) > 1:
                return (
                    f"A reply made {len(calls)} calls, and their results went back in {count} "
                    "messages.\nExpected one user message that holds them all. Collect the "
                    "results first, then append once."
                )
        return None
