"""What goes wrong in live mode, each in one line."""

from anthropic import AnthropicError, APIConnectionError, APITimeoutError

from cleanwindow.errors import UserError


class LiveError(UserError, AnthropicError):
    """A notebook must show no traceback of this, because its source lines might hold a key."""


class CapReached(LiveError):
    """The request was not sent. This is no APIError, so code that outlives those still stops."""


class ServerUnreachable(LiveError, APIConnectionError):
    """The SDK retries this, like its own connection errors."""


class ServerTimedOut(LiveError, APITimeoutError):
    """The SDK retries this too."""
