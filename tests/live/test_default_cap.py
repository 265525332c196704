"""Which servers get a cap in tokens by default. The addresses here are never contacted."""

import asyncio
import socket

import httpx2
import pytest
from support.loopback import HELLO, KEY, message

from cleanwindow import MODEL, connect, connect_async
from cleanwindow.live import CapReached, set_cap, spending


@pytest.fixture(autouse=True)
def sent(monkeypatch):
    """Every request is answered in this process. Looking up a name or connecting fails the test."""
    requests = []

    def answer(request):
        requests.append(request)
        return httpx2.Response(200, json=message({"input_tokens": 5, "output_tokens": 5}))

    for client in httpx2.Client, httpx2.AsyncClient:
        in_process = httpx2.MockTransport(answer)

        def init(self, *, transport=None, trust_env, init=client.__init__, default=in_process):
            init(self, transport=transport or default, trust_env=False)

        monkeypatch.setattr(client, "__init__", init)
    for name in "getaddrinfo", "gethostbyname", "create_connection":
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("It used the network."))
    return requests


@pytest.mark.parametrize(
    ("base_url", "model"),
    [
        (None, "claude-fable-5-2"),
        (None, "claude-opus-5-20260724"),
        (None, f"{MODEL}-latest"),
        (None, "claude-sonnet-5520261231"),
        (None, "newest"),
        ("https://gateway.internal", "anthropic/Claude-Opus-5"),
        *(
            (url, "some-paid-model")
            for url in (
                "https://models.invalid",
                "http://models.invalid:8080",
                "http://localhost.invalid",
                "http://notlocalhost",
                "http://10.0.0.1.invalid",
                "http://models.invalid/localhost",
                "http://gpu-box",
                "http://203.0.113.7",
                "http://[2001:db8::7]",
                "http://[2002:cb00:7107::]",
            )
        ),
    ],
)
def test_a_model_that_may_have_any_price_waits_for_a_cap_in_tokens(sent, base_url, model):
    settings = {"live": True, "base_url": base_url, "api_key": KEY}
    named, replaced = connect(**settings), connect(**settings, model=model)
    set_cap(dollars=100)
    for call in (
        lambda: named.messages.create(**HELLO | {"model": model}),
        lambda: replaced.messages.create(**HELLO, stream=True),
        lambda: replaced.messages.count_tokens(model=MODEL, messages=HELLO["messages"]),
        lambda: asyncio.run(connect_async(**settings, model=model).messages.create(**HELLO)),
    ):
        with pytest.raises(CapReached, match=r"\ANot sent: .*set_cap\(tokens=...\).\Z"):
            call()
    assert (sent, spending().tokens) == ([], 0)
    set_cap(tokens=4_000)
    replaced.messages.create(**HELLO)
    assert (len(sent), spending().tokens) == (1, 10)


@pytest.mark.parametrize(
    "base_url",
    [
        *("http://localhost:8080", "HTTPS://LocalHost./", "http://127.0.0.1", "http://[::1]:8080"),
        *("http://0.0.0.0:8080", "http://10.1.2.3", "http://172.31.0.9", "https://192.168.1.20"),
        *("http://[fd12::1]", "http://gpu-box.local", "http://gpu-box.internal"),
    ],
)
def test_this_computer_and_a_private_network_have_a_default_cap(sent, base_url):
    client = connect(live=True, base_url=base_url, model="my-model")
    client.messages.create(**HELLO)
    with pytest.raises(CapReached, match="cap of 500,000 tokens"):
        client.messages.create(**HELLO | {"max_tokens": 500_000}, timeout=1)
    assert (len(sent), spending().tokens) == (1, 10)


@pytest.mark.parametrize("base_url", [None, "https://gateway.invalid"])
def test_a_priced_model_needs_no_cap_in_tokens(sent, base_url):
    client = connect(live=True, base_url=base_url, api_key=KEY, model="claude-haiku-4-5-20251001")
    client.messages.create(**HELLO)
    assert (len(sent), spending().tokens) == (1, 0) and spending().dollars > 0
