"""Tests that subagents run side by side within a bound, and that none harms the parent."""

import asyncio
import inspect
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock

from autograder.exercises.lesson06_fan_out._gate import Gate
from autograder.exercises.lesson06_fan_out._log_jobs import LogJob, log_tools, report_in, running
from autograder.exercises.lesson06_fan_out._waiting import TICK, Timer
from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.judging.threads import threads_besides
from autograder.scenarios.appended import one_message_problem
from cleanwindow import estimate_tokens
from cleanwindow.client import async_client_for, client_for
from cleanwindow.messages import Json, is_failure, of_type, plain, text_of
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.testing import Markers, leaked
from cleanwindow.testing.threadless import run_async
from cleanwindow.windows import Block, Panel, Window

_BETWEEN_RELEASES = 3 * TICK
_START_OF_A_REPORT = 50
_FAILURES = {
    "overload": "got an overload error on every try",
    "crash": "had a tool raise OSError",
    "silence": "ended its turn with no text",
    "tool_use": "ran out of turns",
}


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


def _ordinary(seed: int) -> Batch:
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


def _batches(seed: int) -> dict[str, Batch]:
    short = partial(LogJob, seed, pages=0)
    return {
        "ordinary": _ordinary(seed),
        "raising": _raising(seed),
        "stopping": _stopping(seed),
        "one at a time": Batch([short("ads", length=2400), short("geo", length=2501)], 1, 2500),
        "second turn": Batch([short("pay", length=12_000)], 3, 20_000, earlier=[short("sms")]),
    }


def _call_id(job: LogJob) -> str:
    return f"toolu_{job.log}"


def _dispatches(jobs: Sequence[LogJob], markers: Markers) -> Json:
    turn = [
        ThinkingBlock(**thinking_block(markers.plant("These logs do not depend on each other."))),
        TextBlock(type="text", text=markers.plant("I will have them all read.")),
        *(
            ToolUseBlock(
                type="tool_use", id=_call_id(each), name="dispatch", input={"task": each.task}
            )
            for each in jobs
        ),
    ]
    return {"role": "assistant", "content": turn}


def _main_history(batch: Batch, markers: Markers) -> list[Json]:
    history: list[Json] = [{"role": "user", "content": markers.plant("What failed last night?")}]
    for job in batch.earlier:
        result = {"type": "tool_result", "tool_use_id": _call_id(job), "content": markers.new()}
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
        after = plain(main_messages)
        return {**outcome, "before": before, "after": after, "at_once": order.gate.most_held}
    finally:
        order.gate.open()


def scenario(namespace: Namespace, seed: int) -> Evidence:
    dispatch_all, timer = namespace["dispatch_all"], Timer()
    runs = {name: _run(dispatch_all, batch, seed, timer) for name, batch in _batches(seed).items()}
    return Evidence(runs=runs, gave_up_waiting=timer.gave_up)


@dataclass(frozen=True)
class Delivery:
    """A tool_result, with the call that it answers and the report that it holds, if any."""

    result: Json
    job: LogJob
    author: LogJob | None
    report: str

    @property
    def text(self) -> str:
        return text_of(self.result)


def _added(run: Run) -> list[Json]:
    return run["after"][len(run["before"]) :]


def _deliveries(batch: Batch, run: Run) -> list[Delivery]:
    """From every message that was appended, so that a slip in packing them hides nothing else."""
    jobs = {_call_id(job): job for job in batch.jobs}
    reports = [(job, report_in(job.share_of(run["exchanges"])) or "") for job in batch.jobs]
    messages = [each for each in _added(run) if not one_message_problem([each])]
    deliveries = []
    for result in (each for message in messages for each in of_type("tool_result", message)):
        if job := jobs.get(result["tool_use_id"]):
            held = (each for each in reports if leaked(each[1], result))
            deliveries.append(Delivery(result, job, *next(held, (None, ""))))
    return deliveries


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    batch, run = _ordinary(seed), evidence["runs"]["ordinary"]
    deliveries = _deliveries(batch, run)
    if all(len(each.text) <= batch.max_chars for each in deliveries):
        return []  # A result that is too long is the only fault that this can show.
    yours = [Block("tool call", estimate_tokens(run["before"]), "the history so far")]
    most = list(yours)
    for each in deliveries:
        fits, log = len(each.text) <= batch.max_chars, each.job.log
        yours += [Block("summary" if fits else "tool result", estimate_tokens(each.result), log)]
        most += [Block("summary", estimate_tokens(each.report[: batch.max_chars]), log)]
    windows = [Window("yours", yours), Window("expected", most)]
    return [Panel(f"The main window after {len(batch.jobs)} reports", windows)]


