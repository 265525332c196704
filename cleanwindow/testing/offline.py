"""Keeps a real client, one that the learner built, from spending money during a check."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any, NamedTuple, NoReturn
from unittest import mock

import httpx2
from anthropic import AnthropicError

from cleanwindow.mock.api import MOCK_URL, MockAPI

# A pool may hold a connection from before the check. A library that is not loaded has none.
_POOLS = [
    ("http.client", "HTTPConnection.putrequest"),
    ("httpx", "HTTPTransport.handle_request"),
    ("httpx", "AsyncHTTPTransport.handle_async_request"),
    ("asyncio.proactor_events", "BaseProactorEventLoop.sock_connect"),
]


class RealRequestBlocked(AnthropicError):
    pass


class _Guard(NamedTuple):
    api: MockAPI | None
    network: bool


# Guards overlap, and those of two threads may end in any order, so they share one set of patches.
_guards: list[_Guard] = []
_patches = ExitStack()
_lock = threading.Lock()


@contextmanager
def real_requests_blocked(api: MockAPI | None = None, *, network: bool = False) -> Iterator[None]:
    """Python code in this process can open no network connection, and send no HTTP request.

    `api` answers any SDK client that has the mock's address. With `network`, only the libraries
    that the SDK is built on are refused. A kernel's own sockets are made in C, so they still work.
    """
    guard = _Guard(api, network)
    with _lock:
        if not _guards:
            _patch()
        _guards.append(guard)
    try:
        yield
    finally:
        with _lock:
            _guards.remove(guard)
            if not _guards:
                _patches.close()


def _patch() -> None:
    def replace(target: str, new: Callable[..., Any]) -> None:
        _patches.enter_context(mock.patch(target, new))

    replace("httpx2.HTTPTransport.handle_request", _handle)
    replace("httpx2.AsyncHTTPTransport.handle_async_request", _handle_async)
    if find_spec("aiohttp"):
        replace("aiohttp.BaseConnector.connect", _refuse)
    for module, method in _POOLS:
        if sys.modules.get(module) not in (None, httpx2):
            target = f"{module}.{method}"
            replace(target, _unless_allowed(resolve_name(target)))
    for method in ("connect", "connect_ex"):
        replace(f"socket.socket.{method}", _connect_with(getattr(socket.socket, method)))


def _refuse(*_: object, **__: object) -> NoReturn:
    raise RealRequestBlocked(
        "A check sends nothing to a real server. Use the client that it gives you."
    )


def _network_allowed() -> bool:
    return all(guard.network for guard in _guards)


def _unless_allowed(original: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        return (original if _network_allowed() else _refuse)(*args, **kwargs)

    return guarded


def _connect_with(original: Callable[..., Any]) -> Callable[..., Any]:
    def connect(sock: socket.socket, address: Any) -> Any:
        # On Windows, the pair of sockets that every event loop needs is a loopback connection.
        pair = sys._getframe(1).f_code is getattr(socket.socketpair, "__code__", None)
        if sock.family in (socket.AF_INET, socket.AF_INET6) and not (pair or _network_allowed()):
            sock.close()
            _refuse()
        return original(sock, address)

    return connect


def _mock_for(request: httpx2.Request) -> MockAPI:
    apis = [guard.api for guard in _guards if guard.api]
    return apis[-1] if apis and request.url.host == MOCK_URL.host else _refuse()


def _handle(_: object, request: httpx2.Request) -> httpx2.Response:
    return httpx2.MockTransport(_mock_for(request).handle).handle_request(request)


async def _handle_async(_: object, request: httpx2.Request) -> httpx2.Response:
    transport = httpx2.MockTransport(_mock_for(request).handle_async)
    return await transport.handle_async_request(request)
