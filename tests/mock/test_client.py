import asyncio
import contextlib
import gc
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import anthropic
import genai_prices
import pydantic
import pytest

from cleanwindow import (
    CHEAP_MODEL,
    MODEL,
    connect,
    connect_async,
    estimate_tokens,
    ledger_of,
    text_of,
)
from cleanwindow.client import client_for
from cleanwindow.ledger import dollars_for
from cleanwindow.messages import plain
from cleanwindow.mock.api import MockAPI, RunawayError, RunawayStopped
from cleanwindow.mock.script import LOST_CONNECTION, Call, Failure, Reply
from cleanwindow.models import MODELS, PRICES_AS_OF
from cleanwindow.scripts.coordinator import slow

ASK = {"model": MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": "Hello"}]}
CACHED = {"type": "ephemeral"}


def everything(request):
    return Reply(["One. " * 60, "Two."], [Call("look", {"at": "é" * 300}), Call("look", {})], "Hm.")


def essentials(message):
    content = [block.model_dump(exclude_none=True) for block in message.content]
    return content, message.stop_reason, message.usage.input_tokens, message.usage.output_tokens


def test_sync_async_and_streamed_replies_are_alike_and_valid():
    def strict():
        client = connect(script=everything)
        client._strict_response_validation = True
        return client

    async def asynchronously():
        created = await connect_async(script=everything).messages.create(**ASK)
        async with connect_async(script=everything).messages.stream(**ASK) as stream:
            return [created, await stream.get_final_message()]

    created = strict().messages.create(**ASK)
    with strict().messages.stream(**ASK) as stream:
        others = [stream.get_final_message(), *asyncio.run(asynchronously())]
    assert [block.type for block in created.content] == [
        "thinking",
        "text",
        "text",
        "tool_use",
        "tool_use",
    ]
    assert [essentials(other) for other in others] == [essentials(created)] * 3


def test_parse_and_count_tokens():
    class Answer(pydantic.BaseModel):
        words: str

    client = connect(script=lambda request: Reply("Hi."))
    assert client.messages.parse(**ASK, output_format=Answer).parsed_output == Answer(words="Hi.")
    assert client.messages.count_tokens(model=MODEL, messages=ASK["messages"]).input_tokens == 2
    assert len(ledger_of(client).exchanges) == 1


def test_the_environment_and_the_network_are_left_alone(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "made-up-secret")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Key: made-up-secret")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1/made-up-secret")
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("opened a socket"))
    client = connect()
    client.messages.create(**ASK)
    seen = [client.api_key, client.auth_token, client.base_url, ledger_of(client).exchanges]
    assert "made-up-secret" not in str(seen)


def test_settings_shape_the_reply():
    def reply(**options):
        return connect(script=everything).messages.create(**ASK | options)

    cut = reply(max_tokens=20)
    assert (cut.stop_reason, cut.usage.output_tokens) == ("max_tokens", 20)
    assert reply(max_tokens=140).content[-1].input == {}
    stopped = reply(stop_sequences=["Two"])
    assert (stopped.stop_reason, text_of(stopped)) == ("stop_sequence", "One. " * 60)
    assert reply(model=CHEAP_MODEL, thinking={"type": "disabled"}).content[0].type == "text"
    single = reply(tool_choice={"type": "auto", "disable_parallel_tool_use": True})
    assert sum(block.type == "tool_use" for block in single.content) == 1


@pytest.mark.parametrize("options", [{"max_tokens": 1}, {"stop_sequences": ["Stop"]}])
def test_a_reply_that_is_cut_after_white_space_can_be_sent_back(options):
    client = connect(script=lambda request: Reply("\n\n\nStop here."))
    assert client.messages.create(**ASK | options).content == []


def test_overload_is_retried_and_each_try_is_recorded():
    client = connect(script=lambda request: Failure())
    with pytest.raises(anthropic.OverloadedError):
        client.messages.create(**ASK)
    assert [each["error"]["status"] for each in ledger_of(client).exchanges] == [529] * 3


def test_a_runaway_loop_ends_even_if_it_swallows_errors():
    client = client_for(MockAPI(everything, max_requests=3))
    with pytest.raises(RunawayError, match="Stopped after 3 requests"):
        for _ in range(4):
            client.messages.create(**ASK)
    with pytest.raises(RunawayStopped):
        for _ in range(100):
            with contextlib.suppress(Exception):
                client.messages.create(**ASK)


def counters(client, *texts, **options):
    messages = [{"role": "user", "content": text} for text in texts]
    usage = client.messages.create(**ASK | {"messages": messages} | options).usage
    return usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens


