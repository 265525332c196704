"""Errors that a user has to act on. A notebook shows their message, and no traceback."""


class NoTraceback(BaseException):
    """A base class to add to any other kind of exception."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


class UserError(NoTraceback, Exception):
    """Its message names the cause in one line. The command line prints that and exits with 2."""
