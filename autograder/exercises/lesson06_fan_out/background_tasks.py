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
from autograder.judging.exercise import Exercise
from cleanwindow.ledger import Exchange
from cleanwindow.messages import strings_in
from cleanwindow.request import Request
from cleanwindow.testing import leaked, markers_in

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
        rejection = rejection_of(child["exchanges"][-1]) if child["exchanges"] else None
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
        if len(child["exchanges"]) != HELD_AT_REQUEST[role]:
            log = jobs_by_role(seed)[role].log
            return (
                f"After five calls of start, the subagent for {log} had made "
                f"{len(child['exchanges'])} requests, with the status {shown(child['status'])}.\n"
                "Expected all five to be in mid-run, each with its own task and the tools."
            )
        if problem := _state_problem(child, "running", "With a request under way"):
            return problem
    child = evidence["snapshots"]["ended"]["plain"]
    if stray := leaked([steers_for(seed, role) for role in STEERS], child["exchanges"]):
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
        messages = steers_for(seed, role)
        later = [_sent(exchange) for exchange in child["exchanges"][HELD_AT_REQUEST[role] :]]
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
    if more := len(child["exchanges"]) - HELD_AT_REQUEST["cancelled"]:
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
    if not later or message_for(seed, role) not in _sent(later[0]):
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
        HELD_AT_REQUEST["cancelled"]
    ]
    sent, steer = _sent(first), message_for(seed, "unsent")
    if (count := sent.count(steer)) != 1:
        return (
            f"After steer, cancel and resume, the next request holds steer's text {count} times."
            "\nExpected it once. What do cancel and resume do with a text that is waiting?"
        )
    if sent.index(steer) > sent.index(message_for(seed, "cancelled")):
        return (
            "After steer, cancel and resume, the next request holds steer's text after resume's."
            "\nExpected them in the order of the calls: resume's text goes last."
        )
    return None
