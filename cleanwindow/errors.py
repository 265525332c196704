"""Errors that a user has to act on. A notebook shows their message, and no traceback."""

import asyncio
import linecache
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any


class NoTraceback(BaseException):
    """A base class to add to any other kind of exception."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


class UserError(NoTraceback, Exception):
    """Its message names the cause in one line. The command line prints that and exits with 2."""


class BadArgument(UserError, ValueError):
    """A value that a lesson invites its reader to change, and that cannot be used."""


class Interrupted(NoTraceback, KeyboardInterrupt):
    """The user stopped a cell."""


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a path that a user typed. An OSError keeps its kind, and becomes a UserError too."""
    try:
        yield Path(os.path.expanduser(path))  # noqa: PTH111  Path's own raises for "~typo".
    except OSError as error:
        kind = type(type(error).__name__, (UserError, type(error)), {})
        raise kind(f"Cannot read {path}: {error.strerror or error}.") from None


def shorten_interrupts() -> None:
    """In a notebook, an interrupt would otherwise show pages of asyncio and the SDK."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and not shell.custom_exceptions:
        shell.set_custom_exc((KeyboardInterrupt, asyncio.CancelledError), _show_interrupt)


def _show_interrupt(
    shell: Any, _kind: object, error: BaseException, stack: TracebackType, **_: object
) -> None:
    own_lines = [
        linecache.getline(frame.f_code.co_filename, number).strip()
        for frame, number in traceback.walk_tb(stack)
        if frame.f_globals is shell.user_global_ns
    ]
    if own_lines and _is_interrupt(error) and not isinstance(error, NoTraceback):
        error = Interrupted(f"The cell was interrupted at: {own_lines[-1]}")
    shell.showtraceback((type(error), error, stack))


def _is_interrupt(error: BaseException) -> bool:
    """The kernel interrupts a cell that awaits by cancelling its task. Other cancels are bugs."""
    if isinstance(error, KeyboardInterrupt):
        return True
    try:
        task = asyncio.current_task()
    except RuntimeError:
        return False
    return task is not None and task.cancelling() > 0
