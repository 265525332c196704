"""Calling the learner's code from a scenario, and describing what went wrong in it."""

import os
import site
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypedDict

import anthropic

import autograder
import cleanwindow
from cleanwindow.ledger import Exchange, Ledger
from cleanwindow.messages import plain
from cleanwindow.windows import preview_of

_NOT_THE_LEARNERS = (
    "<frozen",
    "<string>",
    str(Path(traceback.__file__).parent),  # In the browser, sysconfig names another folder.
    *filter(None, [site.getusersitepackages()]),  # The browser has none.
    *site.getsitepackages(),
    *(f"{package.__path__[0]}{os.sep}" for package in (autograder, cleanwindow)),
)
_LONGEST_MESSAGE = 400

error_watchers: list[Callable[[BaseException], None]] = []
"""Each is shown every error that is described. The runner looks for the machine's faults."""


class TimeIsUp(SystemExit):
    """Raised in the threads of a check that is being stopped. A thread ends quietly on it."""


class Attempt(TypedDict):
    """One call of the learner's code, as plain JSON."""

    value: Any
    type: str
    """The name of the value's class, or of the built-in class that it stands in for."""
    error: str | None
    """The exception and the learner's line, ready to show."""
    exchanges: list[Exchange]
    """The requests that reached the ledger during the call."""


def attempt(call: Callable[[], Any], ledger: Ledger | None = None) -> Attempt:
    exchanges = ledger.exchanges if ledger else []
    start = len(exchanges)
    try:
        value = call()
        copy = plain(value)
        bases = (base for base in (str, list, tuple, dict) if isinstance(value, base))
        kind = next(bases, type(copy if isinstance(copy, int | float) else value)).__name__
        return Attempt(value=copy, type=kind, error=None, exchanges=exchanges[start:])
    except TimeIsUp:
        raise
    except BaseException as error:
        return Attempt(value=None, type="", error=describe(error), exchanges=exchanges[start:])


def describe(error: BaseException) -> str:
    """An exception in one line, then the last line of the learner's own that led to it."""
    for watcher in error_watchers:
        watcher(error)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    message = str(error)
    if isinstance(error, anthropic.APIStatusError) and isinstance(error.body, dict):
        message = str(error.body.get("error", {}).get("message", message))
    headline = f"{type(error).__name__}: {preview_of(message, _LONGEST_MESSAGE)}".rstrip(": ")
    return headline + learners_line(traceback.extract_tb(error.__traceback__))


def learners_line(frames: Iterable[traceback.FrameSummary]) -> str:
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_LEARNERS)]
    if not own:
        return ""
    place = "" if own[-1].name == "<module>" else f", in {own[-1].name}"
    return f"\nYour line {own[-1].lineno}{place}: {preview_of(own[-1].line or '')}".rstrip(": ")


def shown(value: Any) -> str:
    """A value, short enough to quote in a diagnosis."""
    whole = repr(value)
    start = preview_of(whole)
    return start + whole[-1] if start.endswith("…") and whole[-1] in "'\")]}" else start


def outcome_of(call: Attempt) -> str:
    """The end of a sentence. An error ends with the learner's code, so it gets no full stop."""
    return f"raised {call['error']}" if call["error"] else f"returned {shown(call['value'])}."
