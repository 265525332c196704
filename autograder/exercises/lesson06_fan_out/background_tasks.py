import inspect
import re
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

from anyio.from_thread import start_blocking_portal

from autograder.exercises.lesson06_fan_out._gate import Gate, alongside
from autograder.exercises.lesson06_fan_out._log_jobs import LogJob, log_tools, report_in, running
from autograder.exercises.lesson06_fan_out._waiting import Watch
from autograder.judging.attempts import attempt, shown
from autograder.judging.exercise import Evidence, Exercise, Namespace
from cleanwindow.client import async_client_for, client_for
from cleanwindow.ledger import Exchange
from cleanwindow.messages import Json, strings_in
from cleanwindow.mock.api import MockAPI
from cleanwindow.request import Request
from cleanwindow.testing import Markers, leaked, markers_in

_HELD_AT_REQUEST = {"plain": 2, "steered": 2, "finishing": 2, "cancelled": 3, "failing": 2}
_STARTED_LATER = ("nearly done", "crashing")
_STEERS = {"steered": ["first", "first", "second"], "finishing": ["late"], "cancelled": ["unsent"]}
_RESUMED = ("plain", "cancelled")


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


class _Session:
    """Calls the learner's object, while a gate keeps each subagent in the middle of a request."""

    def __init__(self, seed: int, manager: Any, stack: ExitStack) -> None:
        self.jobs, self.watch, self.gate = _jobs(seed), Watch(), Gate()
        self.ids: dict[str, Any] = {}
        self.faults: dict[str, str] = {}
        stack.callback(self.watch.settle)
        self._invoke: Callable[..., Any] = lambda function, *arguments: function(*arguments)
        is_async = inspect.iscoroutinefunction(getattr(manager, "start", None))
        if is_async:
            self._invoke = stack.enter_context(start_blocking_portal()).call
        stack.callback(lambda: self.gate.open())
        jobs = list(self.jobs.values())
        self.api = MockAPI(running(jobs, self._arrive), max_requests=100, truncates=False)
        client = async_client_for(self.api) if is_async else client_for(self.api)
        self._tasks = self._try("BackgroundTasks", partial(manager, client, log_tools(jobs)))

    def _arrive(self, job: LogJob, _: Request) -> None:
        role = next(role for role, each in self.jobs.items() if each == job)
        if len(job.share_of(self.api.ledger.exchanges)) >= _HELD_AT_REQUEST.get(role, 1):
            self.gate.hold(job.log)

    def _try(self, name: str, function: Callable[[], Any]) -> Any:
        values = []
        if error := attempt(lambda: values.append(self._invoke(function)))["error"]:
            self.faults.setdefault(name, f"{name} raised {error}")
        return values[0] if values else None

    def call(self, method: str, *arguments: Any) -> Any:
        returned = threading.Event()

        def rescue() -> None:
            if not self.watch.wait_until(lambda: returned.is_set() or self.gate.is_open):
                self.faults["waited"] = method
                self.gate.open()

        if not callable(function := getattr(self._tasks, method, None)):
            self.faults.setdefault(method, f"BackgroundTasks has no method {method}.")
            return None
        with alongside(rescue, returned.set):
            return self._try(method, partial(function, *arguments))

    def statuses(self) -> Json:
        listed = self.call("statuses")
        pairs = listed.items() if isinstance(listed, dict) else []
        return {
            role: status for key, status in pairs for role, own in self.ids.items() if key == own
        }

    def look(self) -> Json:
        statuses = self.statuses()
        return {
            role: {
                "status": statuses.get(role),
                "report": self.call("report", self.ids[role]),
                "exchanges": [dict(each) for each in job.share_of(self.api.ledger.exchanges)],
            }
            for role, job in self.jobs.items()
            if role in self.ids
        }

    def start(self, roles: Iterable[str]) -> None:
        for role in roles:
            self.ids[role] = self.call("start", self.jobs[role].task)

    def wait_for_held(self, count: int) -> None:
        self.watch.wait_until(lambda: self.gate.is_open or len(self.gate.held) >= count)

    def finish(self) -> Json:
        self.gate.open()
        self.watch.settle()
        self.watch.wait_until(lambda: "running" not in self.statuses().values())
        return self.look()


