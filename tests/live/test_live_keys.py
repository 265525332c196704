import json
import traceback

import anthropic
import httpx2
import pytest
from support.loopback import HELLO, KEY, message, serving

from cleanwindow import connect, ledger_of, text_of
from cleanwindow.live import LiveError
from cleanwindow.live.api import LiveAPI
from cleanwindow.live.server import ANTHROPIC_URL, Server
from cleanwindow.mock.stream import event_stream

USAGE = {"input_tokens": 5, "output_tokens": 5}
OWN_KEY = "sk-made-up-private-key"


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs" / "default.json").write_text("private, and an error if it is read")
    headers = "X-Team: private\nAuthorization: private\nanthropic-version: private"
    monkeypatch.setenv("ANTHROPIC_API_KEY", f"{OWN_KEY}\n")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "made-up-private-token")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", headers)
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_PROFILE", "default")


def test_a_key_in_the_environment_does_not_make_a_client_live(outbound):
    assert "scripted" in text_of(connect().messages.create(**HELLO))
    assert outbound == []


@pytest.mark.parametrize("base_url", [None, f"{ANTHROPIC_URL}/"])
def test_the_environments_key_goes_to_anthropic(outbound, base_url):
    connect(live=True, base_url=base_url).messages.create(**HELLO)
    (request,) = outbound
    assert request.url == "https://api.anthropic.com/v1/messages"
    assert request.headers["authorization"] == f"Bearer {OWN_KEY}"


@pytest.mark.parametrize("api_key", [None, KEY])
def test_nothing_from_the_environment_goes_to_another_host(server, api_key):
    pasted = [{"role": "user", "content": f"The file says {OWN_KEY}"}]
    server.connect(api_key=api_key).messages.create(**HELLO | {"messages": pasted})
    (request,) = server.requests
    assert "private" not in f"{request.headers.raw} {request.content}"
    assert request.headers.get("authorization") == (api_key and f"Bearer {KEY}")


@pytest.mark.parametrize("url", ["http://api.anthropic.com", f"{ANTHROPIC_URL}.invalid"])
def test_a_similar_address_is_another_host(url):
    assert "authorization" not in Server(url, None).headers


def test_a_base_url_in_the_environment_is_not_followed(server, outbound, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    with pytest.raises(LiveError, match="does not follow it"):
        connect(live=True)
    connect(live=True, base_url=ANTHROPIC_URL).messages.create(**HELLO)
    assert (len(outbound), server.requests) == (1, [])


def test_a_copy_of_the_client_cannot_take_the_key_elsewhere(server):
    moved = connect(live=True).with_options(base_url=server.url)
    with pytest.raises(LiveError, match="call connect again"):
        moved.messages.create(**HELLO)
    assert server.requests == []
    assert OWN_KEY not in repr(vars(moved))


def test_redirects_and_plain_proxies_are_not_used(server, monkeypatch):
    with serving() as other:
        monkeypatch.setenv("http_proxy", other.url)
        monkeypatch.setenv("no_proxy", "")
        server.always(307, headers={"location": f"{other.url}/v1/messages"})
        with pytest.raises(LiveError, match="no redirect"):
            server.connect().messages.create(**HELLO)
        assert (len(server.requests), other.requests) == (1, [])


@pytest.mark.parametrize("status", [400, 401, 404, 500])
@pytest.mark.parametrize("echo", [KEY, json.dumps({"error": {"message": KEY}}).replace("/", "\\/")])
def test_a_key_echoed_in_an_error_is_hidden(server, status, echo):
    server.always(status, text=echo, headers={"request-id": KEY, "x-echo": KEY})
    client = server.connect()
    with pytest.raises(anthropic.AnthropicError) as caught:
        client.messages.create(**HELLO)
    error, exchanges = caught.value, ledger_of(client).exchanges
    seen = [traceback.format_exception(error), vars(error), exchanges, vars(client)]
    if isinstance(error, anthropic.APIStatusError):
        seen += [error.request.headers.raw, error.response.headers.raw, error.response.content]
    assert "0123456789" not in repr(seen)
    assert "[key]" in exchanges[0]["error"]["message"]


def test_a_key_echoed_in_a_reply_is_hidden(server):
    client = server.connect()
    server.always(200, json=message(USAGE, KEY))
    assert text_of(client.messages.create(**HELLO)) == "[key]"
    server.always(200, content=event_stream(message(USAGE, f"{KEY} {'.' * 170}{KEY}")))
    with client.messages.stream(**HELLO) as stream:
        assert stream.get_final_text().startswith("[key]")
    assert KEY not in repr(ledger_of(client).exchanges)


def test_a_key_split_between_chunks_is_hidden(server):
    request = httpx2.Request("POST", f"{server.url}/v1/messages", json=HELLO)
    call = LiveAPI(Server(server.url, KEY), None).begin(request)
    relayed = [call.relay(bytes([byte])) for byte in f"data: {KEY}\n\n".encode()]
    assert b"".join(relayed) == b"data: [key]\n\n"


def test_a_key_in_a_broken_response_is_hidden(server):
    server.always(200, headers={f"not a header {KEY}": ""})
    with pytest.raises(anthropic.APIConnectionError, match=r"\[key\]") as error:
        server.connect().messages.create(**HELLO)
    assert KEY not in "".join(traceback.format_exception(error.value))
