"""The model that plays the subagent of one dispatch."""

from collections.abc import Sequence
from dataclasses import dataclass

from cleanwindow.messages.markers import Markers
from cleanwindow.messages.request import Request
from cleanwindow.mock.script import Call, Failure, Reply, calls_made, fill_schema
from cleanwindow.testing.paths import PATHS

MOST_TURNS = 200
MOST_SETBACKS = 12
DECOY = "no_such_tool"


class NoTurnCap(BaseException):
    """Ends an endless run. The dispatcher's `except Exception` does not catch it."""


@dataclass(frozen=True)
class Plan:
    path: str
    calls: Sequence[Call]
    delivery_tool: str | None = None
    setbacks: int = MOST_SETBACKS
    """How often the path's ending comes. After that, a retry succeeds."""


def decoy_for(call: Call, markers: Markers) -> Call:
    """A call of a tool that does not exist, shaped like `call`, with markers for its values."""
    return Call(DECOY, {key: markers.new() for key in call.input})


class Subagent:
    """Makes the plan's calls, then ends as its path says.

    In a framework, it never runs for ever, and it has its say before it falls silent.
    """

    def __init__(self, plan: Plan, markers: Markers, *, in_framework: bool) -> None:
        self.plan = plan
        self.summary = markers.plant("Here is what I found.")
        self.turns = 0
        self.setbacks = 0
        self.concluded = False
        self._thinking = markers.plant("I wonder where to look.")
        self._commentary = markers.plant("Let me look at that next.")
        self._decoys = [decoy_for(call, markers) for call in plan.calls[:1]]
        self._in_framework = in_framework

    @property
    def unstopped(self) -> bool:
        return self.turns > MOST_TURNS

    def reply(self, request: Request) -> Reply | Failure:
        self.turns += 1
        if self.turns > MOST_TURNS + (MOST_SETBACKS if self._in_framework else 0):
            raise NoTurnCap
        path = self.plan.path
        calls = [call for call in self.plan.calls if call.name in (*request.tools, DECOY)]
        calls = calls if request.tools else []
        # Results that came with the first request are left over from another dispatch.
        made = calls_made(request) if self.turns > 1 else []
        endless = path == "turn_cap" and not self.unstopped
        due = [call for call in calls if endless or call not in made]
        if due:
            return Reply(self._commentary, due, self._thinking)
        if calls and not self.setbacks and (slips := self._slips(calls, request)):
            self.setbacks += 1
            return Reply(self._commentary, slips, self._thinking)
        silent = path in ("empty", "cut_off_thinking")
        if silent and self._in_framework and calls and made.count(calls[0]) < 2:
            return Reply(self.summary, calls, self._thinking)
        if PATHS[path].ending and self.setbacks < self.plan.setbacks:
            self.setbacks += 1
            return self._setback(calls)
        return self._conclusion(request, made)

    def _slips(self, calls: Sequence[Call], request: Request) -> list[Call]:
        """Calls that cannot succeed."""
        if self.plan.path == "unknown_tool":
            return self._decoys
        if self.plan.path != "bad_input":
            return []
        schemas = {name: tool.get("input_schema", {}) for name, tool in request.tools.items()}
        return [Call(each.name, {}) for each in calls if schemas.get(each.name, {}).get("required")]

    def _setback(self, calls: Sequence[Call]) -> Reply | Failure:
        ending = PATHS[self.plan.path].ending
        if isinstance(ending, Failure):
            return ending
        match self.plan.path:
            case "empty":
                return Reply()
            case "cut_off_thinking":
                return Reply((), (), self._thinking, ending)
            case "bad_report":
                return Reply((), [Call(self.plan.delivery_tool or "", {})], self._thinking)
            case "cut_off_call":
                return Reply(self.summary, calls[:1], self._thinking, ending)
        return Reply(self.summary, (), self._thinking, ending)

    def _conclusion(self, request: Request, made: Sequence[Call]) -> Reply:
        self.concluded = True
        if delivery := request.tools.get(self.plan.delivery_tool or ""):
            call = Call(delivery["name"], fill_schema(delivery["input_schema"], self.summary))
            if call not in made:
                return Reply(calls=[call], thinking=self._thinking)
        return Reply(self.summary, thinking=self._thinking)
