"""Gets the best verdict for each exercise of one file, from as many children as that takes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

from autograder.judging.exercise import exercise_named, gave_up_waiting
from autograder.judging.observe import Observation, Trouble, out_of_time
from autograder.judging.verdict import Verdict, judge
from autograder.notebooks.submission import Submission
from autograder.runner.causes import graders_limit_in
from autograder.runner.limits import Limits
from autograder.runner.protocol import (
    Began,
    Done,
    Job,
    Judged,
    Needs,
    Observe,
    Observed,
    Raised,
    RunCell,
    Slow,
    Troubled,
)
from autograder.runner.stopwatch import Times
from autograder.runner.watch import SCRIBBLED, Child, Crashed
from cleanwindow.windows import preview_of

MOST_NOTES = 10
_MOST_ERRORS = 1_000
_LONGEST_MESSAGE = 1_000
_TOO_SLOW = "This has no score, as the machine was paused or too busy while it ran."


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    doubtful: bool = False
    """It rests on a clock or a crash, so the machine may be to blame."""
    foreign: bool = False
    """It is held as a case that is not the student's. Points on their own case count instead."""

    @property
    def rank(self) -> tuple[bool, bool, int, bool, bool]:
        verdict = self.verdict
        unsure = verdict.held and not self.foreign
        return verdict.passed, unsure, verdict.score, self.foreign, verdict.status != "missing"


@dataclass(frozen=True)
class _Failure:
    """Of a top-level statement."""

    trouble: Trouble
    message: str
    doubtful: bool = False


