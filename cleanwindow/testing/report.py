"""What the probe found: as data, as text, and as windows to draw."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from cleanwindow.ledger import Exchange
from cleanwindow.messages.markers import leaked
from cleanwindow.messages.tokens import estimate_tokens
from cleanwindow.messages.wording import listed
from cleanwindow.testing.dispatch import Dispatch, Leak
from cleanwindow.testing.tracing import Text, is_readable
from cleanwindow.windows import Block, Kind, Window, preview_of, window_of, windows_of

_MOST_DRAWN = 3
_MOST_NAMED = 6


class Finding(TypedDict):
    path: str
    kind: Literal["in", "out", "between", "no_cap", "unproven"]
    what: list[str]
    excerpt: str
    message: str


def findings_of(dispatch: Dispatch, leaks: Sequence[Leak]) -> list[Finding]:
    """One finding for each direction in which something crossed."""
    findings = []
    for kind, to in dict.fromkeys((leak.kind, leak.to) for leak in leaks):
        group = [leak for leak in leaks if (leak.kind, leak.to) == (kind, to)]
        what = list(dict.fromkeys(leak.what for leak in group))
        excerpt = group[0].place.around(group[0].copy.excerpt)
        verb = "was sent" if to == "subagent" else "got"
        raised = ""
        if to == "main agent" and Text(str(dispatch.error)).count(group[0].copy.excerpt):
            raised = f", in the message of a {type(dispatch.error).__name__}"
        message = f"In the {dispatch.title}, the {to} {verb} {_listed(what)}{raised}: “{excerpt}”"
        findings.append(
            Finding(path=dispatch.path, kind=kind, what=what, excerpt=excerpt, message=message)
        )
    return findings


def _listed(things: Sequence[str]) -> str:
    """Says each owner once: "the subagent's thinking, running commentary and output of grep"."""
    owner = things[0].partition("'s ")[0] + "'s "
    return listed([things[0], *(thing.removeprefix(owner) for thing in things[1:])])


@dataclass(repr=False)
class Report:
    findings: list[Finding] = field(default_factory=list)
    dispatches: list[Dispatch] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    """The paths whose ending the dispatcher never let the subagent reach."""

    @property
    def passed(self) -> bool:
        return not self.findings

    def __repr__(self) -> str:
        """A leak that shows on many paths is told once."""
        lines = []
        for first, *rest in self._alike():
            lines.append(first["message"])
            if paths := list(dict.fromkeys(each["path"] for each in rest)):
                more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
                lines.append(f"  The same on: {', '.join(paths[:_MOST_NAMED])}{more}.")
        lines = lines or [f"No leak in {len(self.dispatches)} dispatches."]
        if self.untried:
            lines.append(f"Not reached, so not tested: {', '.join(self.untried)}.")
        return "\n".join(lines)

    def windows(self, *paths: str) -> dict[str, list[Window]]:
        """For `show_windows`. By default one path for each leak, or else "finished"."""
        by_path = {dispatch.path: dispatch for dispatch in self.dispatches}
        if unknown := [path for path in paths if path not in by_path]:
            raise ValueError(f"This run has no path {unknown[0]!r}. It has: {', '.join(by_path)}.")
        telling = list(dict.fromkeys(group[0]["path"] for group in self._alike()))
        return {
            f"The {by_path[path].title}": _windows(by_path[path], self._leaks_out(path))
            for path in paths or telling[:_MOST_DRAWN] or ["finished"]
        }

    def _alike(self) -> list[list[Finding]]:
        """The findings of each distinct leak, the most telling one first."""
        groups: dict[tuple[str, ...], list[Finding]] = {}
        for finding in sorted(self.findings, key=lambda each: each["path"] == "no_tools"):
            groups.setdefault((finding["kind"], *finding["what"]), []).append(finding)
        return list(groups.values())

    def _leaks_out(self, path: str) -> bool:
        return any(
            finding["path"] == path and "the main agent got" in finding["message"]
            for finding in self.findings
        )


def _windows(dispatch: Dispatch, leaks_out: bool) -> list[Window]:
    exchanges = _with_last_words(dispatch.exchanges)
    found = windows_of(exchanges)
    names = ["subagent", *(f"subagent, window {n}" for n in range(2, len(found) + 1))]
    subagents = [Window(name, each.blocks) for name, each in zip(names, found, strict=False)]
    blocks = list(window_of("main", dispatch.history).blocks)
    has_summary = leaked(dispatch.summary, dispatch.received)
    kind: Kind = "summary" if has_summary and not leaks_out else "tool result"
    for value in [*dispatch.received, dispatch.error and repr(dispatch.error)]:
        if value is not None:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            blocks.append(Block(kind, estimate_tokens(text), preview_of(text), len(exchanges) + 1))
    return [Window("main", blocks), *subagents]


def _with_last_words(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """A request that failed for good gets an empty reply, so that what it held is drawn."""
    silence = {"content": [], "stop_reason": "tool_use", "usage": {}}
    readable = list(filter(is_readable, exchanges))
    following = [*(each["request"] for each in readable[1:]), None]
    return [
        Exchange(request=each["request"], reply=each["reply"] or silence, error=None)
        for each, after in zip(readable, following, strict=False)
        if each["reply"] or each["request"] != after
    ]
