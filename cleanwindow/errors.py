"""Errors that a user has to act on. A notebook shows their message, and no traceback."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class NoTraceback(BaseException):
    """A base class to add to any other kind of exception."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


class UserError(NoTraceback, Exception):
    """Its message names the cause in one line. The command line prints that and exits with 2."""


class BadArgument(UserError, ValueError):
    """A value that a lesson invites its reader to change, and that cannot be used."""


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a path that a user typed. An OSError keeps its kind, and becomes a UserError too."""
    try:
        yield Path(os.path.expanduser(path))  # noqa: PTH111  Path's own raises for "~typo".
    except OSError as error:
        kind = type(type(error).__name__, (UserError, type(error)), {})
        raise kind(f"Cannot read {path}: {error.strerror or error}.") from None
