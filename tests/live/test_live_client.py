import asyncio
import json
import socket
from pathlib import Path

import anthropic
import httpx2
import pytest
from support.loopback import HELLO, KEY, message

from autograder.course import LESSONS
from autograder.notebooks.assignments import source_of
from cleanwindow import (
    CHEAP_MODEL,
    MODEL,
    STRONG_MODEL,
    Toolbox,
    connect,
    connect_async,
    ledger_of,
    run_loop,
    text_of,
)
from cleanwindow.live import LiveError, spending
from cleanwindow.mock.stream import event_stream
from cleanwindow.testing.offline import RealRequestBlocked, real_requests_blocked
from cleanwindow.views.window_view import show_windows
from cleanwindow.windows import windows_of

CODE = Path(asyncio.__file__).parent


def search(client):
    messages = [{"role": "user", "content": "Where is `CancelledError`?"}]
    return text_of(run_loop(client, messages, Toolbox(CODE)))


def one_line(error):
    (line,) = error.value._render_traceback_()
    assert "\n" not in line
    return line


def test_a_live_run_has_the_ledger_of_a_mocked_one(server):
    live, mocked = server.connect(), connect()
    assert search(live) == search(mocked)
    assert ledger_of(live).exchanges == ledger_of(mocked).exchanges
    assert "estimates" not in repr(ledger_of(live))
    assert spending().dollars == pytest.approx(ledger_of(live).dollars)


def test_lesson_1_runs_live_within_the_default_cap(server):
    namespace = {"server": server}
    for cell in json.loads((LESSONS / "01-window.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec(source_of(cell).replace("connect()", "server.connect()"), namespace)
    assert 0 < spending().dollars == pytest.approx(server.mock.ledger.dollars)
    assert server.mock.ledger.input_tokens < 0.8 * spending().token_cap


def test_streams_reach_the_ledger_with_and_without_asyncio(server):
    request = HELLO | {"tools": Toolbox(CODE).schemas}
    request["messages"] = [{"role": "user", "content": "Where is `Task`?"}]

    async def stream_async():
        async with server.connect_async() as client:
            async with client.messages.stream(**request) as stream:
                await stream.get_final_message()
            await client.messages.create(**request)
            return ledger_of(client).replies

    client = server.connect()
    with client.messages.stream(**request) as stream:
        assert stream.get_final_message().stop_reason == "tool_use"
    replies = ledger_of(client).replies + asyncio.run(stream_async())
    for seen, sent in zip(replies, server.mock.ledger.replies, strict=True):
        assert (seen["content"], seen["usage"]) == (sent["content"], sent["usage"])
    assert spending().dollars == pytest.approx(server.mock.ledger.dollars)


def test_the_model_replaces_the_courses_models_only(server):
    server.always(200, json=message({"input_tokens": 5, "output_tokens": 5}))
    client = server.connect(model="local")
    for model in (MODEL, CHEAP_MODEL, STRONG_MODEL, "other"):
        client.messages.create(**HELLO | {"model": model})
    client.messages.count_tokens(model=MODEL, messages=HELLO["messages"])
    assert [body["model"] for body in server.bodies] == ["local"] * 3 + ["other", "local"]
    assert (spending().tokens, spending().dollars, ledger_of(client).dollars) == (40, 0, None)


@pytest.mark.parametrize("make", [connect, connect_async])
@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"base_url": "http://127.0.0.1"}, "Add live=True"),
        ({"model": "local"}, "Add live=True"),
        ({"api_key": KEY}, "Add live=True"),
        ({"live": "no"}, "True or False"),
        ({"live": True, "script": print}, "cannot be live"),
        ({"live": True, "window": 0}, "cannot be live"),
        ({"live": True}, "set ANTHROPIC_API_KEY"),
        ({"live": True, "api_key": " "}, "set ANTHROPIC_API_KEY"),
        ({"live": True, "api_key": f"{KEY}\n{KEY}"}, "Copy it again"),
        ({"live": True, "base_url": ""}, "must look like"),
        ({"live": True, "base_url": "localhost:8080"}, "must look like"),
        ({"live": True, "base_url": "http://127.0.0.1:port"}, "must look like"),
        ({"live": True, "base_url": f"http://127.0.0.1?key={KEY}"}, "must look like"),
    ],
)
def test_a_mistaken_connect_gets_one_line(make, options, says):
    with pytest.raises(LiveError, match=says) as error:
        make(**options)
    assert KEY not in one_line(error)


