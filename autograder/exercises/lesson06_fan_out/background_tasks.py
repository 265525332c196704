"""Tests that subagents run in the background, and can be steered, cancelled and resumed."""

import asyncio
import inspect
import re
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypedDict

from autograder.exercises.lesson06_fan_out._gate import Gate
from autograder.exercises.lesson06_fan_out._log_jobs import LogJob, log_tools, report_in, running
from autograder.exercises.lesson06_fan_out._waiting import TICK, Timer
from autograder.judging.attempts import attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.threadless import run_async, run_without_a_loop
from cleanwindow.client import async_client_for, client_for
from cleanwindow.ledger import Exchange
from cleanwindow.messages import plain, strings_in
from cleanwindow.mock.api import MockAPI
from cleanwindow.request import Request
from cleanwindow.testing import Markers, leaked, markers_in

_HELD_AT_REQUEST = {"plain": 2, "steered": 2, "finishing": 2, "cancelled": 3, "failing": 2}
_STARTED_LATER = ("nearly done", "crashing")
_STEERS = {"steered": ["first", "first", "second"], "finishing": ["late"], "cancelled": ["unsent"]}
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


def _jobs(seed: int) -> dict[str, LogJob]:
    """The subagents, by what happens to them while a request of theirs is held."""
    job = partial(LogJob, seed, length=75)  # A diagnosis can quote all of such a report.
    return {
        "plain": job("auth", pages=2),
        "steered": job("cart", pages=3),
        "finishing": job("mail", pages=1),
        "cancelled": job("shop", pages=5),
        "failing": job("web", ending="overload"),
        "nearly done": job("tax", pages=0),
        "crashing": job("db", ending="crash"),
    }


def _message(seed: int, which: str) -> str:
    return f"Look out for {Markers(f'{seed} message {which}').new()} as well."


def _steers(seed: int, role: str) -> list[str]:
    return [_message(seed, which) for which in _STEERS[role]]


class _Driver:
    """Calls the learner's object, while a gate keeps each subagent in the middle of a request.

    For an answer with threads, nothing here suspends, so no event loop is needed.
    """

    def __init__(self, seed: int, is_async: bool) -> None:
        self._seed, self._is_async = seed, is_async
        self._jobs, self._timer, self._gate = _jobs(seed), Timer(), Gate(self._on_tick)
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
            await self._start(_HELD_AT_REQUEST)
            if not (self._evidence["errors"] or self._evidence["waited"]):
                await self._steer_cancel_and_resume()
        finally:
            self._gate.open()
        self._evidence["gave_up_waiting"] = self._timer.gave_up
        return self._evidence

    async def _steer_cancel_and_resume(self) -> None:
        await self._wait_for_held(_HELD_AT_REQUEST)
        await self._snapshot("held")
        for role in _STEERS:
            for message in _steers(self._seed, role):
                await self._call("steer", self._ids[role], message)
        await self._call("cancel", self._ids["cancelled"])
        await self._finish(_HELD_AT_REQUEST, "ended")

        self._gate = Gate(self._on_tick)
        await self._start(_STARTED_LATER)
        await self._wait_for_held(_STARTED_LATER)
        await self._call("cancel", self._ids["nearly done"])
        await self._finish(_STARTED_LATER, "later")

        self._gate = Gate(self._on_tick)
        for role in _RESUMED:
            await self._call("resume", self._ids[role], _message(self._seed, role))
        if "resume" not in self._evidence["errors"]:
            await self._wait_for_held(_RESUMED)
        await self._snapshot("resumed")
        await self._finish(_RESUMED, "ended again")

    def _pauses(self, job: LogJob) -> Iterable[float]:
        self._timer.saw_request()
        role = next(role for role, each in self._jobs.items() if each == job)
        is_held = len(self._exchanges(role)) >= _HELD_AT_REQUEST.get(role, 1)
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
        rejected = list(filter(_rejection, self._api.ledger.exchanges))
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


def _rejection(exchange: Exchange) -> str | None:
    """The API's message, if the request broke one of its rules."""
    error = exchange["error"]
    return error["message"] if error and error["rule"] else None


