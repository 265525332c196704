"""The record of one dispatch, and what crossed between its windows."""

import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from cleanwindow.ledger import Exchange
from cleanwindow.messages import Json
from cleanwindow.messages.markers import markers_in
from cleanwindow.messages.request import Request
from cleanwindow.testing.paths import PATHS
from cleanwindow.testing.subagent import Subagent
from cleanwindow.testing.tracing import (
    RUN,
    Copy,
    Part,
    Text,
    copies_in,
    distinct,
    is_readable,
    parts_of_history,
    parts_of_run,
)
from cleanwindow.windows import preview_of

_LIBRARIES = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))


@dataclass(repr=False)
class Dispatch:
    subagent: Subagent
    task: str
    history: list[Json]
    """The main agent's messages when it asked for the dispatch."""
    received: list[Any]
    """What the main agent got."""
    error: Exception | None
    exchanges: list[Exchange]
    """The subagent's."""
    main_exchanges: list[Exchange] | None
    """None unless the probe played the main agent."""
    allowed: list[Any]
    problem: str | None = None

    def __repr__(self) -> str:
        return f"<the {self.title}>"

    @property
    def summary(self) -> str:
        return self.subagent.summary

    @property
    def path(self) -> str:
        return self.subagent.plan.path + ("_retry" if self.subagent.plan.setbacks == 1 else "")

    @property
    def title(self) -> str:
        retried = " once and was retried" if self.subagent.plan.setbacks == 1 else ""
        return PATHS[self.subagent.plan.path].title + retried

    @cached_property
    def private(self) -> list[Part]:
        """What must stay in the subagent's window."""
        return [
            part
            for part in distinct(parts_of_run(self.exchanges))
            if part.value != self.summary
            and part.kind != "final text"
            and (part.call is None or part.call in self.subagent.plan.calls)
        ]

    @cached_property
    def shared(self) -> list[Part]:
        """What the main agent has too."""
        history = [marker for marker in markers_in(self.history) if marker not in self.task]
        kinds = {"task": self.task, "summary": self.summary, "main history": history}
        return [Part(kind, value) for kind, value in kinds.items()]

    @cached_property
    def got(self) -> Text:
        return self._text([self.received, self._raised()])

    @cached_property
    def sent(self) -> Text:
        """Only markers are looked for here, since a subagent is sent its own tools' output."""
        return Text(markers_in([exchange["request"] for exchange in self.exchanges]))

    @cached_property
    def brief(self) -> Text:
        return self._text([exchange["request"] for exchange in self.exchanges[:1]])

    def _text(self, value: Any) -> Text:
        return Text(value, without=[Text(fact) for fact in self.allowed])

    def _raised(self) -> str | None:
        """A main agent is usually shown the message of an exception. A library's is not ours."""
        if self.error is None or self.main_exchanges is not None:
            return None
        place = traceback.extract_tb(self.error.__traceback__)[-1].filename
        return None if place.startswith(_LIBRARIES) else str(self.error)


class Leak(NamedTuple):
    kind: Literal["in", "out", "between"]
    to: Literal["subagent", "main agent"]
    what: str
    copy: Copy
    place: Text


def leaks_of(now: Dispatch, earlier: Sequence[Dispatch]) -> list[Leak]:
    """`earlier` starts with the dispatch that used no tool, which shows the usual wording."""
    usual = earlier[0] if earlier and earlier[0].exchanges else None
    return [*_leaks_in(now, earlier, usual), *_leaks_out(now, earlier, usual)]


def _leaks_in(now: Dispatch, earlier: Sequence[Dispatch], usual: Dispatch | None) -> Iterator[Leak]:
    free = [now.task, now.allowed]
    own_tools = {marker for part in now.private if part.call for marker in part.markers}

    def copies(parts: Sequence[Part], *, between: bool) -> Iterator[tuple[Copy, Text]]:
        in_brief = copies_in(now.brief, parts, allowed=free, usual=usual.brief if usual else None)
        yield from ((copy, now.brief) for copy in in_brief)
        for copy in copies_in(now.sent, parts, allowed=free):
            # A tool may give every subagent the same marked text.
            if copy not in in_brief and not (
                between and copy.part.call and copy.excerpt in own_tools
            ):
                bodies = (each["request"] for each in now.exchanges)
                yield copy, Text(next(body for body in bodies if copy.excerpt in markers_in(body)))

    for copy, place in copies(parts_of_history(now.history), between=False):
        yield Leak("in", "subagent", f"the main agent's {copy.part.kind}", copy, place)
    mine = set(markers_in(now.history))  # An application may keep its conversation.
    left = [part for part in _left_behind(earlier, shared=True) if mine.isdisjoint(part.markers)]
    for copy, place in copies(left, between=True):
        yield Leak("between", "subagent", f"an earlier {_named(copy.part)}", copy, place)


