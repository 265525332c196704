"""Tests that subagents run in the background, and can be steered, cancelled and resumed."""

import re

from autograder.exercises.lesson06_fan_out._background_run import (
    HELD_AT_REQUEST,
    STEERS,
    Child,
    Evidence,
    jobs_by_role,
    message_for,
    rejection_of,
    scenario,
    steers_for,
)
from autograder.exercises.lesson06_fan_out._log_jobs import report_in
from autograder.judging.attempts import shown
from autograder.judging.legacy import Exercise
from cleanwindow.ledger import Exchange
from cleanwindow.messages import strings_in
from cleanwindow.messages.request import Request
from cleanwindow.testing import leaked, markers_in

exercise = Exercise(
    id="background-tasks",
    title="Steer, cancel and resume",
    names=("BackgroundTasks",),
    scenario=scenario,
    hints=(
        "Nothing can change a request that has been sent. At which point in its loop can a "
        "subagent read a new message? What must you keep, so that it can resume later?",
        "`asyncio.create_task(...)` starts a coroutine and returns at once. Keep the task, because "
        "its `cancel()` stops the loop. `steer` only adds to the inbox. The loop takes one turn at "
        "a time, and moves the inbox into the history before each turn.",
        "`work`: repeat while the inbox has something in it, or the last message is the user's. "
        "Move the inbox into the history, and take one turn. After the loop the status is done. "
        "After an exception it is failed.\n"
        "`cancel`: cancel the task, and set the status.\n"
        "`resume`: put the text in the inbox, set the status to running, and call `launch` again.",
    ),
)


def _fault(evidence: Evidence, *methods: str) -> str | None:
    if method := next((each for each in evidence["waited"] if each in methods), None):
        return (
            f"{method} did not return while a subagent was waiting for the model.\n"
            "Expected it to return at once, without waiting for the subagent."
        )
    error = next((evidence["errors"][each] for each in methods if each in evidence["errors"]), None)
    if error and "no running event loop" in error:
        return f"{error}\nTo use asyncio, keep `start` an `async def`."
    return error


def _status_problem(child: Child, status: str, when: str) -> str | None:
    if child["status"] != status:
        return f"{when}, statuses() gave {shown(child['status'])}. Expected {status!r}."
    return None


def _done_problem(child: Child, when: str) -> str | None:
    report = report_in(child["exchanges"])
    if child["status"] == "done" and not report:
        return f"A subagent was marked done after {len(child['exchanges'])} requests, too early."
    if problem := _status_problem(child, "done", when):
        return problem
    if child["report"] != report:
        return f"{when}, report() gave {shown(child['report'])}. Expected {shown(report)}."
    return None


def _ending_problem(evidence: Evidence, child: Child, when: str) -> str | None:
    """Blind to a slip that shows in an undisturbed subagent too: in_the_background has that."""
    if rejection := next(filter(None, map(rejection_of, child["exchanges"])), None):
        return f"{when}, the API rejected the subagent's next request: {rejection}"
    if _done_problem(evidence["snapshots"]["ended"]["plain"], when):
        return None
    return _done_problem(child, when)


def _sent(exchange: Exchange) -> str:
    return "\n".join(strings_in(exchange["request"]))


@exercise.check("Step 1: start returns while the subagent works")
def starts(seed: int, evidence: Evidence) -> str | None:
    if fault := _fault(evidence, "BackgroundTasks", "start", "statuses"):
        return fault
    for role, child in evidence["snapshots"]["held"].items():
        if len(child["exchanges"]) != HELD_AT_REQUEST[role]:
            log = jobs_by_role(seed)[role].log
            return (
                f"After five calls of start, the subagent for {log} had made "
                f"{len(child['exchanges'])} request(s), with the status {shown(child['status'])}.\n"
                "Expected all five to work at the same time, and each to go on to its final reply."
            )
        if problem := _status_problem(child, "running", "While a subagent waited for the model"):
            return problem
    return None


@exercise.check("Step 1: a subagent finishes in the background, and reports", 3, [starts])
def in_the_background(seed: int, evidence: Evidence) -> str | None:
    snapshots = evidence["snapshots"]
    if (early := snapshots["held"]["plain"]["report"]) is not None:
        return f"While the subagent was still running, report() gave {shown(early)}. Expected None."
    if fault := _fault(evidence, "report"):
        return fault
    return _done_problem(snapshots["ended"]["plain"], "After the final reply") or _done_problem(
        snapshots["later"]["plain"], "For a finished subagent, after another one had started"
    )


