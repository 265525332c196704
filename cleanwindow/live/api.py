"""What happens to a live request: it is vetted, charged, sent, recorded and settled."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx2
from anthropic import AnthropicError, APIError

from cleanwindow.ledger import ApiError, Ledger, dollars_for, prompt_tokens
from cleanwindow.live import cap
from cleanwindow.live.errors import LiveError, ServerTimedOut, ServerUnreachable
from cleanwindow.live.replies import message_in, missing_counts
from cleanwindow.live.server import Server
from cleanwindow.live.worst_case import WorstCase, check_priceable
from cleanwindow.messages import Json
from cleanwindow.mock.api import NO_THREADS, error_response
from cleanwindow.models import CHEAP_MODEL, MODEL, STRONG_MODEL, model_named
from cleanwindow.windows import preview_of

_MESSAGES, _COUNT = "/v1/messages", "/v1/messages/count_tokens"
_HEADERS_PASSED_BACK = (
    b"content-type",
    b"request-id",
    b"retry-after",
    b"retry-after-ms",
    b"x-should-retry",
)
_END_OF_STREAM = re.compile(rb"^event: ?message_stop", re.MULTILINE)

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_MALFORMED = (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


class LiveAPI:
    """`model` takes the place of the course's models in every request."""

    def __init__(self, server: Server, model: str | None) -> None:
        self.server = server
        self.ledger = Ledger(estimated=False)
        self.worst_case = WorstCase()
        self.model = model

    def begin(self, request: httpx2.Request) -> "Call | httpx2.Response":
        """The call to make, or the response to a request that needs none."""
        url = str(request.url.copy_with(query=None))
        if request.method != "POST" or url not in (
            self.server.url + p for p in (_MESSAGES, _COUNT)
        ):
            raise LiveError(
                f"Not sent: this client sends only messages and count_tokens, and only to "
                f"{self.server.url}. For another server, call connect again."
            )
        body = self.server.redact_json(json.loads(request.content))
        if body.get("thread"):
            # A thread would hide its history from the cap.
            return error_response(400, "Live mode keeps no threads.", error_code=NO_THREADS)
        if self.model and body.get("model") in (MODEL, CHEAP_MODEL, STRONG_MODEL):
            body["model"] = self.model
        model = str(body.get("model"))
        if model_named(model).prices is None and self.server.may_bill_for(model):
            cap.CAP.require_chosen_for(model)
        return (Call if url.endswith(_COUNT) else BilledCall)(self, request, url, body)


class Call:
    """One request to the server. Nothing comes back from it unredacted."""

    def __init__(self, api: LiveAPI, request: httpx2.Request, url: str, body: Json) -> None:
        self.outgoing = httpx2.Request(
            "POST", url, json=body, headers=api.server.headers, extensions=request.extensions
        )
        self._api = api
        self._server = api.server
        self._request = request
        self._body = body

    @contextmanager
    def reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except AnthropicError as error:  # A check raises one in place of opening a connection.
            self._failed(0, str(error), free=True)
            raise
        except httpx2.RequestError as error:
            cause = self._server.redact(f"{type(error).__name__}: {error}".encode()).decode()
            message = (
                f"No answer from {self._server.url} ({preview_of(cause).rstrip(': ')}). "
                "Is the server running, and is the address right?"
            )
            self._failed(0, message, free=isinstance(error, _NEVER_SENT))
            kind = (
                ServerTimedOut if isinstance(error, httpx2.TimeoutException) else ServerUnreachable
            )
            raise kind(message=message, request=self._request) from None

    def headers_of(self, response: httpx2.Response) -> list[tuple[bytes, bytes]]:
        return [
            (name, self._server.redact(value))
            for name, value in response.headers.raw
            if name.lower() in _HEADERS_PASSED_BACK
        ]

    def finish(self, response: httpx2.Response) -> httpx2.Response:
        """What the SDK gets in place of a response that has been read whole."""
        content, status = response.content, response.status_code
        with suppress(ValueError):
            content = json.dumps(response.json()).encode()  # An escape must not disguise the key.
        content = self._server.redact(content)
        if response.is_success:
            try:
                content = json.dumps(self._succeeded(json.loads(content))).encode()
            except _MALFORMED:
                message = f"{self._server.url} did not answer as the Messages API does."
                self._failed(status, message, free=False)
                raise LiveError(f"{message} Check base_url.") from None
        else:
            # After a timeout or a server's own failure, the work may have been done and billed.
            free = status == 529 or (status < 500 and status != 408)
            self._failed(status, content.decode(errors="replace"), free=free)
            self._explain(status)
        return httpx2.Response(status, headers=self.headers_of(response), content=content)

    def _explain(self, status: int) -> None:
        url = self._server.url
        if status < 400:
            raise LiveError(f"{url} redirects elsewhere, and live mode follows no redirect.")
        if status == 401:
            raise LiveError(f"{url} wants a key, and got none that it accepts. Check api_key.")
        if status == 404:
            raise LiveError(
                f"{url} has no model {self._body.get('model')!r}, or nothing at "
                f"{self.outgoing.url.path}. Check model and base_url."
            )

    def _succeeded(self, reply: Json) -> Json:
        return reply

    def _failed(self, status: int, message: str, *, free: bool) -> None:
        """Counting tokens is free and is not recorded, so there is nothing to put right."""


class BilledCall(Call):
    """A request for a message. It stays charged at its worst case unless its cost is known."""

    def __init__(self, api: LiveAPI, request: httpx2.Request, url: str, body: Json) -> None:
        check_priceable(body)
        super().__init__(api, request, url, body)
        self.streams = bool(body.get("stream"))
        self._unit, self._charged = self._cost(api.worst_case.usage(body))
        cap.CAP.charge(self._unit, self._charged)
        _, self._exchange = api.ledger.open(body)
        self._events = bytearray()
        self._unfinished_line = b""

    def relay(self, chunk: bytes) -> bytes:
        """The whole lines that have arrived: a key could be split between two chunks."""
        lines, newline, self._unfinished_line = (self._unfinished_line + chunk).rpartition(b"\n")
        lines = self._server.redact(lines + newline)
        self._events += lines
        if _END_OF_STREAM.search(lines):
            # The caller reads the same events, and is told of any fault.
            with suppress(APIError, *_MALFORMED):
                self._succeeded(self._server.redact_json(message_in(bytes(self._events))))
        return lines

    def _succeeded(self, reply: Json) -> Json:
        missing = missing_counts(self._body, reply)
        reply = {"stop_reason": None} | reply | {"usage": (reply.get("usage") or {}) | missing}
        _, cost = self._cost(reply["usage"])
        if missing:
            self._api.ledger.estimated = True
        else:
            self._api.worst_case.learn(self._body, reply)
        if missing.keys() <= {"cache_read_input_tokens"}:
            self._settle(cost)
        self._exchange["reply"] = reply
        return reply

    def _failed(self, status: int, message: str, *, free: bool) -> None:
        if self._exchange["reply"] is None:
            self._exchange["error"] = ApiError(status=status, rule=None, message=message)
            if free:
                self._settle(0)

    def _settle(self, cost: float) -> None:
        cap.CAP.correct(self._unit, self._charged, cost)
        self._charged = cost

    def _cost(self, usage: Json) -> tuple[cap.Unit, float]:
        dollars = dollars_for(self._body["model"], usage)
        if dollars is None:
            return "tokens", prompt_tokens(usage) + usage["output_tokens"]
        return "dollars", dollars
