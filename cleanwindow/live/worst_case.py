"""The most that a request can cost, worked out before it is sent."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from cleanwindow.ledger import prompt_tokens
from cleanwindow.live.errors import LiveError
from cleanwindow.messages import Json

ADDED_BY_THE_API = 2_000
"""Tokens allowed for the API's own instructions on tools, thinking and output formats."""

# Lists of what is allowed, so that whatever the API gains next is refused until it is understood.
_FIELDS = {
    *("model", "max_tokens", "messages", "system", "stream", "stop_sequences", "metadata"),
    *("tools", "tool_choice", "thinking", "output_config", "cache_control"),
    *("temperature", "top_k", "top_p"),
}
_AT_LIST_PRICE = (
    ("speed", "standard"),
    ("service_tier", "auto"),
    ("service_tier", "standard_only"),
)
_CACHE_LIFETIMES = (None, "5m", "1h")
_BLOCKS = ("text", "thinking", "redacted_thinking", "tool_use", "tool_result")


def check_priceable(body: Json) -> None:
    if not (
        isinstance(body.get("model"), str)
        and isinstance(body.get("messages"), list)
        and isinstance(body.get("max_tokens"), int)
        and body["max_tokens"] >= 0
    ):
        raise LiveError("Not sent: a request needs a model, a list of messages and max_tokens.")
    for feature in _unpriceable(body):
        raise LiveError(f"Not sent: live mode cannot bound the price of {feature}. Leave it out.")


def _unpriceable(body: Json) -> Iterator[str]:
    for name, value in body.items():
        if name not in _FIELDS and value is not None and (name, value) not in _AT_LIST_PRICE:
            yield f"the parameter {name!r}"
    for tool in _dicts(body.get("tools")):
        if tool.get("type") not in (None, "custom"):
            yield f"the built-in tool {tool['type']!r}"
    for block in _dicts([body.get("system"), body["messages"]]):
        if block.get("type") not in (None, *_BLOCKS):
            yield f"a block of type {block['type']!r}"
    for lifetime in _cache_lifetimes(body):
        if lifetime not in _CACHE_LIFETIMES:
            yield f"the cache lifetime {lifetime!r}"


def _cache_lifetimes(body: Json) -> list[Any]:
    """The `ttl` of every cache_control in a request."""
    parts = _dicts([body, body.get("tools"), body.get("system"), body["messages"]])
    controls = (part.get("cache_control") for part in parts)
    return [control.get("ttl") for control in controls if isinstance(control, dict)]


def _dicts(value: Any) -> Iterator[Json]:
    """Every dict, in lists and under `content`, however malformed the rest is."""
    if isinstance(value, list):
        for item in value:
            yield from _dicts(item)
    elif isinstance(value, dict):
        yield value
        yield from _dicts(value.get("content"))


class WorstCase:
    """A token is at least a byte. What the server has already counted needs no such guess."""

    def __init__(self) -> None:
        self._counted: dict[bytes, int] = {}
        self._thinking: dict[str, int] = {}

    def usage(self, body: Json) -> Json:
        """A usage that the reply's cannot exceed, in tokens or in price."""
        tokens = 0
        for part, digest in _parts(body):
            # A thinking block is billed at its full length, whatever part of it is shown.
            hidden = sum(self._thinking.get(_seal(block), 0) for block in _dicts(part))
            tokens = self._counted.get(digest, tokens + len(_encoded(part)) + hidden)
        tokens += ADDED_BY_THE_API
        lifetimes = _cache_lifetimes(body)
        if not lifetimes:
            return {"input_tokens": tokens, "output_tokens": body["max_tokens"]}
        return {
            "cache_creation_input_tokens": tokens,
            "cache_creation": {"ephemeral_1h_input_tokens": tokens if "1h" in lifetimes else 0},
            "output_tokens": body["max_tokens"],
        }

    def learn(self, body: Json, reply: Json) -> None:
        *_, (_, digest) = _parts(body)
        self._counted[digest] = prompt_tokens(reply["usage"])
        for seal in filter(None, map(_seal, reply["content"])):
            self._thinking[seal] = reply["usage"]["output_tokens"]


def _parts(body: Json) -> Iterator[tuple[Any, bytes]]:
    """The settings and then each message, each with a digest of the request up to there."""
    digest = hashlib.sha256()
    for part in (body | {"messages": None}, *body["messages"]):
        digest.update(_encoded(part))
        yield part, digest.digest()


def _encoded(part: Any) -> bytes:
    return json.dumps(part, ensure_ascii=False).encode()


def _seal(block: Json) -> str:
    return str(block.get("signature") or block.get("data") or "")