def test_a_prefix_is_written_once_and_then_read():
    client, long = connect(), "x" * 2500
    assert counters(client, long) == (1000, 0, 0)
    assert counters(client, long, cache_control=CACHED) == (0, 1000, 0)
    assert counters(client, long, "y" * 250, cache_control=CACHED) == (0, 100, 1000)
    assert counters(client, long, cache_control=CACHED, system="New.") == (0, 1002, 0)
    assert counters(client, long, cache_control=CACHED, model="claude-opus-5-6") == (0, 1000, 0)
    assert counters(client, "x" * 250, cache_control=CACHED) == (100, 0, 0)


def test_new_thinking_after_a_cached_prefix_is_written_and_not_read():
    client = connect(script=lambda request: Reply("Hello", thinking="x" * 250))
    messages = [{"role": "user", "content": "x" * 2500}]
    for _ in range(2):
        reply = client.messages.create(**ASK | {"messages": messages}, cache_control=CACHED)
        messages += [reply.to_param(), {"role": "user", "content": "Again"}]
    assert (reply.usage.cache_read_input_tokens, reply.usage.cache_creation_input_tokens) == (
        1000,
        104,
    )


def test_what_follows_a_breakpoint_is_not_cached():
    client = connect()
    system = [{"type": "text", "text": "x" * 2500, "cache_control": CACHED | {"ttl": "1h"}}]
    assert counters(client, "first", system=system) == (2, 1000, 0)
    assert counters(client, "other", system=system) == (2, 0, 1000)
    assert (
        ledger_of(client).replies[0]["usage"]["cache_creation"]["ephemeral_1h_input_tokens"] == 1000
    )


def test_siblings_that_start_together_each_pay_the_write():
    together = threading.Barrier(2, timeout=60)
    client = connect(script=lambda request: Reply(f"{together.wait()}"))
    with ThreadPoolExecutor(2) as pool:
        usages = pool.map(lambda _: counters(client, "x" * 2500, cache_control=CACHED), range(2))
    assert list(usages) == [(0, 1000, 0)] * 2


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fresh", [1_000, 93_000, 93_001, 150_000])
def test_the_price_table_agrees_with_genai_prices(model, fresh):
    usage = {
        "input_tokens": fresh,
        "cache_creation_input_tokens": 3_000,
        "cache_read_input_tokens": 4_000,
        "output_tokens": 500,
    }
    theirs = genai_prices.calc_price(
        genai_prices.Usage(
            input_tokens=fresh + 7_000,
            cache_write_tokens=3_000,
            cache_read_tokens=4_000,
            output_tokens=500,
        ),
        model,
        provider_id="anthropic",
        genai_request_timestamp=datetime.fromisoformat(f"{PRICES_AS_OF}T12:00Z"),
    )
    assert dollars_for(model, usage) == pytest.approx(float(theirs.total_price))


def test_the_ledger_adds_up_across_copies_of_a_client():
    client = connect(script=lambda request: Reply("x" * 25))
    client.messages.create(**ASK)
    client.with_options(max_retries=0).messages.create(**ASK)
    assert repr(ledger_of(client)) == "2 requests: 4 tokens in, 20 out, $0.0002 (estimates)"
    client.messages.create(**ASK | {"model": "claude-opus-4-6"})
    assert ledger_of(client).dollars is None


@pytest.mark.parametrize("make", [connect, connect_async])
@pytest.mark.parametrize(
    "options",
    [
        {"api_key": "other"},
        {"webhook_key": "other"},
        {"middleware": []},
        {"set_default_headers": {}},
    ],
)
def test_a_copy_keeps_its_own_clients_ledger(make, options):
    client, other = make(), make()
    ledger, copy = ledger_of(client), client.with_options(**options).with_options(timeout=1)
    del client
    gc.collect(1)
    assert ledger_of(copy) is ledger is not ledger_of(other)


def test_a_client_made_elsewhere_has_no_ledger():
    client = anthropic.Anthropic(api_key="made-up", base_url="http://127.0.0.1")
    with pytest.raises(ValueError, match="made by connect"):
        ledger_of(client)


def test_text_and_tokens_are_read_from_objects_and_dicts_alike():
    reply = connect(script=everything).messages.create(**ASK)
    for form in (reply, reply.content, reply.to_param(), plain(reply), reply.model_dump()):
        assert text_of(form) == "One. " * 60 + "\nTwo."
        assert estimate_tokens(form) == reply.usage.output_tokens


def test_a_slow_script_can_lose_its_connection():
    client = connect(script=slow(lambda request: LOST_CONNECTION, 0))
    with pytest.raises(anthropic.APIConnectionError):
        client.messages.create(**ASK)