class Supervisor:
    def __init__(
        self, job: Job, limits: Limits, start: Callable[[Job], Child], submission: Submission
    ) -> None:
        self.results: dict[str, Result] = {}
        self._job, self._limits, self._start, self._submission = job, limits, start, submission
        self._skipped: list[Began] = []
        self._failures: dict[Began, _Failure] = {}
        self._needs: list[_Failure] = []
        self._seconds_left = limits.cells_seconds

    @property
    def notes(self) -> list[str]:
        notes = [failure.message for failure in self._failures.values()]
        if len(notes) > MOST_NOTES:
            notes[MOST_NOTES:] = ["More statements failed."]
        return notes

    def run(self) -> None:
        while (seeds := self._unfinished()) and self._seconds_left > 0:
            job = self._job.model_copy(update={"seeds": seeds, "skipped": self._skipped})
            with self._start(job) as child:
                self._follow(child)
        for name in self._unfinished():
            message = (
                f"This has no score, as the file's other statements used up their "
                f"{self._limits.cells_seconds:g} seconds before the end."
            )
            held = Observation(trouble="held", message=message)
            self.results[name] = Result(self._judge(name, held))

    def _unfinished(self) -> dict[str, int]:
        """The seeds of the exercises that have not passed, and have a chance left."""
        passed = {name for name, result in self.results.items() if result.verdict.passed}
        return {
            step.exercise: self._job.seeds[step.exercise]
            for index, step in enumerate(self._job.steps)
            if isinstance(step, Observe)
            and step.exercise not in passed
            and Began(step=index) not in self._skipped
        }

    def _follow(self, child: Child) -> None:
        at, start, lines = Began(step=0), child.times, ""
        try:
            while self._seconds_left > 0:
                event, times = child.next_event(), child.times - start
                if self._ran_out(at, times, lines):
                    self._charge(at, times)
                    return
                match event:
                    case Began() as began if self._may_follow(began, at):
                        self._charge(at, times)
                        at, start, lines, self._needs = began, child.times, "", []
                        if self._is_scenario(at):
                            self._skipped.append(at)
                    case Raised(error=error):
                        if len(self._failures) < _MOST_ERRORS:
                            self._note(at, "error", f"raised {error[:_LONGEST_MESSAGE]}")
                    case Needs(failed=failed):
                        self._needs = [self._failures[f] for f in failed if f in self._failures]
                    case Slow():
                        lines = event.lines[:_LONGEST_MESSAGE]
                    case Observed(evidence=evidence):
                        child.send(self._record(at, Observation(evidence=evidence), times))
                    case Troubled(trouble=trouble, message=message):
                        seen = Observation(trouble=trouble, message=message[:_LONGEST_MESSAGE])
                        child.send(self._record(at, seen, times))
                    case Done() if self._is_scenario(at):
                        return
                    case None:
                        pass
                    case _:
                        raise Crashed(SCRIBBLED)
        except Crashed as crash:
            self._charge(at, times := child.times - start)
            self._blame(at, "crashed", str(crash), times)

    def _may_follow(self, began: Began, at: Began) -> bool:
        in_order = (began.step, began.statement) >= (at.step, at.statement)
        return in_order and began.step < len(self._job.steps) and began not in self._skipped

    def _is_scenario(self, at: Began) -> bool:
        return isinstance(self._job.steps[at.step], Observe)

    def _charge(self, at: Began, times: Times) -> None:
        if not self._is_scenario(at):
            self._seconds_left -= times.used

    def _ran_out(self, at: Began, times: Times, lines: str) -> bool:
        if times.stalled > self._limits.stalled_seconds:
            self._blame(at, "held", "was held up by the machine", times)
        elif times.used <= (seconds := self._seconds_for(at)):
            return False
        elif self._is_scenario(at):
            seen = Observation(trouble="timeout", message=out_of_time(seconds) + lines)
            self._record(at, seen, times)
        else:
            self._blame(at, "timeout", f"was stopped after {seconds:g} seconds", times)
        return True

    def _seconds_for(self, at: Began) -> float:
        if self._is_scenario(at):
            return self._limits.scenario_seconds
        # One endless function is often called many times, so patience shrinks with each hang.
        hangs = sum(
            (each.step, each.statement) < (at.step, at.statement)
            for each in self._skipped
            if each in self._failures and self._failures[each].trouble == "timeout"
        )
        return self._limits.statement_seconds / min(1 + hangs, 5)

    def _blame(self, at: Began, trouble: Trouble, what: str, times: Times) -> None:
        step = self._job.steps[at.step]
        if isinstance(step, Observe):
            message = _TOO_SLOW if trouble == "held" else f"Your code {what}."
            self._record(at, Observation(trouble=trouble, message=message), times)
            return
        source = step.source if isinstance(step, RunCell) else ""
        line = preview_of("".join(source.split("\n")[at.line - 1 : at.line]))
        what = f"{what}.\nYour line {at.line}: {line}" if line else f"{what}."
        self._note(at, trouble, what, _is_doubtful(trouble, times))
        self._skipped.append(at)

    def _note(self, at: Began, trouble: Trouble, what: str, doubtful: bool = False) -> None:
        if not isinstance(step := self._job.steps[at.step], Observe):
            self._failures[at] = _Failure(trouble, f"{step.label} {what}", doubtful)

    def _record(self, at: Began, seen: Observation, times: Times) -> Judged:
        step = self._job.steps[at.step]
        if not isinstance(step, Observe):
            raise Crashed(SCRIBBLED)
        if seen.get("trouble") == "missing" and (cause := self._why_missing(step.exercise)):
            seen = Observation(trouble=cause.trouble, message=f"{seen['message']} {cause.message}")
        result = Result(self._judge(step.exercise, seen))
        if foreign := self._why_foreign(result.verdict, seen):
            held = Observation(trouble="held", message=foreign)
            result = Result(self._judge(step.exercise, held), foreign=True)
        elif not result.verdict.passed:
            result = self._doubted(result.verdict, seen, times)
        # Of equal results, the later one is more likely to be about the student's last try.
        earlier = self.results.get(step.exercise, result)
        best = max(result, earlier, key=lambda each: each.rank)
        doubtful = not best.verdict.passed and (result.doubtful or earlier.doubtful)
        self.results[step.exercise] = replace(best, doubtful=doubtful)
        return Judged(passed=best.verdict.passed)

    def _why_foreign(self, verdict: Verdict, seen: Observation) -> str | None:
        cases, ids = exercise_named(verdict.exercise).cases, self._submission.student_ids
        was_judged = verdict.status in ("passed", "failed")
        if not (cases and ids and was_judged):
            return None
        return cases.not_theirs(seen["evidence"], ids, self._submission.class_ids)

    def _why_missing(self, exercise_id: str) -> _Failure | None:
        in_its_cells = (
            failure
            for at, failure in self._failures.items()
            if isinstance(step := self._job.steps[at.step], RunCell) and exercise_id in step.roles
        )
        return self._needs[0] if self._needs else next(in_its_cells, None)

    def _doubted(self, verdict: Verdict, seen: Observation, times: Times) -> Result:
        """What becomes of a verdict that is no pass, given all that went on around it."""
        looped = verdict.status == "timeout" and times.working > times.waiting
        stalled = times.starved or any(each.trouble == "held" for each in self._needs)
        failures = [each.message for each in self._needs]
        if stalled and not looped:
            cause: str | None = _TOO_SLOW
        else:
            cause = graders_limit_in(json.dumps(seen), failures, self._submission.python)
        doubtful = (
            (stalled and not looped)
            or ("evidence" in seen and gave_up_waiting(seen["evidence"]))
            or ("trouble" in seen and not self._needs and _is_doubtful(seen["trouble"], times))
            or any(each.doubtful for each in self._needs)
        )
        if cause:
            verdict = self._judge(verdict.exercise, Observation(trouble="held", message=cause))
        return Result(verdict, doubtful)

    def _judge(self, exercise_id: str, seen: Observation) -> Verdict:
        return judge(exercise_named(exercise_id), self._job.seeds[exercise_id], seen)


def _is_doubtful(trouble: Trouble, times: Times) -> bool:
    """CPU time is the same on a busy machine, so code that used it up needs no second try."""
    return trouble in ("crashed", "held") or (
        trouble == "timeout" and times.waiting > times.working
    )
