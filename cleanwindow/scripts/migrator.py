"""A scripted model for a job longer than its window. It knows only what the window shows.

It calls `migrate` on each file named in backticks, unless it sees that call or a line `DONE path`.
It writes notes when it gets a message during its work, or cannot call `migrate`. They hold every
`DONE`, `DECISION` and `BUG` line that it sees, except the bugs that a `FIXED` line closes.
Offered `read_notes`, it calls that first. Offered `save_notes`, it calls that after every file.
"""

import re

from cleanwindow.messages import text_of
from cleanwindow.messages.request import Request
from cleanwindow.mock.script import Call, Reply

_FILE = re.compile(r"`([\w/]+\.py)`")
_DONE = re.compile(r"DONE ([\w/]+\.py)")
_FACT = re.compile(r"((?:DECISION|BUG) ([DB]-\w+): [^.\n]*\.)")
_FIXED = re.compile(r"FIXED (B-\w+)")


def migrator(request: Request) -> Reply:
    if is_asked_for_notes(request):
        return Reply(notes_on(request), thinking="I will write down what I can see.")
    last_tool = request.results[-1].name if request.results else None
    if "read_notes" in request.tools and not last_tool:
        return Reply(calls=[Call("read_notes", {})], thinking="Someone may have begun this.")
    if "save_notes" in request.tools and last_tool == "migrate":
        return Reply(calls=[Call("save_notes", {"text": notes_on(request)})])
    done = _done(request)
    for path in _FILE.findall(request.instructions):
        if path not in done:
            return Reply(calls=[Call("migrate", {"path": path})], thinking=f"Next is {path}.")
    return Reply(["I see no file left to migrate.", *_facts(request)], thinking="That is all.")


def is_asked_for_notes(request: Request) -> bool:
    return "migrate" not in request.tools or bool(request.results and text_of(request.turns[-1]))


def notes_on(request: Request) -> str:
    lines = [*_facts(request), *(f"DONE {path}" for path in _done(request))]
    return "\n".join(lines) or "I see nothing to note."


def _done(request: Request) -> list[str]:
    tried = [result.input.get("path", "") for result in request.results if result.name == "migrate"]
    return list(dict.fromkeys([*_DONE.findall(request.text), *tried]))


def _facts(request: Request) -> list[str]:
    fixed = _FIXED.findall(request.text)
    return list(
        {key: line for line, key in _FACT.findall(request.text) if key not in fixed}.values()
    )