@pytest.mark.parametrize(
    ("status", "body", "says"),
    [
        (404, "{}", f"has no model '{MODEL}'"),
        (401, "{}", "wants a key"),
        (200, "<html></html>", "Check base_url"),
        (200, '{"choices": []}', "Check base_url"),
    ],
)
def test_a_wrong_model_key_or_server_gets_one_line(server, status, body, says):
    server.always(status, text=body)
    with pytest.raises(LiveError) as error:
        server.connect().messages.create(**HELLO)
    assert says in one_line(error)
    assert len(server.requests) == 1


def test_a_dead_server_gets_one_line_and_costs_nothing():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(anthropic.APIConnectionError) as error:
            connect(live=True, base_url=url).messages.create(**HELLO)
        assert f"No answer from {url}" in one_line(error)
        with pytest.raises(anthropic.APIConnectionError) as error:
            asyncio.run(connect_async(live=True, base_url=url).messages.create(**HELLO))
        assert f"No answer from {url}" in one_line(error)
    assert spending().dollars == 0


def test_the_api_version_is_the_one_that_the_sdk_speaks(server):
    client = server.connect()
    client.messages.create(**HELLO)
    sent = server.requests[0].headers
    assert sent["anthropic-version"] == client.default_headers["anthropic-version"]


def test_other_api_errors_are_the_sdks_own(server):
    client = server.connect()
    with pytest.raises(anthropic.BadRequestError, match="is empty"):
        client.messages.create(**HELLO | {"messages": [{"role": "user", "content": ""}]})
    assert ledger_of(client).exchanges[0]["error"]["status"] == 400


def test_a_check_blocks_a_live_client(server):
    client, async_client = server.connect(), server.connect_async()
    with real_requests_blocked():
        with pytest.raises(RealRequestBlocked):
            client.messages.create(**HELLO)
        with pytest.raises(RealRequestBlocked):
            asyncio.run(async_client.messages.create(**HELLO))
    assert (server.requests, spending().dollars) == ([], 0)


@pytest.mark.parametrize(
    ("usage", "estimated"),
    [
        (lambda tokens: {"input_tokens": 1, "cache_read_input_tokens": tokens - 1}, False),
        (lambda tokens: {"input_tokens": 1}, True),
        (lambda tokens: {}, True),
    ],
)
def test_replies_like_llama_cpps_fill_the_ledger_and_the_view(server, usage, estimated):
    def answer(request):
        body = json.loads(request.content) | {"model": MODEL}
        text = server.mock.handle(httpx2.Request("POST", request.url, json=body)).text
        reply = json.loads(text.replace("toolu_", "").replace("msg_", "chatcmpl-"))
        counts = usage(reply["usage"]["input_tokens"])
        counts = counts and counts | {"output_tokens": reply["usage"]["output_tokens"]}
        return httpx2.Response(200, json=reply | {"usage": counts or None})

    server.answer = answer
    live, mocked = server.connect(model="local", api_key=None), connect()
    assert search(live) == search(mocked)
    assert "authorization" not in server.requests[0].headers
    ledger = ledger_of(live)
    assert (ledger.peak_tokens, ledger.estimated) == (ledger_of(mocked).peak_tokens, estimated)
    assert windows_of(ledger.exchanges) == windows_of(ledger_of(mocked).exchanges)
    assert ("estimates" in show_windows(live).picture.value) == estimated
    assert spending().tokens >= ledger.input_tokens + ledger.output_tokens


def test_a_stream_with_few_counters_and_windows_line_ends_is_recorded(server):
    events = event_stream(message({"input_tokens": 1, "output_tokens": 7}, "é\u2028"))
    server.always(200, content=events.replace(b"\n", b"\r\n"))
    client = server.connect(model="local")
    with client.messages.stream(**HELLO) as stream:
        assert stream.get_final_text() == "é\u2028"
    assert text_of(ledger_of(client).replies[0]) == "é\u2028"
    assert spending().tokens == 8