@exercise.check("Step 2: a subagent that raises is marked failed", 1, [starts])
def failure_is_seen(seed: int, evidence: Evidence) -> str | None:
    overloaded = evidence["snapshots"]["ended"]["failing"]
    crashed = evidence["snapshots"]["later"]["crashing"]
    if problem := _status_problem(overloaded, "failed", "After an overload error"):
        return problem
    if report_in(crashed["exchanges"]):  # The loop passed the tool's exception to the model.
        return None
    return _status_problem(crashed, "failed", "After a tool raised OSError")


@exercise.check("Step 3: a message reaches the next request", 2, [starts])
def steers(seed: int, evidence: Evidence) -> str | None:
    if fault := _fault(evidence, "steer"):
        return fault
    sent_to_others = [steers_for(seed, role) for role in STEERS]
    if stray := leaked(sent_to_others, evidence["snapshots"]["ended"]["plain"]["exchanges"]):
        return f"A subagent was sent a message meant for another one, with “{stray[0]}” in it."
    for role, when in ("steered", "during a request"), ("finishing", "during the final request"):
        child = evidence["snapshots"]["ended"][role]
        messages = steers_for(seed, role)
        later = [_sent(exchange) for exchange in child["exchanges"][HELD_AT_REQUEST[role] :]]
        if not later:
            advice = "\nA subagent is not done while a message is waiting." * (role == "finishing")
            return f"steer was called {when}, and no further request was made.{advice}"
        for number, sent in enumerate(later, 1):
            heard = re.findall("|".join(map(re.escape, messages)), sent)
            if heard != messages:
                letters = dict(zip(messages, "AB", strict=False))
                which = "The next request" if number == 1 else "A later request"
                return (
                    f"steer was called {when}, with the messages {list(letters.values())}. "
                    f"{which} has {[letters[each] for each in heard]}.\n"
                    "Expected each message once, in order, in every request after that."
                )
        if problem := _ending_problem(evidence, child, f"After steer was called {when}"):
            changed = "rejected" in problem and "thinking" in problem
            advice = "\nKeep the message in the inbox until the current turn has ended." * changed
            return problem + advice
    return None


@exercise.check("Step 4: a cancelled subagent makes no new request", 2, [starts])
def cancels(seed: int, evidence: Evidence) -> str | None:
    if fault := _fault(evidence, "cancel"):
        return fault
    child = evidence["snapshots"]["ended"]["cancelled"]
    if more := len(child["exchanges"]) - HELD_AT_REQUEST["cancelled"]:
        advice = "\nIts status changed, but its loop went on." * (child["status"] == "cancelled")
        return (
            f"After cancel had returned, the subagent made {more} more request(s). Expected none."
            f"{advice}"
        )
    return _status_problem(child, "cancelled", "After cancel")


def _resume_problem(seed: int, evidence: Evidence, role: str, was: str) -> str | None:
    if fault := _fault(evidence, "resume"):
        return fault
    snapshots, when = evidence["snapshots"], f"After resume on a subagent that was {was}"
    before, child = snapshots["ended"][role]["exchanges"], snapshots["ended again"][role]
    later = child["exchanges"][len(before) :]
    if not later and child["status"] == "cancelled":
        return (
            f"{when}, it made no request and stayed cancelled.\nresume must undo what cancel did."
        )
    if not later:
        return (
            f"{when}, no request held its original task. Its status was {shown(child['status'])}."
            "\nExpected its loop to run again, with its whole history."
        )
    if message_for(seed, role) not in _sent(later[0]):
        return f"{when}, its next request did not hold the new text."
    # Thinking may be left out, and so may a reply that arrived after cancel.
    answered = [Request(each["request"]) for each in before if each["reply"]]
    said = [answered[-1].results if answered else [], report_in(before)]
    if forgotten := [each for each in markers_in(said) if each not in _sent(later[0])]:
        return (
            f"{when}, its history lacked earlier results or its report: “{forgotten[0]}” is gone."
            "\nKeep its messages, and add to them."
        )
    return _ending_problem(evidence, child, when) or _status_problem(
        snapshots["resumed"][role], "running", f"{when}, while it waited for the model"
    )


@exercise.check("Step 5: a finished subagent resumes with its history", 1, [starts])
def resumes(seed: int, evidence: Evidence) -> str | None:
    return _resume_problem(seed, evidence, "plain", "done")


@exercise.check("Step 5: a cancelled subagent resumes too", 1, [starts])
def resumes_after_cancel(seed: int, evidence: Evidence) -> str | None:
    if "cancel" in evidence["errors"]:
        return "There was no cancelled subagent to resume, because cancel does not work yet."
    return _resume_problem(seed, evidence, "cancelled", "cancelled")
