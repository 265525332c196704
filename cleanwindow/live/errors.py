"""What goes wrong in live mode, each in one line."""

from anthropic import AnthropicError, APIConnectionError, APITimeoutError

NOT_IN_THE_BROWSER = "Live mode needs the installed course. Do not type a key into this site."


class LiveError(AnthropicError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, whose source lines might hold a key."""
        return [f"{type(self).__name__}: {self}"]


class CapReached(LiveError):
    """The request was not sent. This is no APIError, so code that outlives those still stops."""


class ServerUnreachable(LiveError, APIConnectionError):
    """The SDK retries this, like its own connection errors."""


class ServerTimedOut(LiveError, APITimeoutError):
    """The SDK retries this too."""
