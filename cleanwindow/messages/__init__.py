"""Reading messages and content blocks, whether they are SDK objects or plain JSON."""

import dataclasses
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import pydantic

Json = dict[str, Any]


def plain(value: Any) -> Any:
    """A deep copy made of JSON types only. What has no JSON form becomes its repr."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump(mode="json", exclude_unset=True, warnings=False)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if hasattr(type(value), "tolist"):  # numpy's numbers and arrays
        return plain(value.tolist())
    if isinstance(value, Decimal | Fraction):
        return float(value)
    return repr(value)


def blocks_of(content: str | list[Json] | None) -> list[Json]:
    """Content as a list of blocks, since the API takes a string for one text block."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def text_of(message: Any) -> str:
    """The text blocks of a reply, a message, a tool result or a list of blocks, one to a line."""
    content = plain(message)
    if isinstance(content, dict):
        content = [content] if content.get("type") == "text" else content.get("content")
    return "\n".join(block["text"] for block in blocks_of(content) if block["type"] == "text")


def strings_in(value: Any) -> Iterator[str]:
    """Every string anywhere in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from value
        yield from strings_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


def turns_of(messages: list[Json]) -> list[Json]:
    """Messages as the API reads them: content in blocks, and neighbours of one role merged."""
    turns: list[Json] = []
    for message in messages:
        if not turns or turns[-1]["role"] != message["role"]:
            turns.append({"role": message["role"], "content": []})
        turns[-1]["content"] += blocks_of(message["content"])
    return turns


def of_type(kind: str, message: Json) -> list[Json]:
    return [block for block in blocks_of(message["content"]) if block["type"] == kind]


def essence(block: Json) -> Json:
    """A block or tool definition without the spellings that make no difference to the model."""
    match block.get("type"):
        case "text":
            return {"text": block["text"]}
        case "tool_use":
            return {key: block[key] for key in ("id", "name", "input")}
        case "tool_result":
            return {
                "id": block["tool_use_id"],
                "content": [essence(part) for part in blocks_of(block.get("content"))],
                "failed": is_failure(block),
            }
    return {
        key: value for key, value in block.items() if value is not None and key != "cache_control"
    }


def is_failure(tool_result: Json) -> bool:
    return bool(tool_result.get("is_error")) or tool_result.get("status") == "failed"
