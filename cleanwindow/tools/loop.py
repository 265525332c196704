"""The loop of lesson 1, for the lessons that build on it."""

from typing import Any

from anthropic import Anthropic, AsyncAnthropic
from anthropic.types import Message, ToolUseBlock

from cleanwindow.messages import Json
from cleanwindow.models import MODEL
from cleanwindow.tools import ToolError, Toolset


def run_loop(
    client: Anthropic, messages: list[Any], tools: Toolset, *, max_turns: int = 30, **options: Any
) -> Message:
    """Extend `messages` until the model stops calling tools, and return its last reply.

    `options` go to every `messages.create`. If the turns run out first, the reply's stop_reason
    is still "tool_use".
    """
    options = _with_defaults(options, tools, max_turns)
    for _ in range(max_turns):
        reply: Message = client.messages.create(messages=messages, **options)
        _add_turn(messages, reply, tools)
        if reply.stop_reason != "tool_use":
            break
    return reply


async def run_loop_async(
    client: AsyncAnthropic,
    messages: list[Any],
    tools: Toolset,
    *,
    max_turns: int = 30,
    **options: Any,
) -> Message:
    """The same as `run_loop`, for a client from `connect_async`. The tools are plain functions.

    It waits only for the model. So if it is cancelled, every call in `messages` has its result.
    """
    options = _with_defaults(options, tools, max_turns)
    for _ in range(max_turns):
        reply: Message = await client.messages.create(messages=messages, **options)
        _add_turn(messages, reply, tools)
        if reply.stop_reason != "tool_use":
            break
    return reply


def _with_defaults(options: Json, tools: Toolset, max_turns: int) -> Json:
    if max_turns < 1:
        raise ValueError("max_turns must be at least 1.")
    return {"model": MODEL, "max_tokens": 4096, "tools": tools.schemas, **options}


def _add_turn(messages: list[Any], reply: Message, tools: Toolset) -> None:
    if reply.content:
        messages.append({"role": "assistant", "content": reply.content})
    if reply.stop_reason == "tool_use":
        calls = [block for block in reply.content if block.type == "tool_use"]
        messages.append({"role": "user", "content": [_answer(call, tools) for call in calls]})


def _answer(call: ToolUseBlock, tools: Toolset) -> Json:
    result: Json = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return result | {"content": tools.run(call.name, call.input)}
    except ToolError as error:
        return result | {"content": str(error), "is_error": True}
