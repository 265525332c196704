"""The shape that a request body must have before any other rule can read it."""

import inspect
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from cleanwindow.messages import Json
from cleanwindow.mock.rejection import Rejection


class _Open(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class _Closed(_Open):
    """Other fields must be null, as those are which model_dump adds."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, None]


class _CacheControl(_Open):
    type: Literal["ephemeral"]
    ttl: Literal["5m", "1h"] | None = None


class _Cacheable(_Closed):
    cache_control: _CacheControl | None = None


class _Text(_Cacheable):
    type: Literal["text"]
    text: str
    citations: Any = None
    parsed_output: Any = None


class _Opaque(_Open):
    type: Literal["image", "document", "search_result", "tool_reference", "redacted_thinking"]
    cache_control: _CacheControl | None = None


class _Thinking(_Closed):
    type: Literal["thinking"]
    thinking: str
    signature: str


class _ToolUse(_Cacheable):
    type: Literal["tool_use"]
    id: str
    name: str
    input: Json
    caller: Any = None
    toolset_name: str | None = None


_BY_TYPE = Field(discriminator="type")
_OR_STRING = BeforeValidator(lambda content: [] if isinstance(content, str) else content)


class _ToolResult(_Cacheable):
    type: Literal["tool_result"]
    tool_use_id: str
    content: Annotated[list[Annotated[_Text | _Opaque, _BY_TYPE]] | None, _OR_STRING] = None
    is_error: bool | None = None
    status: Literal["running", "completed", "failed"] | None = None
    toolset_name: str | None = None


class _User(_Closed):
    role: Literal["user"]
    content: Annotated[list[Annotated[_Text | _ToolResult | _Opaque, _BY_TYPE]], _OR_STRING]


class _Assistant(_Closed):
    role: Literal["assistant"]
    content: Annotated[
        list[Annotated[_Text | _Thinking | _ToolUse | _Opaque, _BY_TYPE]], _OR_STRING
    ]


class _Effort(_Open):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None


class _System(_Closed):
    role: Literal["system"]
    content: Annotated[list[_Text], _OR_STRING]
    output_config: _Effort | None = None


class _InputSchema(_Open):
    type: Literal["object"]
    properties: dict[str, Json] | None = None
    required: list[str] | None = None


class _Tool(_Closed):
    """The course's tools are all custom tools: the mock runs no server tools."""

    type: Literal["custom"] | None = None
    name: str
    description: str | None = None
    input_schema: _InputSchema
    strict: bool | None = None
    allowed_callers: Any = None
    defer_loading: bool | None = None
    eager_input_streaming: bool | None = None
    input_examples: Any = None
    cache_control: _CacheControl | None = None


class _AnyTool(_Open):
    type: Literal["auto", "any", "none"]


class _NamedTool(_Open):
    type: Literal["tool"]
    name: str


class _ThinkingSetting(_Open):
    type: Literal["enabled", "disabled", "adaptive", "between_tools"]
    budget_tokens: int | None = None


class _OutputFormat(_Open):
    type: Literal["json_schema"]
    json_schema: Json = Field(alias="schema")


class _OutputConfig(_Effort):
    format: _OutputFormat | None = None


class _Body(_Open):
    model: str
    max_tokens: int = Field(default=0, ge=0)
    messages: list[Annotated[_User | _Assistant | _System, Field(discriminator="role")]] = Field(
        min_length=1
    )
    system: Annotated[list[_Text] | None, _OR_STRING] = None
    tools: list[_Tool] | None = None
    tool_choice: Annotated[_AnyTool | _NamedTool, _BY_TYPE] | None = None
    thinking: _ThinkingSetting | None = None
    cache_control: _CacheControl | None = None
    stop_sequences: list[str] | None = None
    output_config: _OutputConfig | None = None
    stream: bool | None = None
    temperature: float | None = Field(default=None, ge=0, le=1)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, ge=0)


_WORDINGS = {
    "none_required": "The API has no such field",
    "model_type": "Input should be a dict",
    "model_attributes_type": "Input should be a dict",
}


def check_shape(body: Any) -> None:
    try:
        _Body.model_validate(body)
    except ValidationError as errors:
        error = errors.errors()[0]
        place = ".".join(map(str, error["loc"]))
        problem = _WORDINGS.get(error["type"], error["msg"])
        raise Rejection("bad-shape", f"{place}: {problem}.") from None
    for name in sorted(body.keys() - _Body.model_fields.keys()):
        if body[name] is not None and not _is_a_parameter(name):
            raise Rejection("bad-shape", f"{name}: {_WORDINGS['none_required']}.")


def _is_a_parameter(name: str) -> bool:
    """The installed SDK knows the fields that the API has gained since this was written."""
    from anthropic.resources.beta import Messages

    return name in inspect.signature(Messages.create).parameters
