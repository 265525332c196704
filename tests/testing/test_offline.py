"""What the guard refuses and leaves alone, tried on a server of the test's own."""

import asyncio
import http.client
import socket
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from cleanwindow.testing.offline import RealRequestBlocked, real_requests_blocked


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            server.requests += 1
            self.send_response(204)
            self.end_headers()

    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "connect",
    [
        lambda server: urllib.request.build_opener().open(server.url),
        lambda server: socket.create_connection(server.server_address),
        lambda server: socket.socket().connect_ex(server.server_address),
        lambda server: asyncio.run(asyncio.open_connection(*server.server_address)),
    ],
)
def test_no_connection_is_opened(server, connect):
    with real_requests_blocked(), pytest.raises(RealRequestBlocked):
        connect(server)
    assert server.requests == 0


@pytest.mark.parametrize(
    ("library", "kind"),
    [
        ("httpx2", "Client"),
        ("requests", "Session"),
        pytest.param("httpx", "Client", marks=pytest.mark.slow),
    ],
)
def test_a_connection_from_before_is_refused_too_and_works_again_after(server, library, kind):
    with getattr(pytest.importorskip(library), kind)() as client:
        client.get(server.url)
        with real_requests_blocked(), pytest.raises(RealRequestBlocked):
            client.get(server.url)
        assert server.requests == 1
        assert client.get(server.url).status_code == 204


def test_network_lets_a_tool_connect_but_not_the_sdk_and_not_inside_a_check(server):
    with real_requests_blocked(network=True):
        assert urllib.request.build_opener().open(server.url).status == 204
        with pytest.raises(RealRequestBlocked):
            httpx2.get(server.url)
        with real_requests_blocked(), pytest.raises(RealRequestBlocked):
            http.client.HTTPConnection(*server.server_address).request("GET", "/")


def test_an_event_loop_still_gets_its_sockets_also_as_on_windows(monkeypatch):
    if fallback := getattr(socket, "_fallback_socketpair", None):
        monkeypatch.setattr(socket, "socketpair", fallback)
    with real_requests_blocked():
        assert asyncio.run(asyncio.to_thread(int, "1")) == 1


def test_guards_may_end_in_any_order(server):
    first, second = real_requests_blocked(), real_requests_blocked()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    with pytest.raises(RealRequestBlocked):
        httpx2.get(server.url)
    second.__exit__(None, None, None)
    assert httpx2.get(server.url).status_code == 204
