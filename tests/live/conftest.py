import httpx2
import pytest
from support.loopback import message, serving

from cleanwindow.live import cap


@pytest.fixture
def server():
    with serving() as running:
        yield running


@pytest.fixture(autouse=True)
def fresh_cap_and_no_backoff(monkeypatch):
    monkeypatch.setattr(cap, "CAP", cap.Cap())
    monkeypatch.setattr("anthropic._base_client.INITIAL_RETRY_DELAY", 0)


@pytest.fixture(autouse=True)
def outbound(monkeypatch):
    """Requests for any host but the loopback. They are answered here, and open no socket."""
    requests = []
    send = httpx2.HTTPTransport.handle_request
    send_async = httpx2.AsyncHTTPTransport.handle_async_request

    def intercept(transport, request):
        if request.url.host == "127.0.0.1":
            return send(transport, request)
        requests.append(request)
        return httpx2.Response(200, json=message({"input_tokens": 5, "output_tokens": 5}))

    async def loopback_only(transport, request):
        assert request.url.host == "127.0.0.1"
        return await send_async(transport, request)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", intercept)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", loopback_only)
    return requests
