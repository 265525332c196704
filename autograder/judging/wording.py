"""Describing the learner's errors, lines and values for a diagnosis."""

import os
import site
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import anthropic

import autograder
import cleanwindow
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
