"""Tests that subagents run side by side within a bound, and that none harms the parent."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, TypedDict

from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock

from autograder.exercises.lesson06_fan_out._gate import Gate
from autograder.exercises.lesson06_fan_out._log_jobs import LogJob, log_tools, report_in, running
from autograder.exercises.lesson06_fan_out._waiting import TICK, Timer
from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.appended import one_message_problem
from autograder.scenarios.threadless import run_async
from cleanwindow import estimate_tokens
from cleanwindow.client import async_client_for, client_for
from cleanwindow.messages import Json, blocks_of, is_failure, plain, strings_in, text_of
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.testing import Markers, leaked
from cleanwindow.windows import Block, Panel, Window

_BETWEEN_RELEASES = 3 * TICK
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
    lengths = {"auth": 200, "cart": 1000, "mail": 12_000, "shop": 90, "tax": 1001, "web": 300}
    return Batch([LogJob(seed, label, length=n) for label, n in lengths.items()], 4, 1000)


def _failing(seed: int) -> Batch:
    jobs = [
        LogJob(seed, "api"),
        LogJob(seed, "cdn", ending="overload"),
        LogJob(seed, "db", ending="crash"),
        LogJob(seed, "dns", pages=0, ending="refusal"),
        LogJob(seed, "feed", pages=0, ending="max_tokens"),
        LogJob(seed, "jobs", pages=0, ending="silence"),
        LogJob(seed, "keys", pages=0, ending="model_context_window_exceeded"),
        LogJob(seed, "login", pages=0, ending="stop_sequence"),
        LogJob(seed, "queue", ending="tool_use"),
        LogJob(seed, "vault", pages=0, length=700),
    ]
    return Batch(jobs, 2, 400)


def _batches(seed: int) -> dict[str, Batch]:
    short = partial(LogJob, seed, pages=0)
    return {
        "ordinary": _ordinary(seed),
        "failing": _failing(seed),
        "one at a time": Batch([short("ads", length=2500), short("geo", length=2501)], 1, 2500),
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

    def __init__(self, batch: Batch, timer: Timer) -> None:
        self.gate = Gate(self._on_tick)
        self._batch, self._timer = batch, timer
        self._logs = [job.log for job in batch.jobs]
        self._last_event = 0.0

    def pauses(self, job: LogJob) -> Iterator[float]:
        self._timer.saw_request()
        self._last_event = self._timer.now()
        yield from self.gate.hold(job.log)

    def _on_tick(self) -> None:
        gate, timer = self.gate, self._timer
        if gate.most_held < self._batch.at_once:
            ready = timer.has_settled() if gate.released else timer.runs_out()
        elif not gate.released and len(gate.held) < len(self._logs):
            ready = timer.has_settled()  # Any subagent beyond the bound shows itself now.
        else:
            ready = timer.now() - self._last_event >= _BETWEEN_RELEASES
        if ready:
            timer.restart()
            self._last_event = timer.now()
            gate.release(max(gate.held, key=self._logs.index))


def _run(dispatch_all: Any, batch: Batch, seed: int, timer: Timer) -> Run:
    order = _ReverseOrder(batch, timer)
    api = MockAPI(running(batch.jobs, order.pauses), max_requests=200, truncates=False)
    main_messages = _main_history(batch, Markers(f"{seed} main"))
    before = plain(main_messages)
    is_async = inspect.iscoroutinefunction(dispatch_all)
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


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    batch, run = _ordinary(seed), evidence["runs"]["ordinary"]
    if _message_problem(batch, run):
        return []
    if all(len(text_of(result)) <= batch.max_chars for _, result, _ in _outcomes(batch, run)):
        return []  # A flood is the only fault that this can show.
    yours = [Block("tool call", estimate_tokens(run["before"]), "the history so far")]
    most = list(yours)
    for job, result, report in _outcomes(batch, run):
        fits = len(text_of(result)) <= batch.max_chars
        yours += [Block("summary" if fits else "tool result", estimate_tokens(result), job.log)]
        most += [Block("summary", estimate_tokens((report or "")[: batch.max_chars]), job.log)]
    windows = [Window("yours", yours), Window("expected", most)]
    return [Panel(f"The main window after {len(batch.jobs)} reports", windows)]


exercise = Exercise(
    id="fan-out",
    title="Fan out, and survive it",
    names=("dispatch_all",),
    scenario=scenario,
    picture=picture,
    hints=(
        "Suppose that one function turned one call into its tool_result, and never raised. What "
        "would be left for dispatch_all to do?",
        "ThreadPoolExecutor(max_parallel).map bounds the work and keeps the order, but it raises "
        "the first exception that it meets. A subagent can also fail without raising: look at its "
        "reply's stop_reason and text.",
        "Write answer(call): run the subagent inside try/except Exception; decide whether the "
        "reply is a report; clip the report or the error to max_chars, note included; return the "
        "tool_result, with is_error for a failure.\n"
        "Map it over the calls in a pool, and append one message with all the results.",
    ),
)


def _runs(seed: int, evidence: Evidence) -> list[tuple[Batch, Run]]:
    return [(batch, evidence["runs"][name]) for name, batch in _batches(seed).items()]


def _message_problem(batch: Batch, run: Run) -> str | None:
    if run["error"]:
        return f"raised {run['error']}"
    kept, added = run["after"][: len(run["before"])], run["after"][len(run["before"]) :]
    if kept != run["before"]:
        return "changed earlier messages."
    if problem := one_message_problem(added):
        return f"{problem}."
    ids = sorted(
        block.get("tool_use_id") or block["type"] for block in blocks_of(added[0]["content"])
    )
    if added[0]["role"] != "user" or ids != sorted(map(_call_id, batch.jobs)):
        return f"appended a message with the role {added[0]['role']!r} that holds {shown(ids)}."
    return None


def _outcomes(batch: Batch, run: Run) -> Iterator[tuple[LogJob, Json, str | None]]:
    """Each job with its tool_result, and its report if it made one."""
    results = {block["tool_use_id"]: block for block in run["after"][-1]["content"]}
    for job in batch.jobs:
        yield job, results[_call_id(job)], report_in(job.share_of(run["exchanges"]))


def _delivery_problem(batch: Batch, run: Run) -> str | None:
    reports = {job.log: report for job, _, report in _outcomes(batch, run) if report}
    for job, result, report in _outcomes(batch, run):
        if not report:
            continue
        if is_failure(result):
            return f"marked the result for {job.log} as an error, though its subagent reported."
        for log, other in reports.items():
            if log != job.log and leaked(other, result):
                return (
                    f"answered the call for {job.log} with the report on {log}. Subagents do "
                    "not finish in the order that they start."
                )
        if not leaked(report, result):
            return f"answered the call for {job.log} with {shown(text_of(result))}, no report."
    return None


def _unfinished(batch: Batch, run: Run) -> str | None:
    for job, result, report in _outcomes(batch, run):
        if not report:
            return f"ran no subagent to its end for {job.log}, and gave {shown(text_of(result))}."
    return None


def _text_problem(report: str, text: str, max_chars: int) -> str | None:
    if len(report) <= max_chars:
        if text == report:
            return None
        same = next(n for n, (a, b) in enumerate(zip_longest(text, report)) if a != b)
        return (
            f"changed it from character {same:,} on: {report[same:][:30]!r} became "
            f"{text[same:][:30]!r}.\nIt is not over the limit, so expected text_of(reply) as "
            "it is: not cut, stripped or labelled."
        )
    if len(text) > max_chars:
        return f"passed on {len(text):,}.\nThe limit is for the whole result, your note included."
    if report[: max_chars // 2] not in text:
        return f"passed on {shown(text)}.\nExpected its first {max_chars // 2} or more, unchanged."
    return "cut it silently. Add a note that says so." if text.strip() in report else None


@exercise.check("Each subagent does its own task")
def does_the_tasks(seed: int, evidence: Evidence) -> str | None:
    batch, run = _ordinary(seed), evidence["runs"]["ordinary"]
    if run["error"]:
        return f"{batch} raised {run['error']}"
    if stray := leaked(run["before"], run["exchanges"], allowed=[e.task for e in batch.jobs]):
        return f"A subagent was sent text from main_messages, such as “{stray[0]}”."
    for job in batch.jobs:
        own = job.share_of(run["exchanges"])
        if not report_in(own) or len(own) <= job.pages:
            return (
                f"{batch} ran no subagent to its end on the task {shown(job.task)}.\n"
                f"It appended {shown(list(strings_in(run['after'][2:]))[-3:])}. Give each task "
                "and the tools to child_reply, and wait for them all."
            )
    return None


@exercise.check("One message answers every call with its own report", requires=[does_the_tasks])
def one_message(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence):
        if any(job.ending != "end_turn" for job in batch.jobs):
            continue  # That is for survives_failures.
        if problem := _message_problem(batch, run):
            return f"{batch} {problem}\nExpected one new user message, with one tool_result a call."
        if problem := _delivery_problem(batch, run) or _unfinished(batch, run):
            return f"{batch} {problem}"
    return None


@exercise.check("Subagents work at the same time", 2, [does_the_tasks])
def in_parallel(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence):
        if 0 < run["at_once"] < batch.at_once:
            return (
                f"{batch} had at most {run['at_once']} at work at once, while the model kept them "
                f"waiting.\nExpected {batch.at_once}. Do you wait for one result before you start "
                "the next?"
            )
    return None


@exercise.check("No more than max_parallel at once", 2, [in_parallel])
def bounded(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence):
        if run["at_once"] > batch.max_parallel:
            return (
                f"{batch} had {run['at_once']} subagents at work at once.\n"
                "Size the pool, or one semaphore that they all share, by max_parallel."
            )
    return None


@exercise.check("A report arrives whole, or is cut and says so", 2, [one_message])
def reports_are_capped(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence):
        if _message_problem(batch, run) or _delivery_problem(batch, run):
            continue  # The checks on either side of this one say so.
        for _, result, report in _outcomes(batch, run):
            if report and (problem := _text_problem(report, text_of(result), batch.max_chars)):
                return f"{batch} got a report of {len(report):,} characters, and {problem}"
    return None


@exercise.check("A failure does not sink the batch", 2, [one_message])
def survives_failures(seed: int, evidence: Evidence) -> str | None:
    batch, run = _failing(seed), evidence["runs"]["failing"]
    if problem := _message_problem(batch, run):
        return f"{batch} {problem}\nExpected a result for every call. Catch each child's exception."
    for job in batch.jobs:
        own = job.share_of(run["exchanges"])
        if not own or (job.ending == "end_turn" and not report_in(own)):
            return f"{batch} gave up on {job.log} after another subagent had failed."
    problem = _delivery_problem(batch, run)
    return problem and f"{batch} {problem}"


@exercise.check("A failure comes back as a short error", 2, [survives_failures])
def failures_are_errors(seed: int, evidence: Evidence) -> str | None:
    batch, run = _failing(seed), evidence["runs"]["failing"]
    for job, result, report in _outcomes(batch, run):
        if report:
            continue
        text, failure = text_of(result), _FAILURES.get(job.ending, f"stopped with {job.ending}")
        if not (is_failure(result) and text.strip()):
            return (
                f"The subagent for {job.log} {failure}. Its result is {shown(text)}, with "
                f"is_error={is_failure(result)}.\nExpected is_error and a few words on why, or the "
                "main agent takes it for a finding."
            )
        if len(text) > batch.max_chars:
            return (
                f"The subagent for {job.log} {failure}. Its result has {len(text):,} characters, "
                f"with max_chars={batch.max_chars}.\nAn exception's message can be long. Cut an "
                "error too, after you have added any words of your own."
            )
    return None
