"""Windows as the views draw them, and how a ledger's requests are grouped into windows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from cleanwindow.ledger import Exchange, prompt_tokens
from cleanwindow.messages import Json, blocks_of, text_of
from cleanwindow.messages.request import Request
from cleanwindow.messages.tokens import block_tokens

Kind = Literal["system", "task", "reply", "tool call", "tool result", "summary"]

_LONGEST_LABEL = 200


@dataclass(frozen=True)
class Block:
    kind: Kind
    tokens: int
    preview: str = ""
    turn: int = 1
    """The request, counted from 1 over the whole run, at which the block entered its window."""


@dataclass(frozen=True)
class Window:
    name: str
    blocks: Sequence[Block]
    estimated: bool = True
    """False if a real server counted the window's tokens."""

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    def tokens_of(self, kind: Kind) -> int:
        return sum(block.tokens for block in self.blocks if block.kind == kind)

    def until(self, turn: int) -> "Window":
        return replace(self, blocks=[block for block in self.blocks if block.turn <= turn])


@dataclass(frozen=True)
class Panel:
    """Windows drawn together under one title."""

    title: str
    windows: Sequence[Window]
    limit: int | None = None


@dataclass
class _Conversation:
    blocks: list[Block] = field(default_factory=list)
    turns_seen: int = -1
    tokens_seen: int = 0


def window_of(name: str, messages: list[Json]) -> Window:
    """A window holding these well-formed messages."""
    blocks = ((each["role"], block) for each in messages for block in blocks_of(each["content"]))
    return Window(name, [_block(role, block, 1, []) for role, block in blocks])


def windows_of(exchanges: Sequence[Exchange], names: Sequence[str] = ()) -> list[Window]:
    """One window for each conversation. A request joins the one whose history it extends.

    Windows without a name in `names` are "main" and then "subagent 1", "subagent 2" and so on.
    """
    conversations: list[_Conversation] = []
    awaiting: defaultdict[str, list[_Conversation]] = defaultdict(list)
    summaries: list[str] = []
    answered = [(each["request"], each["reply"]) for each in exchanges if each["reply"]]
    for turn, (body, reply) in enumerate(answered, 1):
        request = Request(body)
        candidates = awaiting[_fingerprint_before_last_reply(request)]
        if candidates:
            conversation = candidates.pop(0)
        else:
            conversations.append(conversation := _Conversation())
        _extend(conversation, request, reply, turn, summaries)
        awaiting[request.fingerprints[-1]].append(conversation)
        if reply["stop_reason"] != "tool_use" and (summary := text_of(reply).strip()):
            summaries.append(summary)
    defaults = ["main", *(f"subagent {number}" for number in range(1, len(conversations)))]
    labels = [*names, *defaults[len(names) :]]
    return [Window(name, each.blocks) for name, each in zip(labels, conversations, strict=False)]


def _fingerprint_before_last_reply(request: Request) -> str:
    pairs = zip(request.turns, request.fingerprints_before_turns, strict=True)
    return ["", *(before for turn, before in pairs if turn["role"] == "assistant")][-1]


def _extend(
    conversation: _Conversation, request: Request, reply: Json, turn: int, summaries: list[str]
) -> None:
    """Add what is new in the request, then the reply, sized to agree with the reply's usage."""
    sent = [
        _block(piece.role, piece.block, turn, summaries)
        for piece in request.pieces
        if piece.turn >= conversation.turns_seen
    ]
    role = "assistant" if reply["stop_reason"] == "tool_use" else "conclusion"
    received = [_block(role, block, turn, []) for block in reply["content"]]
    prompt, output = prompt_tokens(reply["usage"]), reply["usage"].get("output_tokens") or 0
    conversation.blocks += scaled(sent, prompt - conversation.tokens_seen)
    conversation.blocks += scaled(received, output)
    conversation.turns_seen = len(request.turns) + 1
    conversation.tokens_seen = prompt + output


def scaled(blocks: list[Block], total: int) -> list[Block]:
    estimate = sum(block.tokens for block in blocks)
    if total <= 0 or not estimate:
        return blocks
    return [
        Block(block.kind, round(block.tokens * total / estimate), block.preview, block.turn)
        for block in blocks
    ]


def _block(role: str, block: Json, turn: int, summaries: list[str]) -> Block:
    kind: Kind
    match role, block.get("type"):
        case "tools", _:
            kind, text = "system", f"definition of the tool {block.get('name')}"
        case "system", _:
            kind, text = "system", text_of(block)
        case _, "tool_use":
            kind, text = "tool call", f"{block['name']} {json.dumps(block['input'])}"
        case _, "tool_result":
            text = text_of(block)
            kind = "summary" if _is_summary(text, summaries) else "tool result"
        case _, "thinking":
            kind, text = "reply", f"(thinking) {block['thinking']}"
        case "user", _:
            kind, text = "task", text_of(block)
        case _:
            kind, text = "summary" if role == "conclusion" else "reply", text_of(block)
    return Block(kind, block_tokens(block), preview_of(text), turn)


def _is_summary(text: str, summaries: list[str]) -> bool:
    return any(
        len(text) <= len(summary) + _LONGEST_LABEL and summary in text for summary in summaries
    )


def preview_of(text: str, width: int = 110) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 1] + "…"
