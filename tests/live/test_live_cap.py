import asyncio
import math
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import anthropic
import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.loopback import HELLO, message

from cleanwindow import CHEAP_MODEL, MODEL, ledger_of
from cleanwindow.ledger import dollars_for, prompt_tokens
from cleanwindow.live import CapReached, LiveError, set_cap, spending
from cleanwindow.live.worst_case import WorstCase
from cleanwindow.mock.stream import event_stream

USAGE = {"input_tokens": 10, "output_tokens": 1000}
WORST = dollars_for(MODEL, WorstCase().usage(HELLO))
PICTURE = {"type": "image", "source": {"type": "url", "url": "http://picture.invalid"}}


def said(content):
    return {"messages": [{"role": "user", "content": content}]}


def test_the_cap_outlasts_a_client_and_can_be_raised(server):
    server.always(200, json=message({"input_tokens": 10, "output_tokens": 19_998}))
    costly = HELLO | {"max_tokens": 20_000}
    for _ in range(4):
        server.connect().messages.create(**costly)
    with pytest.raises(CapReached, match=r"\$0.8000 of the cap of \$1.0000.*set_cap\(dollars"):
        server.connect().messages.create(**costly)
    assert len(server.requests) == 4
    assert "$0.8000 of $2.00" in repr(set_cap(dollars=2))
    server.connect().messages.create(**costly)
    assert spending().dollars == pytest.approx(1)


def test_a_model_with_no_price_has_a_token_cap(server):
    server.always(200, json=message(USAGE))
    client = server.connect(model="local")
    set_cap(tokens=4_000)
    client.messages.create(**HELLO)
    with pytest.raises(CapReached, match=r"no known price.*set_cap\(tokens"):
        client.messages.create(**HELLO)


@pytest.mark.parametrize("limit", [math.nan, math.inf, -1])
def test_a_cap_is_a_finite_number(limit):
    with pytest.raises(ValueError, match="finite"):
        set_cap(dollars=5, tokens=limit)
    assert spending().dollar_cap == 1


def test_threads_cannot_pass_the_cap_together(server):
    server.hold()
    set_cap(dollars=3.5 * WORST)
    client = server.connect()
    with ThreadPoolExecutor(12) as pool:
        calls = [pool.submit(client.messages.create, **HELLO) for _ in range(12)]
        refused = [call.exception() for call in islice(as_completed(calls, 30), 9)]
        server.release.set()
    assert {type(error) for error in refused} == {CapReached}
    assert len(server.requests) == 3
    assert spending().dollars == pytest.approx(ledger_of(client).dollars)


def test_tasks_cannot_pass_the_cap_together_and_cancelled_ones_stay_charged(server):
    async def fan_out():
        async with server.connect_async() as client:
            calls = [asyncio.create_task(client.messages.create(**HELLO)) for _ in range(12)]
            async with asyncio.timeout(30):
                while sum(call.done() for call in calls) < 9 or len(server.requests) < 3:
                    await asyncio.sleep(0.01)
            for call in calls:
                call.cancel()
            return await asyncio.gather(*calls, return_exceptions=True)

    server.hold()
    set_cap(dollars=3.5 * WORST)
    assert sum(isinstance(each, CapReached) for each in asyncio.run(fan_out())) == 9
    assert spending().dollars == pytest.approx(3 * WORST)


def test_a_stream_arrives_as_it_is_sent_and_stays_charged_if_abandoned(server):
    def slowly():
        start, _, rest = event_stream(message(USAGE)).partition(b"\n\n")
        yield start + b"\n\n"
        server.release.wait(30)
        yield rest

    server.always(200, content=slowly())
    with server.connect().messages.create(**HELLO, stream=True) as stream:
        assert next(stream).type == "message_start"
    assert spending().dollars == pytest.approx(WORST, rel=0.01)


def test_a_stream_that_breaks_off_stays_charged(server):
    server.always(200, content=event_stream(message(USAGE)).partition(b"event: message_delta")[0])
    list(server.connect().messages.create(**HELLO, stream=True))
    assert spending().dollars == pytest.approx(WORST, rel=0.01)


@pytest.mark.parametrize(("status", "charged"), [(429, 0), (529, 0), (408, 3), (500, 3), (504, 3)])
def test_each_retry_that_may_have_been_billed_stays_charged(server, status, charged):
    server.always(status, json={})
    with pytest.raises(anthropic.APIStatusError):
        server.connect().messages.create(**HELLO)
    assert len(server.requests) == 3
    assert spending().dollars == pytest.approx(charged * WORST)


