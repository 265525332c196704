"""Gets one observation for each exercise of one file, from as many children as that takes."""

import time
from collections.abc import Callable

from autograder.judging.observe import Observation, Trouble
from autograder.runner.limits import Limits
from autograder.runner.protocol import (
    Began,
    Done,
    Job,
    Observe,
    Observed,
    Raised,
    RunCell,
    Troubled,
)
from autograder.runner.watch import Child, Crashed
from cleanwindow.windows import preview_of

MOST_NOTES = 10
_MOST_ERRORS = 1_000
_LONGEST_MESSAGE = 1_000
_GRACE = 3
"""Seconds for a child to report a scenario's timeout itself, with the learner's line."""


class Supervisor:
    def __init__(self, job: Job, limits: Limits, start: Callable[[Job], Child]) -> None:
        self.observations: dict[str, Observation] = {}
        self._job, self._limits, self._start = job, limits, start
        self._skipped: list[Began] = []
        self._failures: dict[Began, tuple[Trouble, str]] = {}
        self._seconds = limits.cells_seconds + len(job.seeds) * (limits.scenario_seconds + _GRACE)
        self._end: float | None = None

    @property
    def notes(self) -> list[str]:
        notes = [message for _, message in self._failures.values()]
        if len(notes) > MOST_NOTES:
            notes[MOST_NOTES:] = ["More statements failed."]
        return notes

    def run(self) -> None:
        while waiting := {k: v for k, v in self._job.seeds.items() if k not in self.observations}:
            if self._end and time.monotonic() > self._end:
                message = f"The file used up its {self._seconds:g} seconds before this was checked."
                for name in waiting:
                    self.observations[name] = Observation(trouble="timeout", message=message)
                return
            job = self._job.model_copy(update={"seeds": waiting, "skipped": self._skipped})
            with self._start(job) as child:
                self._end = self._end or time.monotonic() + self._seconds
                self._follow(child, self._end)

    def _follow(self, child: Child, end: float) -> None:
        at, seconds = Began(step=0), self._limits.statement_seconds
        deadline = time.monotonic() + seconds
        try:
            while time.monotonic() <= end:
                match child.next_event(min(deadline, end)):
                    case Began() as began if self._may_follow(began, at):
                        at, seconds = began, self._seconds_for(began)
                        deadline = time.monotonic() + seconds
                    case Raised(error=error):
                        if len(self._failures) < _MOST_ERRORS:
                            self._note(at, "error", f"raised {error[:_LONGEST_MESSAGE]}")
                    case Observed(evidence=evidence):
                        self._record(at, Observation(evidence=evidence))
                    case Troubled(trouble=trouble, message=message):
                        message = message[:_LONGEST_MESSAGE]
                        self._record(at, Observation(trouble=trouble, message=message))
                    case Done() if isinstance(self._job.steps[at.step], Observe):
                        return
                    case _:
                        raise Crashed("wrote into the grader's pipe")
        except TimeoutError:
            if deadline <= end:
                self._blame(at, "timeout", f"was stopped after {seconds:g} seconds")
        except Crashed as crash:
            self._blame(at, "crashed", str(crash))

    def _may_follow(self, began: Began, at: Began) -> bool:
        in_order = (began.step, began.statement) >= (at.step, at.statement)
        return in_order and began.step < len(self._job.steps)

    def _seconds_for(self, began: Began) -> float:
        if isinstance(self._job.steps[began.step], Observe):
            return self._limits.scenario_seconds + _GRACE
        # One endless function is often called many times, so patience shrinks with each hang.
        hangs = sum(
            (each.step, each.statement) < (began.step, began.statement)
            for each in self._skipped
            if self._failures[each][0] == "timeout"
        )
        return self._limits.statement_seconds / min(1 + hangs, 5)

    def _blame(self, at: Began, trouble: Trouble, what: str) -> None:
        step = self._job.steps[at.step]
        if isinstance(step, Observe):
            self._record(at, Observation(trouble=trouble, message=f"Your code {what}."))
            return
        line = preview_of("".join(step.source.split("\n")[at.line - 1 : at.line]))
        self._note(at, trouble, f"{what}.\nYour line {at.line}: {line}" if line else f"{what}.")
        self._skipped.append(at)

    def _note(self, at: Began, trouble: Trouble, what: str) -> None:
        if isinstance(step := self._job.steps[at.step], RunCell):
            self._failures[at] = (trouble, f"{step.label} {what}")

    def _record(self, at: Began, observation: Observation) -> None:
        step = self._job.steps[at.step]
        if not isinstance(step, Observe):
            raise Crashed("wrote into the grader's pipe")
        if observation.get("trouble") == "missing" and (cause := self._failure_in(step.exercise)):
            trouble, message = cause
            observation = Observation(
                trouble=trouble, message=f"{observation['message']} {message}"
            )
        self.observations.setdefault(step.exercise, observation)

    def _failure_in(self, exercise_id: str) -> tuple[Trouble, str] | None:
        for at, failure in self._failures.items():
            step = self._job.steps[at.step]
            if isinstance(step, RunCell) and exercise_id in step.answers:
                return failure
        return None
