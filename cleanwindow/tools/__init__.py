"""A set of tools: the definitions that go to the model, and the functions behind them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

from cleanwindow.messages import Json


class ToolError(Exception):
    """A tool could not do what was asked. The message is meant for the model."""


class Toolset:
    def __init__(self) -> None:
        self._tools: dict[str, tuple[Json, Callable[..., str]]] = {}

    def add(self, schema: Json, function: Callable[..., str]) -> Self:
        """Offer a tool, or replace one. `function` gets the call's input as keyword arguments."""
        self._tools[schema["name"]] = schema, function
        return self

    @property
    def schemas(self) -> list[Json]:
        """The value for `tools=` in a request."""
        return [schema for schema, _ in self._tools.values()]

    def run(self, name: str, input: Mapping[str, Any]) -> str:
        """Run one call and return its output. Raises ToolError if it cannot be done."""
        if name not in self._tools:
            raise ToolError(f"There is no tool {name!r}. The tools are: {', '.join(self._tools)}.")
        _, function = self._tools[name]
        try:
            inspect.signature(function).bind(**input)
        except TypeError as error:
            raise ToolError(f"Bad input for {name}: {error}.") from None
        return function(**input)


def tool_schema(name: str, description: str, required: list[str], **properties: Json) -> Json:
    return {
        "name": name,
        "description": description,
        "input_schema": {"type": "object", "properties": properties, "required": required},
    }
