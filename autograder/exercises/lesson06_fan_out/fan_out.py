"""Tests that subagents run side by side within a bound, and that none harms the parent."""

from dataclasses import dataclass

from autograder.exercises.lesson06_fan_out._fan_out_run import (
    Batch,
    Evidence,
    Run,
    batches_by_name,
    call_id,
    ordinary_batch,
    scenario,
)
from autograder.exercises.lesson06_fan_out._log_jobs import LogJob, report_in
from autograder.judging.attempts import shown
from autograder.judging.legacy import Exercise
from autograder.scenarios.appended import one_message_problem
from cleanwindow import estimate_tokens
from cleanwindow.messages import Json, is_failure, of_type, text_of
from cleanwindow.testing import leaked
from cleanwindow.windows import Block, Panel, Window

_START_OF_A_REPORT = 50
_FAILURES = {
    "overload": "got an overload error on every try",
    "crash": "had a tool raise OSError",
    "silence": "ended its turn with no text",
    "tool_use": "ran out of turns",
}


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
    jobs = {call_id(job): job for job in batch.jobs}
    reports = [(job, report_in(job.share_of(run["exchanges"])) or "") for job in batch.jobs]
    messages = [each for each in _added(run) if not one_message_problem([each])]
    deliveries = []
    for result in (each for message in messages for each in of_type("tool_result", message)):
        if job := jobs.get(result["tool_use_id"]):
            held = (each for each in reports if leaked(each[1], result))
            deliveries.append(Delivery(result, job, *next(held, (None, ""))))
    return deliveries


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    batch, run = ordinary_batch(seed), evidence["runs"]["ordinary"]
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
    batches = batches_by_name(seed)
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
            return f"{batch} did not finish the task about {job.log}.{result}"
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
            "\nAn exception's message can be long. Cut errors too, as the last step."
        )
    if len(text) > max_chars:
        advice = "" if report in text else " The limit includes your note."
        return f"{got} passed on {len(text):,}.\nExpected {max_chars:,} at most.{advice}"
    if report in text:
        return None
    if len(delivery.report) <= max_chars:
        return f"{got} left some of it out.\nIt fits in max_chars, so expected all of it."
    if report[:_START_OF_A_REPORT] not in text:
        return f"{got} passed on {shown(text)}.\nExpected the start of the report."
    return f"{got} cut it silently. Add a note that says so." if text.strip() in report else None


@exercise.check("A subagent does each task")
def does_the_tasks(seed: int, evidence: Evidence) -> str | None:
    batch, run = ordinary_batch(seed), evidence["runs"]["ordinary"]
    return f"{batch} raised {run['error']}" if run["error"] else _unfinished(batch, run)


@exercise.check("The reports come back as results", requires=[does_the_tasks])
def appends_results(seed: int, evidence: Evidence) -> str | None:
    batch, run = ordinary_batch(seed), evidence["runs"]["ordinary"]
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
                f"{batch} ran its subagents only {run['at_once']} at a time.\n"
                f"Expected {batch.at_once}.{advice}"
            )
    return None


@exercise.check("No more than max_parallel at once", 2, [in_parallel])
def bounded(seed: int, evidence: Evidence) -> str | None:
    for batch, run in _runs(seed, evidence):
        if run["at_once"] > batch.max_parallel:
            return (
                f"{batch} ran {run['at_once']} subagents at the same time.\nExpected "
                f"{batch.max_parallel} at most. They must share one semaphore or pool."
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
                "main agent does not mistake it for a report."
            )
    if all(each.job.ending == "end_turn" for _, each in deliveries):
        return "No result came back for any subagent that failed. Expected one with is_error."
    return None


@exercise.check("A report arrives whole, or is cut and says so", 2, [appends_results])
def reports_are_capped(seed: int, evidence: Evidence) -> str | None:
    batch, run = ordinary_batch(seed), evidence["runs"]["ordinary"]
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
