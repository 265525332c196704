"""Reading what a real server sent, which may say less than the Claude API does."""

import httpx2
from anthropic import Anthropic

from cleanwindow.messages import Json, plain
from cleanwindow.messages.request import Request
from cleanwindow.messages.tokens import estimate_tokens
from cleanwindow.models import MODEL

# A count this many times below the estimate has left out what the server took from its cache.
_IMPLAUSIBLE = 8


def message_in(events: bytes) -> Json:
    """The message that a stream's events add up to. They are played to a client of the SDK's."""
    player = httpx2.MockTransport(lambda _: httpx2.Response(200, content=events))
    client = Anthropic(
        http_client=httpx2.Client(transport=player, trust_env=False),
        api_key="placeholder",
        base_url="http://replay.invalid",
        open_telemetry=False,
    )
    with client, client.messages.stream(model=MODEL, max_tokens=1, messages=[]) as stream:
        reply: Json = plain(stream.get_final_message())
    return reply


def missing_counts(body: Json, reply: Json) -> Json:
    """Estimates for what the reply's usage should have said and did not."""
    usage = reply.get("usage") or {}
    estimates = {
        "input_tokens": Request(body).tokens,
        "output_tokens": estimate_tokens(reply["content"]),
    }
    missing = {name: count for name, count in estimates.items() if usage.get(name) is None}
    cached = ("cache_read_input_tokens", "cache_creation_input_tokens")
    if "input_tokens" not in missing and all(usage.get(name) is None for name in cached):
        prompt, counted = estimates["input_tokens"], usage["input_tokens"]
        if counted * _IMPLAUSIBLE < prompt:
            missing["cache_read_input_tokens"] = prompt - counted
    return missing
