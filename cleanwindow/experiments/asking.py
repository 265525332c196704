"""One request of an experiment, in a form that a local model and Claude both accept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from anthropic import Anthropic, BadRequestError

from cleanwindow.client import api_of
from cleanwindow.errors import BadArgument
from cleanwindow.ledger import prompt_tokens
from cleanwindow.messages import text_of
from cleanwindow.messages.tokens import estimate_tokens
from cleanwindow.mock.api import MockAPI
from cleanwindow.models import MODEL
from cleanwindow.recorded.api import RECORDED_MODEL
from cleanwindow.windows import Block, Kind, Window, preview_of, scaled

_ROOM_TO_THINK = 4096
_TOO_LONG = re.compile(r"prompt is too long|context (size|length|window)")


class DoesNotFit(Exception):
    """The request is longer than the model's window."""


class Part(NamedTuple):
    """A piece of a prompt. Its kind only says how the window view draws it."""

    kind: Kind
    text: str


@dataclass(frozen=True)
class Answer:
    prompt: Sequence[Part]
    text: str
    tokens_in: int
    tokens_out: int
    finished: bool

    @property
    def question(self) -> str:
        return self.prompt[-1].text

    def window(self, name: str, turn: int) -> Window:
        sent = [
            Block(kind, estimate_tokens(text), preview_of(text), turn) for kind, text in self.prompt
        ]
        reply = Block("summary", self.tokens_out, preview_of(self.text), turn)
        return Window(name, [*scaled(sent, self.tokens_in), reply], estimated=False)


def model_of(client: Anthropic) -> str:
    """The model that answers a request for MODEL."""
    api = api_of(client)
    if isinstance(api, MockAPI):
        raise BadArgument(
            "An experiment needs a real model. Use connect(recorded=True) or connect(live=True)."
        )
    return api.model or MODEL


def ask(client: Anthropic, context: Sequence[Part], question: str, longest: int) -> Answer:
    """Put `question` to a fresh window that holds `context`.

    `longest` limits the replies of the recorded model, which can repeat itself without end. Any
    other model may think before it writes, and its thinking counts against the limit.
    """
    shared = "".join(f"{part.text}\n\n" for part in context)
    content: Any = [
        {"type": "text", "text": shared, "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": question},
    ]
    max_tokens = longest if model_of(client) == RECORDED_MODEL else _ROOM_TO_THINK
    try:
        reply = client.messages.create(
            model=MODEL, max_tokens=max_tokens, messages=[{"role": "user", "content": content}]
        )
    except BadRequestError as error:
        if _TOO_LONG.search(error.message):
            raise DoesNotFit from error
        raise
    return Answer(
        [*context, Part("task", question)],
        text_of(reply).strip(),
        prompt_tokens(reply.usage.to_dict()),
        reply.usage.output_tokens,
        reply.stop_reason == "end_turn",
    )
