"""Token estimates. No offline tokenizer is published for current models."""

import json
import math
from typing import Any

from cleanwindow.messages import Json, blocks_of, essence, plain

CHARACTERS_PER_TOKEN = 2.5

_as_json = json.JSONEncoder(ensure_ascii=False).encode


def estimate_tokens(value: Any) -> int:
    """Estimated tokens in a string, a block, a tool definition, a message, or a list of them."""
    return _estimate(plain(value))


def _estimate(value: Any) -> int:
    if isinstance(value, str):
        return math.ceil(len(value) / CHARACTERS_PER_TOKEN)
    if isinstance(value, list):
        return sum(map(_estimate, value))
    if isinstance(value, dict):
        return _estimate(value.get("content")) if "role" in value else block_tokens(value)
    return 0 if value is None else _estimate(str(value))


def block_tokens(block: Json) -> int:
    match block.get("type"):
        case "text" | "thinking" as kind:
            return _estimate(block[kind])
        case "tool_use":
            return _estimate(block["name"] + _as_json(block["input"]))
        case "tool_result":
            return _estimate(blocks_of(block.get("content")))
    return _estimate(_as_json(essence(block)))