def scenario(namespace: Namespace, seed: int) -> Evidence:
    with ExitStack() as stack:
        session = _Session(seed, namespace["BackgroundTasks"], stack)
        ids, evidence = session.ids, {"faults": session.faults}
        session.start(_HELD_AT_REQUEST)
        if session.faults:
            return evidence
        session.wait_for_held(len(ids))
        evidence["held"] = session.look()
        for role in _STEERS:
            for message in _steers(seed, role):
                session.call("steer", ids[role], message)
        session.call("cancel", ids["cancelled"])
        evidence["ended"] = session.finish()
        session.gate = Gate()
        session.start(_STARTED_LATER)
        session.wait_for_held(len(_STARTED_LATER))
        session.call("cancel", ids["nearly done"])
        evidence["later"] = session.finish()
        session.gate = Gate()
        for role in _RESUMED:
            session.call("resume", ids[role], _message(seed, role))
        if "resume" not in session.faults:
            session.wait_for_held(len(_RESUMED))
        return evidence | {"resumed": session.look(), "ended again": session.finish()}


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
    if (method := evidence["faults"].get("waited")) in methods:
        return (
            f"{method} did not return while the model kept a request waiting.\nExpected it to "
            "return at once. Does it run or join a subagent, or need a lock that one is holding?"
        )
    return next((evidence["faults"][each] for each in methods if each in evidence["faults"]), None)


def _state_problem(child: Json, status: str, when: str) -> str | None:
    report = report_in(child["exchanges"]) if status == "done" else None
    if child["status"] != status:
        error = child["exchanges"][-1]["error"] if child["exchanges"] else None
        why = f" The API had said: {error['message']}" if error and error["rule"] else ""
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
    for role, child in evidence["held"].items():
        if len(child["exchanges"]) != _HELD_AT_REQUEST[role]:
            return (
                f"After five calls of start, the subagent for {_jobs(seed)[role].log} had made "
                f"{len(child['exchanges'])} requests, with the status {shown(child['status'])}.\n"
                "Expected all five to be in mid-run, each with its own task and the tools."
            )
        if problem := _state_problem(child, "running", "With a request under way"):
            return problem
    plain = evidence["ended"]["plain"]
    if stray := leaked([_steers(seed, role) for role in _STEERS], plain["exchanges"]):
        return f"A subagent was sent a message meant for another, with “{stray[0]}” in it."
    return _state_problem(plain, "done", "After the final reply") or _state_problem(
        evidence["later"]["plain"], "done", "For a finished subagent, after two more had started"
    )


@exercise.check("A subagent that raises is marked failed", 1, [in_the_background])
def failure_is_seen(seed: int, evidence: Evidence) -> str | None:
    crashed = evidence["later"]["crashing"]
    # A loop may pass the tool's exception to the model, which then reports.
    status = "done" if report_in(crashed["exchanges"]) else "failed"
    return _state_problem(
        evidence["ended"]["failing"], "failed", "After an overload error"
    ) or _state_problem(crashed, status, "After a tool raised OSError")


@exercise.check("A message reaches the next request", 2, [in_the_background])
def steers(seed: int, evidence: Evidence) -> str | None:
    if fault := _fault(evidence, "steer"):
        return fault
    for role, when in ("steered", "in mid-run"), ("finishing", "during the final request"):
        child = evidence["ended"][role]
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
    child = evidence["ended"]["cancelled"]
    if more := len(child["exchanges"]) - _HELD_AT_REQUEST["cancelled"]:
        return (
            f"After cancel had returned, the subagent made {more} more request(s). Expected none."
            "\nA thread cannot be stopped from outside: its loop must look before each request."
        )
    return _state_problem(child, "cancelled", "After cancel") or _state_problem(
        evidence["later"]["nearly done"], "cancelled", "After cancel during the final request"
    )


def _resume_problem(seed: int, evidence: Evidence, role: str, was: str) -> str | None:
    before, child = evidence["ended"][role]["exchanges"], evidence["ended again"][role]
    if fault := _fault(evidence, "resume"):
        return fault
    later = child["exchanges"][len(before) :]
    if not later or _message(seed, role) not in _sent(later[0]):
        return f"resume, on a subagent that was {was}, made no request with its task and the text."
    # Thinking may be left out, and so may a reply that arrived after cancel.
    said = [Request(before[-1]["request"]).results, report_in(before)]
    if forgotten := [each for each in markers_in(said) if each not in _sent(later[0])]:
        return (
            f"resume, on a subagent that was {was}, sent a history without its earlier results or "
            f"report: “{forgotten[0]}” is gone.\nKeep its messages, and add to them."
        )
    when = f"After resume on a subagent that was {was}"
    return _state_problem(child, "done", when) or _state_problem(
        evidence["resumed"][role], "running", f"{when}, with a request under way"
    )


@exercise.check("A finished subagent resumes with its history", 1, [in_the_background])
def resumes(seed: int, evidence: Evidence) -> str | None:
    return _resume_problem(seed, evidence, "plain", "done")


@exercise.check("So does a cancelled one", 1, [steers, cancels, resumes])
def resumes_after_cancel(seed: int, evidence: Evidence) -> str | None:
    if problem := _resume_problem(seed, evidence, "cancelled", "cancelled"):
        return problem
    first = evidence["ended again"]["cancelled"]["exchanges"][_HELD_AT_REQUEST["cancelled"]]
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
