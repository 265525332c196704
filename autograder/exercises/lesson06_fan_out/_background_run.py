"""The scenario of background-tasks: six subagents, each met in the middle of a request."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypedDict

from autograder.exercises.lesson06_fan_out._gate import Gate
from autograder.exercises.lesson06_fan_out._log_jobs import LogJob, log_tools, running
from autograder.exercises.lesson06_fan_out._waiting import TICK, Timer
from autograder.judging.attempts import attempt
from autograder.judging.legacy import Namespace
from cleanwindow.client import async_client_for, client_for
from cleanwindow.ledger import Exchange
from cleanwindow.messages import plain
from cleanwindow.mock.api import MockAPI
from cleanwindow.testing import Markers
from cleanwindow.testing.threadless import run_async, run_without_a_loop

HELD_AT_REQUEST = {"plain": 2, "steered": 1, "finishing": 2, "cancelled": 3, "failing": 2}
_STARTED_LATER = ("crashing",)
STEERS = {"steered": ["first", "second"], "finishing": ["late"]}
_RESUMED = ("plain", "cancelled")
_STOPPED = ("done", "cancelled", "failed")


class Child(TypedDict):
    """One subagent at one moment: what the learner's object said of it, and what the mock saw."""

    status: Any
    report: Any
    exchanges: list[Exchange]


class Evidence(TypedDict):
    errors: dict[str, str]
    """The first of each method."""
    waited: list[str]
    """The methods that did not return while a request was held."""
    snapshots: dict[str, dict[str, Child]]
    """By moment, and then by role. There are none if the first subagents could not be started."""
    gave_up_waiting: bool


def jobs_by_role(seed: int) -> dict[str, LogJob]:
    """The subagents, by what happens to them while a request of theirs is held."""
    job = partial(LogJob, seed, length=75)  # A diagnosis can quote all of such a report.
    return {
        "plain": job("auth", pages=2),
        "steered": job("cart", pages=3),
        "finishing": job("mail", pages=1),
        "cancelled": job("shop", pages=5),
        "failing": job("web", ending="overload"),
        "crashing": job("db", ending="crash"),
    }


def message_for(seed: int, which: str) -> str:
    return f"Look out for {Markers(f'{seed} message {which}').new()} as well."


def steers_for(seed: int, role: str) -> list[str]:
    return [message_for(seed, which) for which in STEERS[role]]


