"""The dispatches in a transcript, and what became of each."""

import re
from dataclasses import dataclass

from cleanwindow.claude_code.records import Part, Record, text_in
from cleanwindow.windows import Kind

_DISPATCH_TOOLS = ("Agent", "Task")
_AGENT_ID = re.compile(r"^agentId: ([\w-]+)", re.MULTILINE)


@dataclass
class Dispatch:
    agent_id: str | None = None
    """Not every version records it."""
    failed: bool = False


class Dispatches:
    """Follows the calls of one window, and says which of the things that come back are reports."""

    def __init__(self) -> None:
        self.by_call: dict[str, Dispatch] = {}
        self._by_agent: dict[str, Dispatch] = {}
        self._waiting: set[str] = set()

    def called(self, call: Part) -> None:
        if call.name in _DISPATCH_TOOLS:
            self.by_call[call.id] = Dispatch(text_in(call.input.get("resume")) or None)
            self._waiting.add(call.id)

    def answered(self, result: Part, record: Record) -> Kind:
        """Take note of a tool result, and return how to draw it."""
        if result.tool_use_id not in self._waiting:
            return "tool result"
        self._waiting.remove(result.tool_use_id)
        dispatch, text = self.by_call[result.tool_use_id], text_in(result.content)
        match record.tool_use_result, _AGENT_ID.findall(text):
            case ({"agentId": str(agent_id)}, _) | (_, [*_, agent_id]):
                dispatch.agent_id = agent_id
                self._by_agent[agent_id] = dispatch
        dispatch.failed = bool(result.is_error) or text.startswith("API Error")
        return "tool result" if dispatch.failed or text.startswith("Async agent") else "summary"

    def heard(self, text: str) -> Kind:
        """The same for a user's message. A background subagent's report arrives as one."""
        if "<task-notification>" not in text:
            return "summary" if "<agent-message " in text else "task"
        errors = (_tag(name, text).startswith("API Error") for name in ("summary", "result"))
        if _tag("status", text) in ("", "completed") and not any(errors):
            return "summary" if "<result>" in text else "tool result"
        if dispatch := self._by_agent.get(_tag("task-id", text)):
            dispatch.failed = True
        return "tool result"


def _tag(name: str, text: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()