def test_a_timeout_stays_charged(server):
    server.hold()
    with pytest.raises(anthropic.APITimeoutError):
        server.connect().with_options(max_retries=0).messages.create(
            **HELLO, timeout=httpx2.Timeout(30, read=0.05)
        )
    assert spending().dollars == pytest.approx(WORST)


def test_the_cap_stops_retries_after_a_dropped_connection(server):
    server.answer = lambda request: None
    set_cap(dollars=2.5 * WORST)
    with pytest.raises(CapReached):
        server.connect().with_options(max_retries=9).messages.create(**HELLO)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "extra",
    [
        {"speed": "fast"},
        {"inference_geo": "us"},
        {"container": "container_1"},
        {"mcp_servers": [{"type": "url"}]},
        {"fallbacks": [{"model": "other"}]},
        {"context_management": {"edits": []}},
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        {"service_tier": "priority"},
        {"cache_control": {"type": "ephemeral", "ttl": "24h"}},
        said([{"type": "text", "text": "Hi", "cache_control": {"ttl": "24h"}}]),
        {"max_tokens": -1},
        {"max_tokens": None},
        said([PICTURE]),
        said([{"type": "tool_result", "tool_use_id": "1", "content": [PICTURE]}]),
        said([{"type": "document", "source": {"type": "file", "file_id": "1"}}]),
    ],
    ids=str,
)
def test_what_has_no_bound_on_its_price_is_not_sent(server, extra):
    with pytest.raises(LiveError, match="Not sent"):
        server.connect().messages.create(**HELLO, extra_body=extra)
    assert (server.requests, spending().dollars) == ([], 0)


def test_other_endpoints_are_closed_and_counting_is_free(server):
    client = server.connect()
    for call in (
        lambda: client.messages.batches.create(requests=[{"custom_id": "1", "params": HELLO}]),
        lambda: client.files.upload(file=b"text"),
        client.models.list,
    ):
        with pytest.raises(LiveError, match="only messages and count_tokens"):
            call()
    set_cap(dollars=0)
    assert client.messages.count_tokens(model=MODEL, **said("Hello")).input_tokens == 2
    assert len(server.requests) == 1


def test_the_tool_runner_sends_whole_histories(server):
    @anthropic.beta_tool
    def grep(pattern: str) -> str:
        """Search."""
        return "No matches."

    client = server.connect()
    client.beta.messages.tool_runner(**HELLO | said("Where is `x`?"), tools=[grep]).until_done()
    assert [len(body["messages"]) for body in server.bodies] == [1, 3]
    assert not any("thread" in body for body in server.bodies)
    assert spending().dollars == pytest.approx(server.mock.ledger.dollars)


@given(
    text=st.text(min_size=1),
    repeats=st.sampled_from([1, 20_000]),
    model=st.sampled_from([MODEL, CHEAP_MODEL]),
    ttl=st.sampled_from([None, "5m", "1h"]),
)
def test_the_worst_case_covers_a_token_for_every_byte(text, repeats, model, ttl):
    control = {"cache_control": {"type": "ephemeral", "ttl": ttl}} if ttl else {}
    body = HELLO | said([{"type": "text", "text": text * repeats} | control])
    tokens = len(text.encode()) * repeats + 1_000
    usage = {
        "cache_creation_input_tokens" if ttl else "input_tokens": tokens,
        "cache_creation": {f"ephemeral_{ttl}_input_tokens": tokens},
        "output_tokens": body["max_tokens"],
    }
    assert dollars_for(model, WorstCase().usage(body)) >= dollars_for(model, usage)


def test_a_counted_history_is_not_guessed_again_and_hidden_thinking_is_allowed_for():
    worst_case, first = WorstCase(), HELLO | said("word " * 40_000)
    thinking = [{"type": "thinking", "thinking": "", "signature": "short"}]
    usage = {"input_tokens": 40_000, "output_tokens": 9_000}
    worst_case.learn(first, {"content": thinking, "usage": usage})
    turns = [{"role": "assistant", "content": thinking}, {"role": "user", "content": "More."}]
    second = first | {"messages": first["messages"] + turns}
    assert 49_000 < prompt_tokens(worst_case.usage(second)) < 52_000
    assert prompt_tokens(worst_case.usage(second | {"system": "Changed."})) > 209_000