exercise = Exercise(
    id="fan-out",
    title="Fan out, and survive it",
    names=("dispatch_all",),
    scenario=scenario,
    picture=picture,
    hints=(
        "Suppose that one function turned one call into its tool_result, and never raised an "
        "exception. What would be left for `dispatch_all` to do?",
        "`asyncio.gather` runs coroutines at the same time, and returns their results in order. "
        "One `asyncio.Semaphore(max_parallel)`, shared by all of them, sets the limit. A subagent "
        "can also fail with no exception, so look at its reply's `stop_reason` and text.",
        "In `answer`: run the subagent inside `async with slots` and `try`/`except Exception`. "
        "Choose the text, which is the report or the reason for the failure. If that is too long, "
        "cut it, and leave room for your note. Set `is_error` for a failure.\n"
        "Then: `results = await asyncio.gather(*map(answer, calls))`.",
    ),
)


def _runs(seed: int, evidence: Evidence, *names: str) -> list[tuple[Batch, Run]]:
    batches = _batches(seed)
    return [(batches[name], evidence["runs"][name]) for name in names or batches]


def _unanswered(batch: Batch, run: Run) -> str | None:
    if run["error"]:
        return f"{batch} raised {run['error']}"
    for message in _added(run):
        if problem := one_message_problem([message]):
            return f"{batch} {problem}."
    answered = [each.job for each in _deliveries(batch, run)]
    for job in batch.jobs:
        if job not in answered:
            return (
                f"{batch} appended no tool_result for the call about {job.log}.\n"
                "Expected one for every call, with the call's id as its tool_use_id."
            )
    return None


def _unfinished(batch: Batch, run: Run) -> str | None:
    for job in batch.jobs:
        own = job.share_of(run["exchanges"])
        if job.ending == "end_turn" and (not report_in(own) or len(own) <= job.pages):
            given = [each.text for each in _deliveries(batch, run) if each.job == job]
            result = f"\nIts result for that call is {shown(given[0])}." if given else ""
            return f"{batch} ran no subagent to its end on the task about {job.log}.{result}"
    return None


def _message_problem(batch: Batch, run: Run) -> str | None:
    added, deliveries = _added(run), _deliveries(batch, run)
    if stray := leaked(run["before"], run["exchanges"], allowed=[e.task for e in batch.jobs]):
        return (
            f"sent a subagent text from main_messages, such as “{stray[0]}”.\nSend only its task."
        )
    if run["after"][: len(run["before"])] != run["before"]:
        return "changed earlier messages. Expected it only to append."
    if len(added) != 1:
        return f"appended {len(added)} messages.\nExpected one message that holds all the results."
    if added[0]["role"] != "user":
        return f"appended a message with the role {added[0]['role']!r}. Expected 'user'."
    if len(deliveries) != len(batch.jobs):
        return f"appended {len(deliveries)} results. Expected one for each call."
    for each in deliveries:
        if each.author and each.author != each.job:
            return (
                f"answered the call about {each.job.log} with the report on {each.author.log}.\n"
                "Subagents do not always finish in the order in which they start."
            )
    return None


def _text_problem(delivery: Delivery, max_chars: int) -> str | None:
    report, text = delivery.report.strip(), delivery.text
    got = f"got a report of {len(delivery.report):,} characters, and"
    if len(text) > max_chars and not report:
        return (
            f"returned {len(text):,} characters for the subagent that failed on {delivery.job.log}."
            "\nAn exception's message can be long. Cut an error too, after you add your own words."
        )
    if len(text) > max_chars:
        advice = "" if report in text else " The limit includes your note."
        return f"{got} passed on {len(text):,}.\nExpected {max_chars:,} at most.{advice}"
    if report in text:
        return None
    if len(delivery.report) <= max_chars:
        return f"{got} passed on only a part: {shown(text)}.\nIt fits, so expected all of it."
    if report[:_START_OF_A_REPORT] not in text:
        return f"{got} passed on {shown(text)}.\nExpected the start of the report."
    return f"{got} cut it silently. Add a note that says so." if text.strip() in report else None


