"""The lesson's model. But a plan has two blocks, and an outage begins with a lost connection."""

import inspect
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

import httpx2
from anthropic import Anthropic, AsyncAnthropic

from cleanwindow.client import async_client_for, client_for
from cleanwindow.messages.request import Request
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Failure, Reply
from cleanwindow.projects.monorepo import WINDOW, Monorepo
from cleanwindow.scripts.auditor import Auditor, Fault, is_planning

_LOST = Failure(503, "Connection error.")


def client_of(
    answer: object, repo: Monorepo, faults: dict[str, Fault]
) -> Anthropic | AsyncAnthropic:
    auditor = Auditor(repo, faulty=bool(faults))
    down = [service for service, fault in faults.items() if fault == "outage"]

    def script(request: Request) -> Reply | Failure:
        reply = auditor(request)
        if isinstance(reply, Reply) and is_planning(request):
            return replace(reply, text=str(reply.text).split("\n", 1))
        if isinstance(reply, Failure) and any(
            each.input.get("path") in down for each in request.results
        ):
            down.clear()
            return _LOST
        return reply

    api = _Server(script, window=WINDOW, max_requests=300, truncates=False)
    return async_client_for(api) if inspect.iscoroutinefunction(answer) else client_for(api)


class _Server(MockAPI):
    def handle(self, http_request: httpx2.Request) -> httpx2.Response:
        return _cut_if_lost(super().handle(http_request))

    async def handle_async(self, http_request: httpx2.Request) -> httpx2.Response:
        return _cut_if_lost(await super().handle_async(http_request))


def _cut_if_lost(response: httpx2.Response) -> httpx2.Response:
    """The header spares the check the seconds that the SDK would wait between its own retries."""
    if response.status_code != _LOST.status:
        return response
    return httpx2.Response(200, headers={"x-should-retry": "false"}, stream=_BrokenBody())


class _BrokenBody(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __iter__(self) -> Iterator[bytes]:
        raise httpx2.ReadError("The connection was lost.")

    def __aiter__(self) -> AsyncIterator[bytes]:
        raise httpx2.ReadError("The connection was lost.")
