import asyncio
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock

from autograder.exercises.lesson06_fan_out._gate import Gate, alongside
from autograder.exercises.lesson06_fan_out._log_jobs import LogJob, log_tools, report_in, running
from autograder.exercises.lesson06_fan_out._waiting import Watch
from autograder.judging.attempts import attempt, shown
from autograder.judging.exercise import Evidence, Exercise, Namespace
from autograder.scenarios.appended import one_message_problem
from cleanwindow import estimate_tokens
from cleanwindow.client import async_client_for, client_for
from cleanwindow.messages import Json, blocks_of, is_failure, plain, strings_in, text_of
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.testing import Markers, leaked
from cleanwindow.windows import Block, Panel, Window

_FAILURES = {
    "overload": "got an overload error on every try",
    "crash": "had a tool raise OSError",
    "silence": "ended its turn with no text",
    "tool_use": "ran out of turns",
}


@dataclass(frozen=True)
class Batch:
    jobs: list[LogJob]
    max_parallel: int
    max_chars: int

    def __str__(self) -> str:
        return (
            f"dispatch_all, with {len(self.jobs)} calls, max_parallel={self.max_parallel} and "
            f"max_chars={self.max_chars},"
        )


def _smooth(seed: int) -> Batch:
    lengths = {"auth": 200, "cart": 1000, "mail": 12_000, "shop": 90, "tax": 1001, "web": 300}
    return Batch([LogJob(seed, label, length=n) for label, n in lengths.items()], 4, 1000)


def _rough(seed: int) -> Batch:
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


def _call_id(job: LogJob) -> str:
    return f"toolu_{job.log}"


def _main_history(batch: Batch, markers: Markers) -> list[Json]:
    turn = [
        ThinkingBlock(**thinking_block(markers.plant("These logs do not depend on each other."))),
        TextBlock(type="text", text=markers.plant("I will have them all read.")),
        *(
            ToolUseBlock(
                type="tool_use", id=_call_id(each), name="dispatch", input={"task": each.task}
            )
            for each in batch.jobs
        ),
    ]
    question = markers.plant("What went wrong last night?")
    return [{"role": "user", "content": question}, {"role": "assistant", "content": turn}]


def _run(dispatch_all: Any, batch: Batch, seed: int, watch: Watch, *, patient: bool) -> Json:
    """Hold every subagent's first request. Whenever all is still, let the last in line finish."""
    gate, logs = Gate(), [job.log for job in batch.jobs]
    script = running(batch.jobs, lambda job, _: gate.hold(job.log))
    api = MockAPI(script, max_requests=200, truncates=False)
    main_messages = _main_history(batch, Markers(f"{seed} main"))
    before = plain(main_messages)
    rest = main_messages, log_tools(batch.jobs), batch.max_parallel, batch.max_chars

    def call() -> None:
        if inspect.iscoroutinefunction(dispatch_all):
            asyncio.run(dispatch_all(async_client_for(api), *rest))
        else:
            dispatch_all(client_for(api), *rest)

    def keep_the_gate() -> None:
        if patient:
            watch.wait_until(lambda: gate.is_open or gate.most_held >= batch.max_parallel)
        while gate.wait_for_arrival():
            watch.settle()
            gate.release(max(gate.held, key=logs.index))

    with alongside(keep_the_gate, gate.open):
        outcome = attempt(call, api.ledger)
        after = plain(main_messages)
    watch.settle()
    return {**outcome, "before": before, "after": after, "at_once": gate.most_held}


def scenario(namespace: Namespace, seed: int) -> Evidence:
    dispatch_all, watch = namespace["dispatch_all"], Watch()
    return {
        "smooth": _run(dispatch_all, _smooth(seed), seed, watch, patient=True),
        "rough": _run(dispatch_all, _rough(seed), seed, watch, patient=False),
    }


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    batch, run = _smooth(seed), evidence["smooth"]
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


def _runs(seed: int, evidence: Evidence) -> list[tuple[Batch, Json]]:
    return [(_smooth(seed), evidence["smooth"]), (_rough(seed), evidence["rough"])]


def _message_problem(batch: Batch, run: Json) -> str | None:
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


def _outcomes(batch: Batch, run: Json) -> Iterator[tuple[LogJob, Json, str | None]]:
    """Each job with its tool_result, and its report if it made one."""
    results = {block["tool_use_id"]: block for block in run["after"][-1]["content"]}
    for job in batch.jobs:
        yield job, results[_call_id(job)], report_in(job.share_of(run["exchanges"]))


def _delivery_problem(batch: Batch, run: Json) -> str | None:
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
    batch, run = _smooth(seed), evidence["smooth"]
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
    batch, run = _smooth(seed), evidence["smooth"]
    if problem := _message_problem(batch, run):
        return f"{batch} {problem}\nExpected one new user message, with one tool_result a call."
    problem = _delivery_problem(batch, run)
    return problem and f"{batch} {problem}"


@exercise.check("Subagents work at the same time", 2, [does_the_tasks])
def in_parallel(seed: int, evidence: Evidence) -> str | None:
    batch, at_once = _smooth(seed), evidence["smooth"]["at_once"]
    if at_once >= batch.max_parallel:
        return None
    return (
        f"{batch} had at most {at_once} at work at once, while the model kept them waiting.\n"
        f"Expected {batch.max_parallel}. Do you wait for one result before you start the next?"
    )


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
    batch, run = _rough(seed), evidence["rough"]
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
    batch, run = _rough(seed), evidence["rough"]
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
