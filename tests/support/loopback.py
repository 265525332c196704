"""A Messages server on this machine, for testing live mode over real HTTP."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

from cleanwindow import MODEL, connect, connect_async
from cleanwindow.mock.api import MockAPI
from cleanwindow.scripts.explorer import explorer

KEY = "sk-made-up/0123456789"
HELLO = {"model": MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": "Hello"}]}


def message(usage, text="Hi."):
    content = [{"type": "text", "text": text}]
    ending = {"stop_reason": "end_turn", "stop_sequence": None}
    return {"id": "chatcmpl-1", "role": "assistant", "content": content, "usage": usage} | ending


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        request = httpx2.Request(
            "POST", self.server.url + self.path, headers=self.headers.items(), content=content
        )
        self.server.requests.append(request)
        response = self.server.answer(request)
        if response is None:
            return
        with suppress(ConnectionError):
            self.send_response(response.status_code)
            for name, value in response.headers.items():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            for chunk in response.stream:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


class Loopback(ThreadingHTTPServer):
    """`answer` gives a request's response, or None to hang up. At first it is the mock."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.mock = MockAPI(explorer)
        self.answer = self.mock.handle
        self.release = threading.Event()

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
def serving():
    with Loopback() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()
