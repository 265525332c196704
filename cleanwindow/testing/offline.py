"""Keeps a real client, one that the learner built, from spending money during a check."""

import importlib.util
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn
from unittest import mock

from anthropic import AnthropicError

_TRANSPORTS = [
    "httpx2.HTTPTransport.handle_request",
    "httpx2.AsyncHTTPTransport.handle_async_request",
    *(["aiohttp.BaseConnector.connect"] if importlib.util.find_spec("aiohttp") else []),
]


class RealRequestBlocked(AnthropicError):
    pass


def _refuse(*_: object, **__: object) -> NoReturn:
    raise RealRequestBlocked(
        "A check sends nothing to a real server. Use the client that it gives you."
    )


@contextmanager
def real_requests_blocked() -> Iterator[None]:
    with ExitStack() as patches:
        for transport in _TRANSPORTS:
            patches.enter_context(mock.patch(transport, _refuse))
        yield