@exercise.check("A subagent does each task")
def does_the_tasks(seed: int, evidence: Evidence) -> str | None:
    batch, run = _ordinary(seed), evidence["runs"]["ordinary"]
    return f"{batch} raised {run['error']}" if run["error"] else _unfinished(batch, run)


@exercise.check("The reports come back as results", requires=[does_the_tasks])
def appends_results(seed: int, evidence: Evidence) -> str | None:
    batch, run = _ordinary(seed), evidence["runs"]["ordinary"]
    if problem := _unanswered(batch, run):
        return problem
    if not any(each.author for each in _deliveries(batch, run)):
        first = _deliveries(batch, run)[0].text
        return f"{batch} answered a call with {shown(first)}. Expected the subagent's report."
    return None


@exercise.check("Subagents work at the same time", 1, [does_the_tasks])
def in_parallel(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence):
        if 0 < run["at_once"] < batch.at_once and not run["error"]:
            advice = " Does each one wait for the one before it?" * (run["at_once"] == 1)
            return (
                f"{batch} had at most {run['at_once']} at work at the same time.\n"
                f"Expected {batch.at_once}.{advice}"
            )
    return None


@exercise.check("No more than max_parallel at once", 2, [in_parallel])
def bounded(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence):
        if run["at_once"] > batch.max_parallel:
            return (
                f"{batch} had {run['at_once']} subagents at work at the same time.\n"
                "They must all share one semaphore, or one pool, whose size is max_parallel."
            )
    return None


@exercise.check("One message gives each call its own report", 1, [in_parallel, appends_results])
def one_message(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence, "ordinary", "one at a time", "second turn"):
        if problem := _unanswered(batch, run) or _unfinished(batch, run):
            return problem
        if problem := _message_problem(batch, run):
            return f"{batch} {problem}"
    return None


@exercise.check("One failure does not stop the others", 2, [appends_results])
def survives_failures(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence, "raising", "stopping"):
        if problem := _unanswered(batch, run) or _unfinished(batch, run):
            escaped = (run["error"] or "").startswith(("OverloadedError", "OSError"))
            advice = "\nCatch any Exception, separately for each subagent." * escaped
            return f"Some subagents failed in this run. {problem}{advice}"
    return None


@exercise.check("A failure comes back as an error", 2, [appends_results])
def failures_are_errors(seed: int, evidence: Evidence) -> str | None:
    runs = _runs(seed, evidence, "raising", "stopping", "ordinary")
    deliveries = [(batch, each) for batch, run in runs for each in _deliveries(batch, run)]
    for batch, each in deliveries:
        job, flagged = each.job, is_failure(each.result)
        if each.author and flagged and len(each.report) <= batch.max_chars:
            return f"The subagent for {each.author.log} gave a report, but its result has is_error."
        if job.ending != "end_turn" and not each.author and not (flagged and each.text.strip()):
            failure = _FAILURES.get(job.ending, f"stopped with {job.ending}")
            return (
                f"The subagent for {job.log} {failure}. Its result is {shown(each.text)}, with "
                f"is_error={flagged}.\nExpected is_error=True and a few words on why, so that the "
                "main agent does not take it for a finding."
            )
    if all(each.job.ending == "end_turn" for _, each in deliveries):
        return "No result came back for any subagent that failed. Expected one with is_error."
    return None


@exercise.check("A report arrives whole, or is cut and says so", 2, [appends_results])
def reports_are_capped(seed: int, evidence: Evidence) -> str | None:
    batch, run = _ordinary(seed), evidence["runs"]["ordinary"]
    for each in _deliveries(batch, run):
        if not each.author:
            return (
                f"{batch} answered the call about {each.job.log} with {shown(each.text)}.\n"
                "Expected its report, or the start of it."
            )
    for batch, run in _runs(seed, evidence):
        for each in _deliveries(batch, run):
            if problem := _text_problem(each, batch.max_chars):
                return f"{batch} {problem}"
    return None
