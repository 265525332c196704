"""A Messages server on this machine, for testing live mode over real HTTP."""

import json
import threading
from contextlib import contextmanager

import httpx2

from cleanwindow import MODEL, connect, connect_async
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.server import MockServer
from cleanwindow.scripts.explorer import explorer

KEY = "sk-made-up/0123456789"
HELLO = {"model": MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": "Hello"}]}


def message(usage, text="Hi."):
    content = [{"type": "text", "text": text}]
    ending = {"stop_reason": "end_turn", "stop_sequence": None}
    return {"id": "chatcmpl-1", "role": "assistant", "content": content, "usage": usage} | ending


class Loopback(MockServer):
    """`answer` gives a request's response, or None to hang up. At first it is the mock."""

    def __init__(self, script=explorer, **options):
        super().__init__(self._note_and_answer)
        self.requests = []
        self.mock = MockAPI(script, **options)
        self.answer = self.mock.handle
        self.release = threading.Event()

    def _note_and_answer(self, request):
        self.requests.append(request)
        if (response := self.answer(request)) is None:
            raise ConnectionAbortedError
        return response

    @property
    def bodies(self):
        return [json.loads(request.content) for request in self.requests]

    def always(self, status, **response):
        self.answer = lambda _: httpx2.Response(status, **response)

    def hold(self):
        """Answer nothing until `release` is set."""
        answer = self.answer
        self.answer = lambda request: self.release.wait(30) and answer(request)

    def connect(self, **options):
        return connect(live=True, base_url=self.url, **{"api_key": KEY} | options)

    def connect_async(self):
        return connect_async(live=True, base_url=self.url, api_key=KEY)


@contextmanager
def serving(*script, **options):
    with Loopback(*script, **options) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()