def _leaks_out(
    now: Dispatch, earlier: Sequence[Dispatch], usual: Dispatch | None
) -> Iterator[Leak]:
    free = [now.task, now.summary, now.allowed]
    wording = usual.got if usual else Text(None)
    own = copies_in(
        now.got, [*now.private, *_unsent_output(now, earlier)], allowed=free, usual=wording
    )
    for copy in own:
        yield Leak(
            "out", "main agent", f"the subagent's {_named(copy.part, own=True)}", copy, now.got
        )
    # An application may keep its conversation, and with it the earlier tasks and summaries.
    left = _left_behind(earlier, shared=now.main_exchanges is None)
    kept = Text(markers_in([each["request"] for each in now.main_exchanges or []]))
    for place, words in ((now.got, wording), (kept, None)):
        for copy in copies_in(place, left, allowed=free, usual=words):
            if all(copy.excerpt != other.excerpt for other in own):
                own.append(copy)
                yield Leak("between", "main agent", f"an earlier {_named(copy.part)}", copy, place)


def _left_behind(earlier: Sequence[Dispatch], *, shared: bool) -> list[Part]:
    parts = (part for each in earlier for part in each.private + (each.shared if shared else []))
    return list({part.markers[0] if part.markers else repr(part): part for part in parts}.values())


def _unsent_output(now: Dispatch, earlier: Sequence[Dispatch]) -> list[Part]:
    """The last turn's output reaches no request. If a tool marks its output, that still shows."""
    outputs = [part for part in now.private if part.kind == "tool output"]
    if not outputs or not outputs[-1].markers or not now.got.markers:
        return []
    parts = (part for each in (*earlier, now) for part in each.private + each.shared)
    known = {marker for part in parts for marker in part.markers}
    return [replace(outputs[-1], value=[each for each in now.got.markers if each not in known])]


def _named(part: Part, own: bool = False) -> str:
    owner = "" if own else "dispatch's "
    if part.call is None:
        return owner + part.kind
    return f"{owner}{'input to' if part.kind == 'tool calls' else 'output of'} {part.call.name}"


def work_missing(dispatch: Dispatch) -> str | None:
    """Why a dispatch that should have worked shows nothing, since doing nothing leaks nothing."""
    subagent, exchanges = dispatch.subagent, dispatch.exchanges
    for exchange in [*(dispatch.main_exchanges or []), *exchanges]:
        if exchange["error"]:
            return f"a request was rejected: {exchange['error']['message']}"
    if dispatch.problem:
        return dispatch.problem
    if not exchanges and dispatch.main_exchanges:
        return f"no subagent was started. The main agent got {shown(dispatch.received)}."
    if not exchanges:
        return "no request reached the probe. Give your dispatcher its client or async_client."
    if dispatch.sent.markers.keys().isdisjoint(markers_in(dispatch.task)):
        return "the subagent was never sent the task."
    requests = (Request(each["request"]) for each in filter(is_readable, exchanges))
    offered = dict.fromkeys(name for request in requests for name in request.tools)
    outputs = [part for part in dispatch.private if part.kind == "tool output"]
    for call in subagent.plan.calls:
        result = next((part for part in outputs if part.call == call), None)
        if call.name not in offered:
            gap = f"{call.name} was not offered. The tools were: {', '.join(offered) or 'none'}."
            hint = " If these are the main agent's, pass main_calls."
            return gap if dispatch.main_exchanges else gap + hint
        if result is None:
            return f"no result of {call.name} was sent back to the subagent."
        if result.failed:
            return f"{call.name} failed on the input in `calls`: {preview_of(result.value)}"
    if not any((text := Text(part.value)).runs or text.markers for part in outputs):
        return (
            f"the tools' output is too short to trace: {outputs[0].value!r}. Choose an input that "
            f"gives {RUN} or more letters and digits."
        )
    if dispatch.path == "turn_cap":
        return None
    if not subagent.concluded:
        return "the subagent was stopped before its final reply."
    if dispatch.got.markers.keys().isdisjoint(markers_in(dispatch.summary)):
        return (
            "the subagent's summary never reached the main agent, which got "
            f"{shown(dispatch.received)}. Return it or append it to the history. If a tool "
            "delivers it, pass delivery_tool."
        )
    return None


def shown(received: list[Any]) -> str:
    given = [each for each in received if each is not None] or [None]
    return preview_of(repr(given[0] if len(given) == 1 else given), 80)
