"""What an agent file defines: whether Claude Code loads it, and which tools it ends up with."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from cleanwindow.claude_code.front_matter import FrontMatterError, split_front_matter
from cleanwindow.errors import reading
from cleanwindow.windows import preview_of

KNOWN_VERSION = "2.1.304"
LARGEST_FILE = 500_000
LONGEST_NAME = 256
PERMISSION_MODES = (
    *("default", "manual", "plan", "dontAsk"),
    *("acceptEdits", "auto", "bypassPermissions"),
)

_FIELDS = (
    *("name", "description", "tools", "disallowedTools", "model", "permissionMode", "maxTurns"),
    *("skills", "mcpServers", "hooks", "memory", "background", "omitClaudeMd", "effort"),
    *("isolation", "color", "initialPrompt", "experimental", "autoCompactWindow"),
)
_SHOWN = ("model", "maxTurns", "permissionMode")
_MEMORY_SCOPES = ("user", "project", "local")
_MEMORY_TOOLS = ("Read", "Write", "Edit")
_ENTRY = re.compile(r"[^\s,(]+(?:\s*\([^)]*\)?)?")
_TOOL_NAME = re.compile(r"[A-Z][A-Za-z]*|mcp__\S+")


@dataclass(frozen=True, repr=False)
class Agent:
    """What an agent file defines. Print it to see its tools, problems and warnings."""

    name: str = ""
    description: str = ""
    tools: list[str] | None = None
    """The entries left once the denied ones are removed. None: every tool that is not denied."""
    denied: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why Claude Code would skip the file, or could not use it. Empty if it loads."""
    warnings: list[str] = field(default_factory=list)
    """What loads, but is unlikely to do what its author meant."""
    prompt: str = ""
    fields: dict[Any, Any] = field(default_factory=dict)

    def can_use(self, tool: str) -> bool:
        names = _names_for(tool)
        granted = self.tools is None or not names.isdisjoint(map(tool_of, self.tools))
        return granted and not self.problems and names.isdisjoint(map(tool_of, self.denied))

    def __repr__(self) -> str:
        if self.problems:
            lines = ["Claude Code would not load this file."]
            lines += [f"Problem: {problem}" for problem in self.problems]
        else:
            lines = [f"Agent: {self.name}", f"Description: {preview_of(self.description)}"]
            lines.append(f"Tools: {self._tools_in_words()}")
            lines += [f"{key}: {self.fields[key]}" for key in _SHOWN if self.fields.get(key)]
        return "\n".join([*lines, *(f"Warning: {warning}" for warning in self.warnings)])

    def _tools_in_words(self) -> str:
        """Whole tools, since parentheses narrow nothing."""
        denied = list(dict.fromkeys(map(tool_of, self.denied)))
        if self.tools is None:
            granted = "every tool of the main agent"
        else:
            granted = ", ".join(dict.fromkeys(map(tool_of, self.tools)))
            servers = set(map(tool_of, self.tools))
            denied = [tool for tool in denied if servers & _names_for(tool)]
        if not granted or "*" in denied:
            return "none"
        return f"{granted}, except {', '.join(denied)}" if denied else granted


def read_agent(path: str | os.PathLike[str]) -> Agent:
    """A fault in the file's content goes into `problems`. One that cannot be opened raises."""
    with reading(path) as path, path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        return _unusable(f"The file is over {LARGEST_FILE:,} bytes, the most that is read.")
    try:
        return parse_agent(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return _unusable("The file is not UTF-8 text. Save it again as UTF-8.")


def parse_agent(text: str) -> Agent:
    try:
        fields, prompt = split_front_matter(text)
    except FrontMatterError as error:
        return _unusable(str(error))
    denied = _entries(fields.get("disallowedTools")) or []
    tools = _entries(fields.get("tools"))
    if tools is None or "*" in tools:
        tools = None
    else:
        if fields.get("memory") in _MEMORY_SCOPES:
            tools += _MEMORY_TOOLS
        refused = set(map(tool_of, denied))
        tools = [entry for entry in dict.fromkeys(tools) if refused.isdisjoint(_names_for(entry))]
    return Agent(
        name=_text(fields, "name"),
        description=_text(fields, "description"),
        tools=tools,
        denied=denied,
        problems=list(_problems(fields)),
        warnings=list(_warnings(fields, tools, denied)),
        prompt=prompt,
        fields=fields,
    )


def tool_of(entry: str) -> str:
    """The tool that an entry such as `Bash(git diff *)` names. Task is Agent's old name."""
    name = entry.partition("(")[0].strip()
    return "Agent" if name == "Task" else name


def _names_for(entry: str) -> set[str]:
    """Every way of writing an entry's tool in a list: an MCP tool goes by its server too."""
    tool = tool_of(entry)
    if not tool.startswith("mcp__"):
        return {tool, "*"}
    server = f"mcp__{tool.split('__')[1]}"
    return {tool, server, f"{server}__*", "mcp__*", "*"}


def _unusable(problem: str) -> Agent:
    return Agent(tools=[], problems=[problem])


def _text(fields: dict[Any, Any], key: str) -> str:
    return value.strip() if isinstance(value := fields.get(key), str) else ""


def _entries(value: Any) -> list[str] | None:
    # Joined first, since YAML cuts [Agent(a, b)] in two at the comma.
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    return _ENTRY.findall(value) if isinstance(value, str) else None


def _problems(fields: dict[Any, Any]) -> Iterator[str]:
    for key in ("name", "description"):
        if not isinstance(fields.get(key), str | None):
            yield f"`{key}` must be text. Put its value in quotes."
        elif not _text(fields, key):
            yield f"`{key}` is required, and is missing or empty."
    name = _text(fields, "name")
    if name.startswith("-") or ":" in name or len(name) > LONGEST_NAME:
        yield f"`name` must not start with -, contain a colon or exceed {LONGEST_NAME} characters."
    for key in ("tools", "disallowedTools"):
        if fields.get(key) is not None and _entries(fields[key]) is None:
            yield f"`{key}` must be names with commas between them, or a list of names."


def _warnings(fields: dict[Any, Any], tools: list[str] | None, denied: list[str]) -> Iterator[str]:
    for key in (str(key) for key in fields if key not in _FIELDS):
        for_tools = re.fullmatch(r"allowed.?tools", key, re.IGNORECASE)
        meant = ["tools"] if for_tools else get_close_matches(key, _FIELDS, 1, 0.75)
        advice = f"Did you mean `{meant[0]}`?" if meant else "A newer version may have added it."
        yield (
            f"`{key}` is not a field that this reader knows from Claude Code {KNOWN_VERSION}. "
            f"Claude Code ignores unknown fields. {advice}"
        )
    if "tools" in fields and fields["tools"] is None:
        yield "`tools` has no value. This reader treats it as missing, which grants every tool."
    if tools == []:
        yield "The agent is left with no tools."
    for entry in [*(tools or []), *denied]:
        if not _TOOL_NAME.fullmatch(tool_of(entry)):
            yield f"`{entry}` is not spelled like a tool. Names are case-sensitive, as in `Read`."
    for entry in (entry for entry in tools or [] if "(" in entry):
        yield f"Do not rely on the parentheses in `{entry}`: it gets all of {tool_of(entry)}."
    for entry in (entry for entry in denied if "(" in entry):
        yield f"Denying `{entry}` removes all of {tool_of(entry)}."
    if fields.get("memory") in _MEMORY_SCOPES:
        yield "`memory` turns on Read, Write and Edit."
    if fields.get("permissionMode") not in (None, *PERMISSION_MODES):
        yield f"`permissionMode` should be one of {', '.join(PERMISSION_MODES)}."