def scenario(namespace: Namespace, seed: int) -> Evidence:
    background_tasks = namespace["BackgroundTasks"]
    is_async = inspect.iscoroutinefunction(getattr(background_tasks, "start", None))
    run = partial(_Driver(seed, is_async).run, background_tasks)
    return run_async(run) if is_async else run_without_a_loop(run)


exercise = Exercise(
    id="background-tasks",
    title="Steer, cancel and resume",
    names=("BackgroundTasks",),
    scenario=scenario,
    hints=(
        "Nothing can reach into a request that is under way. At which point in its loop can a "
        "subagent notice a message or a cancellation, and what must outlive the loop for resume?",
        "Keep a record for each id: messages, an inbox, a stop flag, a status and a report. The "
        "methods only change the record, and the loop reads it before every request. Answer a "
        "reply's calls before you look at the flag, and the history is always fit to resume.",
        "The loop, in a thread: if the flag is set, stop as cancelled; move the inbox into "
        "messages; if the last message is the assistant's, stop as done; otherwise take one turn "
        "with run_loop(..., max_turns=1). An exception means failed.\n"
        "resume clears the flag, puts the text in the inbox and starts that loop again. start "
        "does the same with a new record.",
    ),
)


def _fault(evidence: Evidence, *methods: str) -> str | None:
    if method := next((each for each in evidence["waited"] if each in methods), None):
        return (
            f"{method} did not return while the model kept a request waiting.\nExpected it to "
            "return at once. Does it run or join a subagent, or need a lock that one is holding?"
        )
    return next((evidence["errors"][each] for each in methods if each in evidence["errors"]), None)


def _state_problem(child: Child, status: str, when: str) -> str | None:
    report = report_in(child["exchanges"]) if status == "done" else None
    if child["status"] != status:
        rejection = _rejection(child["exchanges"][-1]) if child["exchanges"] else None
        why = f" The API had said: {rejection}" if rejection else ""
        return f"{when}, statuses() gave {shown(child['status'])}. Expected {status!r}.{why}"
    if status == "done" and not report:
        return f"{when}, the subagent was marked done before it had given a final reply."
    if child["report"] != report:
        return f"{when}, report() gave {shown(child['report'])}. Expected {shown(report)}."
    return None


def _sent(exchange: Exchange) -> str:
    return "\n".join(strings_in(exchange["request"]))


@exercise.check("Subagents run in the background, and report", 3)
def in_the_background(seed: int, evidence: Evidence) -> str | None:
    if fault := _fault(evidence, "BackgroundTasks", "start", "statuses", "report"):
        return fault
    for role, child in evidence["snapshots"]["held"].items():
        if len(child["exchanges"]) != _HELD_AT_REQUEST[role]:
            return (
                f"After five calls of start, the subagent for {_jobs(seed)[role].log} had made "
                f"{len(child['exchanges'])} requests, with the status {shown(child['status'])}.\n"
                "Expected all five to be in mid-run, each with its own task and the tools."
            )
        if problem := _state_problem(child, "running", "With a request under way"):
            return problem
    child = evidence["snapshots"]["ended"]["plain"]
    if stray := leaked([_steers(seed, role) for role in _STEERS], child["exchanges"]):
        return f"A subagent was sent a message meant for another, with “{stray[0]}” in it."
    return _state_problem(child, "done", "After the final reply") or _state_problem(
        evidence["snapshots"]["later"]["plain"],
        "done",
        "For a finished subagent, after two more had started",
    )


@exercise.check("A subagent that raises is marked failed", 1, [in_the_background])
def failure_is_seen(seed: int, evidence: Evidence) -> str | None:
    crashed = evidence["snapshots"]["later"]["crashing"]
    # A loop may pass the tool's exception to the model, which then reports.
    status = "done" if report_in(crashed["exchanges"]) else "failed"
    return _state_problem(
        evidence["snapshots"]["ended"]["failing"], "failed", "After an overload error"
    ) or _state_problem(crashed, status, "After a tool raised OSError")