class _Driver:
    """Calls the learner's object, while a gate keeps each subagent in the middle of a request.

    For an answer with threads, nothing here suspends, so no event loop is needed.
    """

    def __init__(self, seed: int, is_async: bool) -> None:
        self._seed, self._is_async = seed, is_async
        self._jobs, self._timer, self._gate = jobs_by_role(seed), Timer(), Gate(self._on_tick)
        script = running(list(self._jobs.values()), self._pauses)
        self._api = MockAPI(script, max_requests=100, truncates=False)
        self._ids: dict[str, Any] = {}
        self._under_way: tuple[str, float] | None = None
        self._evidence = Evidence(errors={}, waited=[], snapshots={}, gave_up_waiting=False)

    async def run(self, background_tasks: Any) -> Evidence:
        client = async_client_for(self._api) if self._is_async else client_for(self._api)
        tools = log_tools(list(self._jobs.values()))
        try:
            self._tasks = await self._try(
                "BackgroundTasks", lambda: background_tasks(client, tools)
            )
            await self._start(HELD_AT_REQUEST)
            if not (self._evidence["errors"] or self._evidence["waited"]):
                await self._steer_cancel_and_resume()
        finally:
            self._gate.open()
        self._evidence["gave_up_waiting"] = self._timer.gave_up
        return self._evidence

    async def _steer_cancel_and_resume(self) -> None:
        await self._wait_for_held(HELD_AT_REQUEST)
        await self._snapshot("held")
        for role in STEERS:
            for message in steers_for(self._seed, role):
                await self._call("steer", self._ids[role], message)
        await self._call("cancel", self._ids["cancelled"])
        await self._finish(HELD_AT_REQUEST, "ended")

        self._gate = Gate(self._on_tick)
        await self._start(_STARTED_LATER)
        await self._wait_for_held(_STARTED_LATER)
        await self._finish(_STARTED_LATER, "later")

        self._gate = Gate(self._on_tick)
        for role in _RESUMED:
            await self._call("resume", self._ids[role], message_for(self._seed, role))
        if "resume" not in self._evidence["errors"]:
            await self._wait_for_held(_RESUMED)
        await self._snapshot("resumed")
        await self._finish(_RESUMED, "ended again")

    def _pauses(self, job: LogJob) -> Iterable[float]:
        self._timer.saw_request()
        role = next(role for role, each in self._jobs.items() if each == job)
        is_held = len(self._exchanges(role)) >= HELD_AT_REQUEST.get(role, 1)
        return self._gate.hold(job.log) if is_held else ()

    def _on_tick(self) -> None:
        if (call := self._under_way) and self._timer.runs_out(since=call[1]):
            self._evidence["waited"].append(call[0])
            self._timer.restart()
            self._gate.open()

    def _exchanges(self, role: str) -> list[Exchange]:
        return self._jobs[role].share_of(self._api.ledger.exchanges)

    async def _try(self, name: str, function: Callable[[], Any]) -> Any:
        values = []
        error = attempt(lambda: values.append(function()))["error"]
        if self._is_async and values and inspect.iscoroutine(values[0]):
            await asyncio.wait([task := asyncio.create_task(values.pop())])
            error = attempt(lambda: values.append(task.result()))["error"]
        if error:
            self._evidence["errors"].setdefault(name, f"{name} raised {error}")
        return values[0] if values else None

    async def _call(self, method: str, *arguments: Any) -> Any:
        if not callable(function := getattr(self._tasks, method, None)):
            self._evidence["errors"].setdefault(method, f"BackgroundTasks has no method {method}.")
            return None
        self._under_way = method, self._timer.now()
        value = await self._try(method, partial(function, *arguments))
        self._under_way = None
        return value

    async def _start(self, roles: Iterable[str]) -> None:
        for role in roles:
            self._ids[role] = await self._call("start", self._jobs[role].task)

    async def _statuses(self) -> dict[str, Any]:
        listed = await self._call("statuses")
        pairs = list(listed.items()) if isinstance(listed, dict) else []
        return {
            role: status for key, status in pairs for role, id in self._ids.items() if key == id
        }

    async def _snapshot(self, moment: str) -> None:
        statuses = await self._statuses()
        self._evidence["snapshots"][moment] = {
            role: Child(
                status=plain(statuses.get(role)),
                report=plain(await self._call("report", id)),
                exchanges=[each.copy() for each in self._exchanges(role)],
            )
            for role, id in self._ids.items()
        }

    async def _tick(self) -> None:
        if self._is_async:
            await asyncio.sleep(TICK)
        else:
            time.sleep(TICK)

    def _has_come(self, job: LogJob) -> bool:
        """Whether the job's request is at the gate, or was rejected on the way there."""
        rejected = list(filter(rejection_of, self._api.ledger.exchanges))
        return job.log in self._gate.held or bool(job.share_of(rejected))

    async def _wait_for_held(self, roles: Iterable[str]) -> None:
        jobs = [self._jobs[role] for role in roles]
        while not (self._gate.is_open or all(map(self._has_come, jobs)) or self._timer.runs_out()):
            await self._tick()

    async def _have_stopped(self, roles: Iterable[str]) -> bool:
        if not all(each["reply"] or each["error"] for each in self._api.ledger.exchanges):
            return False
        statuses = await self._statuses()
        return all(statuses[role] in _STOPPED for role in roles if role in statuses)

    async def _finish(self, roles: Iterable[str], moment: str) -> None:
        self._timer.restart()
        self._gate.open()
        while not (await self._have_stopped(roles) or self._timer.runs_out()):
            await self._tick()
        self._timer.restart()
        while not self._timer.has_settled():  # A subagent may go on, whatever its status says.
            await self._tick()
        await self._snapshot(moment)
        self._timer.restart()


def rejection_of(exchange: Exchange) -> str | None:
    """The API's message, if the request broke one of its rules."""
    error = exchange["error"]
    return error["message"] if error and error["rule"] else None


def scenario(namespace: Namespace, seed: int) -> Evidence:
    background_tasks = namespace["BackgroundTasks"]
    is_async = inspect.iscoroutinefunction(getattr(background_tasks, "start", None))
    run = partial(_Driver(seed, is_async).run, background_tasks)
    return run_async(run) if is_async else run_without_a_loop(run)
