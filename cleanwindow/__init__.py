"""What the lessons import: a mocked Anthropic client, real tools, and a ledger of tokens."""

import importlib
from types import ModuleType

from cleanwindow.client import connect, connect_async, ledger_of
from cleanwindow.errors import shorten_interrupts
from cleanwindow.messages import text_of
from cleanwindow.messages.tokens import estimate_tokens
from cleanwindow.models import CHEAP_MODEL, MODEL, STRONG_MODEL
from cleanwindow.tools import ToolError, Toolset
from cleanwindow.tools.loop import run_loop, run_loop_async
from cleanwindow.tools.toolbox import Toolbox

__all__ = [
    "CHEAP_MODEL",
    "MODEL",
    "STRONG_MODEL",
    "ToolError",
    "Toolbox",
    "Toolset",
    "connect",
    "connect_async",
    "estimate_tokens",
    "ledger_of",
    "run_loop",
    "run_loop_async",
    "text_of",
]

shorten_interrupts()


def __getattr__(name: str) -> ModuleType:
    """Loads `cleanwindow.live` on first use."""
    if name != "live":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.live")
