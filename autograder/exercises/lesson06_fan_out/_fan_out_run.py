"""The scenario of fan-out: batches of dispatches, whose subagents finish in reverse order."""

import asyncio
import inspect
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock

from autograder.exercises.lesson06_fan_out._gate import Gate
from autograder.exercises.lesson06_fan_out._log_jobs import LogJob, log_tools, running
from autograder.exercises.lesson06_fan_out._waiting import TICK, Timer
from autograder.judging.attempts import Attempt, attempt
from autograder.judging.legacy import Namespace
from autograder.judging.threads import threads_besides
from cleanwindow.client import async_client_for, client_for
from cleanwindow.messages import Json, plain
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.testing import Markers
from cleanwindow.testing.threadless import run_async

_BETWEEN_RELEASES = 3 * TICK


class Run(Attempt):
    """One call of dispatch_all, with main_messages before and after it."""

    before: list[Json]
    after: list[Json]
    at_once: int


class Evidence(TypedDict):
    runs: dict[str, Run]
    gave_up_waiting: bool


@dataclass(frozen=True)
class Batch:
    jobs: list[LogJob]
    max_parallel: int
    max_chars: int
    earlier: Sequence[LogJob] = ()
    """Jobs that the main agent dispatched in an earlier turn."""

    @property
    def at_once(self) -> int:
        return min(self.max_parallel, len(self.jobs))

    def __str__(self) -> str:
        return (
            f"dispatch_all, with {len(self.jobs)} call{'s' * (len(self.jobs) > 1)}, "
            f"max_parallel={self.max_parallel} and max_chars={self.max_chars},"
        )


def ordinary_batch(seed: int) -> Batch:
    lengths = {"auth": 200, "cart": 900, "mail": 12_000, "shop": 90, "tax": 1001, "web": 300}
    return Batch([LogJob(seed, label, length=n) for label, n in lengths.items()], 4, 1000)


def _raising(seed: int) -> Batch:
    jobs = [
        LogJob(seed, "api"),
        LogJob(seed, "cdn", ending="overload"),
        LogJob(seed, "db", ending="crash"),
        LogJob(seed, "sso"),
    ]
    return Batch(jobs, 2, 400)


def _stopping(seed: int) -> Batch:
    """These subagents fail without an exception."""
    jobs = [
        LogJob(seed, "dns", pages=0, ending="refusal"),
        LogJob(seed, "feed", pages=0, ending="max_tokens"),
        LogJob(seed, "jobs", pages=0, ending="silence"),
        LogJob(seed, "keys", pages=0, ending="model_context_window_exceeded"),
        LogJob(seed, "queue", ending="tool_use"),
        LogJob(seed, "vault", pages=0, length=700),
    ]
    return Batch(jobs, 2, 400)


def batches_by_name(seed: int) -> dict[str, Batch]:
    short = partial(LogJob, seed, pages=0)
    return {
        "ordinary": ordinary_batch(seed),
        "raising": _raising(seed),
        "stopping": _stopping(seed),
        "one at a time": Batch([short("ads", length=2400), short("geo", length=2501)], 1, 2500),
        "second turn": Batch([short("pay", length=12_000)], 3, 20_000, earlier=[short("sms")]),
    }


def call_id(job: LogJob) -> str:
    return f"toolu_{job.log}"


def _dispatches(jobs: Sequence[LogJob], markers: Markers) -> Json:
    turn = [
        ThinkingBlock(**thinking_block(markers.plant("These logs do not depend on each other."))),
        TextBlock(type="text", text=markers.plant("I will have them all read.")),
        *(
            ToolUseBlock(
                type="tool_use", id=call_id(each), name="dispatch", input={"task": each.task}
            )
            for each in jobs
        ),
    ]
    return {"role": "assistant", "content": turn}


def _main_history(batch: Batch, markers: Markers) -> list[Json]:
    history: list[Json] = [{"role": "user", "content": markers.plant("What failed last night?")}]
    for job in batch.earlier:
        result = {"type": "tool_result", "tool_use_id": call_id(job), "content": markers.new()}
        history += [_dispatches([job], markers), {"role": "user", "content": [result]}]
    return [*history, _dispatches(batch.jobs, markers)]


class _ReverseOrder:
    """Holds each subagent's first request until no more are coming, then lets the last one go."""

    def __init__(self, batch: Batch, timer: Timer, is_async: bool) -> None:
        self.gate = Gate(self._on_tick)
        self._batch, self._timer, self._is_async = batch, timer, is_async
        self._caller, self._earlier = threading.current_thread(), set(threading.enumerate())
        self._gave_up = False
        self._logs = [job.log for job in batch.jobs]
        self._last_event = 0.0

    def pauses(self, job: LogJob) -> Iterator[float]:
        self._timer.saw_request()
        self._last_event = self._timer.now()
        yield from self.gate.hold(job.log)

    def _is_alone(self) -> bool:
        """Whether dispatch_all itself waits for this request, and has started nothing else."""
        if threading.current_thread() is not self._caller:
            return False
        if self._is_async:
            return len(asyncio.all_tasks()) == 1
        return not threads_besides(self._earlier)

    def _on_tick(self) -> None:
        gate, timer = self.gate, self._timer
        if gate.most_held < self._batch.at_once:
            if self._gave_up or self._is_alone():
                ready = timer.has_settled()
            else:
                ready = self._gave_up = timer.runs_out()
        elif not gate.released and len(gate.held) < len(self._logs):
            ready = timer.has_settled()  # Any subagent beyond the bound shows itself now.
        else:
            ready = timer.now() - self._last_event >= _BETWEEN_RELEASES
        if ready:
            timer.restart()
            self._last_event = timer.now()
            gate.release(max(gate.held, key=self._logs.index))


def _run(dispatch_all: Any, batch: Batch, seed: int, timer: Timer) -> Run:
    is_async = inspect.iscoroutinefunction(dispatch_all)
    order = _ReverseOrder(batch, timer, is_async)
    api = MockAPI(running(batch.jobs, order.pauses), max_requests=200, truncates=False)
    main_messages = _main_history(batch, Markers(f"{seed} main"))
    before = plain(main_messages)
    client = async_client_for(api) if is_async else client_for(api)
    tools = log_tools(batch.jobs)

    def call() -> Any:
        return dispatch_all(client, main_messages, tools, batch.max_parallel, batch.max_chars)

    timer.restart()
    try:
        outcome = attempt(partial(run_async, call) if is_async else call, api.ledger)
        # Copied before the gate opens, so that work which was not waited for stays undone.
        outcome["exchanges"] = plain(outcome["exchanges"])
        history = attempt(lambda: main_messages)  # It may now hold something that has no copy.
        outcome["error"] = outcome["error"] or history["error"]
        after = before if history["error"] else history["value"]
        return {**outcome, "before": before, "after": after, "at_once": order.gate.most_held}
    finally:
        order.gate.open()


def scenario(namespace: Namespace, seed: int) -> Evidence:
    dispatch_all, timer = namespace["dispatch_all"], Timer()
    runs = {
        name: _run(dispatch_all, batch, seed, timer)
        for name, batch in batches_by_name(seed).items()
    }
    return Evidence(runs=runs, gave_up_waiting=timer.gave_up)