@exercise.check("A message reaches the next request", 2, [in_the_background])
def steers(seed: int, evidence: Evidence) -> str | None:
    if fault := _fault(evidence, "steer"):
        return fault
    for role, when in ("steered", "in mid-run"), ("finishing", "during the final request"):
        child = evidence["snapshots"]["ended"][role]
        messages = _steers(seed, role)
        later = [_sent(exchange) for exchange in child["exchanges"][_HELD_AT_REQUEST[role] :]]
        if not later:
            return (
                f"steer was called {when}, and no further request was made.\n"
                "A subagent with a message waiting is not done: look before you let it stop."
            )
        for sent in later:
            heard = re.findall("|".join(map(re.escape, messages)), sent)
            if heard != messages:
                letters = dict(zip(dict.fromkeys(messages), "AB", strict=False))
                return (
                    f"steer was called {when} with the text(s) "
                    f"{', '.join(letters[each] for each in messages)}. A later request holds "
                    f"{', '.join(letters[each] for each in heard) or 'none'}.\nExpected one for "
                    "each call of steer, in order, from the very next request on. Look at how the "
                    "inbox is filled and emptied."
                )
        if problem := _state_problem(child, "done", f"After a steer {when}"):
            return problem
    return None


@exercise.check("A cancelled subagent stops spending", 2, [in_the_background])
def cancels(seed: int, evidence: Evidence) -> str | None:
    if fault := _fault(evidence, "cancel"):
        return fault
    child = evidence["snapshots"]["ended"]["cancelled"]
    if more := len(child["exchanges"]) - _HELD_AT_REQUEST["cancelled"]:
        return (
            f"After cancel had returned, the subagent made {more} more request(s). Expected none."
            "\nA thread cannot be stopped from outside: its loop must look before each request."
        )
    return _state_problem(child, "cancelled", "After cancel") or _state_problem(
        evidence["snapshots"]["later"]["nearly done"],
        "cancelled",
        "After cancel during the final request",
    )


def _resume_problem(seed: int, evidence: Evidence, role: str, was: str) -> str | None:
    before, child = (
        evidence["snapshots"]["ended"][role]["exchanges"],
        evidence["snapshots"]["ended again"][role],
    )
    if fault := _fault(evidence, "resume"):
        return fault
    later = child["exchanges"][len(before) :]
    if not later or _message(seed, role) not in _sent(later[0]):
        return f"resume, on a subagent that was {was}, made no request with its task and the text."
    # Thinking may be left out, and so may a reply that arrived after cancel.
    answered = [Request(each["request"]) for each in before if each["reply"]]
    said = [answered[-1].results, report_in(before)]
    if forgotten := [each for each in markers_in(said) if each not in _sent(later[0])]:
        return (
            f"resume, on a subagent that was {was}, sent a history without its earlier results or "
            f"report: “{forgotten[0]}” is gone.\nKeep its messages, and add to them."
        )
    when = f"After resume on a subagent that was {was}"
    return _state_problem(child, "done", when) or _state_problem(
        evidence["snapshots"]["resumed"][role], "running", f"{when}, with a request under way"
    )


@exercise.check("A finished subagent resumes with its history", 1, [in_the_background])
def resumes(seed: int, evidence: Evidence) -> str | None:
    return _resume_problem(seed, evidence, "plain", "done")


@exercise.check("So does a cancelled one", 1, [steers, cancels, resumes])
def resumes_after_cancel(seed: int, evidence: Evidence) -> str | None:
    if problem := _resume_problem(seed, evidence, "cancelled", "cancelled"):
        return problem
    first = evidence["snapshots"]["ended again"]["cancelled"]["exchanges"][
        _HELD_AT_REQUEST["cancelled"]
    ]
    sent, steer = _sent(first), _message(seed, "unsent")
    if (count := sent.count(steer)) != 1:
        return (
            f"After steer, cancel and resume, the next request holds steer's text {count} times."
            "\nExpected it once. What do cancel and resume do with a text that is waiting?"
        )
    if sent.index(steer) > sent.index(_message(seed, "cancelled")):
        return (
            "After steer, cancel and resume, the next request holds steer's text after resume's."
            "\nExpected them in the order of the calls: resume's text goes last."
        )
    return None
