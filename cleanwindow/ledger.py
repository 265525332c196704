"""The record of every request and reply, with its tokens and dollars."""

import threading
from collections.abc import Iterable
from typing import TypedDict

from cleanwindow.messages import Json
from cleanwindow.messages.wording import counted
from cleanwindow.models import model_named


class ApiError(TypedDict):
    status: int
    rule: str | None
    message: str


class Exchange(TypedDict):
    """One request as it was sent, headers excluded, and its reply or its error. Plain JSON."""

    request: Json
    reply: Json | None
    error: ApiError | None


def prompt_tokens(usage: Json) -> int:
    counters = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return sum(usage.get(counter) or 0 for counter in counters)


def dollars_for(model: str, usage: Json) -> float | None:
    """The price of one reply, or None for a model with no known price."""
    prices = model_named(model).prices_at(prompt_tokens(usage))
    if prices is None:
        return None
    written = usage.get("cache_creation_input_tokens") or 0
    written_1h = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    return (
        (usage.get("input_tokens") or 0) * prices.input
        + (written - written_1h) * prices.cache_write
        + written_1h * prices.cache_write_1h
        + (usage.get("cache_read_input_tokens") or 0) * prices.cache_read
        + (usage.get("output_tokens") or 0) * prices.output
    ) / 1e6


class Ledger:
    """Exchanges in the order that their requests arrived."""

    def __init__(self, exchanges: Iterable[Exchange] = (), *, estimated: bool = True) -> None:
        self.exchanges = list(exchanges)
        self.estimated = estimated
        self._lock = threading.Lock()

    def open(self, request: Json) -> tuple[int, Exchange]:
        """Record a request; the caller fills in the reply or the error. Gives its index too."""
        exchange = Exchange(request=request, reply=None, error=None)
        with self._lock:
            self.exchanges.append(exchange)
            return len(self.exchanges) - 1, exchange

    @property
    def replies(self) -> list[Json]:
        return [reply for exchange in self.exchanges if (reply := exchange["reply"])]

    @property
    def input_tokens(self) -> int:
        """Input tokens over all requests, cached or not."""
        return sum(prompt_tokens(reply["usage"]) for reply in self.replies)

    @property
    def cache_read_tokens(self) -> int:
        return sum(reply["usage"].get("cache_read_input_tokens") or 0 for reply in self.replies)

    @property
    def output_tokens(self) -> int:
        return sum(reply["usage"].get("output_tokens") or 0 for reply in self.replies)

    @property
    def peak_tokens(self) -> int:
        """The input tokens of the largest request."""
        return max((prompt_tokens(reply["usage"]) for reply in self.replies), default=0)

    @property
    def dollars(self) -> float | None:
        """The whole bill, or None if any model in it has no known price."""
        costs = [
            dollars_for(exchange["request"]["model"], exchange["reply"]["usage"])
            for exchange in self.exchanges
            if exchange["reply"]
        ]
        return None if None in costs else sum(filter(None, costs))

    def __repr__(self) -> str:
        requests = counted(len(self.exchanges), "request")
        cached = f" ({self.cache_read_tokens:,} from cache)" if self.cache_read_tokens else ""
        cost = "no known price" if self.dollars is None else f"${self.dollars:.4f}"
        return (
            f"{requests}: {self.input_tokens:,} tokens in{cached}, {self.output_tokens:,} out, "
            f"{cost}{' (estimates)' if self.estimated else ''}"
        )
