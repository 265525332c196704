"""Gets the best verdict for each exercise of one file, from as many children as that takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from autograder.judging.exercise import exercise_named, gave_up_waiting
from autograder.judging.observe import NO_CASE, Observation, Trouble, out_of_time
from autograder.judging.verdict import Verdict, judge
from autograder.notebooks.submission import Submission
from autograder.runner.limits import Limits
from autograder.runner.plan import steps_for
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
from autograder.runner.stopwatch import Stopwatch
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
    trouble: Trouble
    message: str
    doubtful: bool = False
    cause: str | None = None
    """Why the grading machine may be to blame for an error."""


class Supervisor:
    def __init__(
        self,
        submission: Submission,
        seeds: dict[str, int],
        limits: Limits,
        start: Callable[[Job], Child],
    ) -> None:
        self.results: dict[str, Result] = {}
        self._submission, self._seeds, self._limits, self._start = submission, seeds, limits, start
        self._steps = steps_for(submission, list(seeds))
        self._skipped: list[Began] = []
        self._failures: dict[Began, _Failure] = {}
        """Those of top-level statements."""
        self._behind: list[_Failure] = []
        """Those that the answer being observed depends on, or has met."""
        self._seconds_left = limits.cells_seconds

    @property
    def notes(self) -> list[str]:
        notes = [failure.message for failure in self._failures.values()]
        for name, result in self.results.items():
            if result.verdict.message == NO_CASE:  # Then each cell that uses the case fails too.
                notes = [f"{name}: no case was drawn.", *(e for e in notes if "NameError" not in e)]
        if len(notes) > MOST_NOTES:
            notes[MOST_NOTES:] = ["More statements failed."]
        return notes

    def run(self) -> None:
        while (seeds := self._unfinished()) and self._seconds_left > 0:
            job = Job(
                steps=self._steps,
                seeds=seeds,
                skipped=self._skipped,
                is_script=self._submission.is_script,
                python=self._submission.python,
            )
            with self._start(job) as child:
                self._charge(self._follow(child), child.stopwatch)
        for name in self._unfinished():
            message = (
                f"This has no score, as the file's other statements used up their "
                f"{self._limits.cells_seconds:g} seconds before the end."
            )
            self.results[name] = Result(self._held(name, message))

    def _unfinished(self) -> dict[str, int]:
        """The seeds of the exercises that have not passed, and have a chance left."""
        passed = {name for name, result in self.results.items() if result.verdict.passed}
        return {
            step.exercise: self._seeds[step.exercise]
            for index, step in enumerate(self._steps)
            if isinstance(step, Observe)
            and step.exercise not in passed
            and Began(step=index) not in self._skipped
        }

    def _follow(self, child: Child) -> Began:
        """Where the child stood when it ended, or had to be stopped."""
        at, clock, lines = Began(step=0), child.stopwatch, ""
        try:
            while self._seconds_left > 0:
                event = child.next_event()
                if self._ran_out(at, clock, lines):
                    break
                match event:
                    case Began() as began if self._may_follow(began, at):
                        self._charge(at, clock)
                        at, lines, self._behind = began, "", []
                        if self._is_scenario(at):
                            self._skipped.append(at)
                    case Raised(error=error, cause=cause):
                        self._note(at, "error", f"raised {error[:_LONGEST_MESSAGE]}", cause=cause)
                    case Needs(failed=failed):
                        self._behind = [self._failures[f] for f in failed if f in self._failures]
                    case Slow():
                        lines = event.lines[:_LONGEST_MESSAGE]
                    case Observed(evidence=evidence):
                        child.send(self._record(at, Observation(evidence=evidence), clock))
                    case Troubled(trouble=trouble, message=message):
                        seen = Observation(trouble=trouble, message=message[:_LONGEST_MESSAGE])
                        child.send(self._record(at, seen, clock))
                    case Done() if self._is_scenario(at):
                        break
                    case None:
                        pass
                    case _:
                        raise Crashed(SCRIBBLED)
        except Crashed as crash:
            self._blame(at, "crashed", str(crash), clock)
        return at

    def _may_follow(self, began: Began, at: Began) -> bool:
        in_order = (began.step, began.statement) >= (at.step, at.statement)
        return in_order and began.step < len(self._steps) and began not in self._skipped

    def _is_scenario(self, at: Began) -> bool:
        return isinstance(self._steps[at.step], Observe)

    def _charge(self, at: Began, clock: Stopwatch) -> None:
        if not self._is_scenario(at):
            self._seconds_left -= clock.used
        clock.restart()

    def _ran_out(self, at: Began, clock: Stopwatch, lines: str) -> bool:
        if clock.stalled > self._limits.stalled_seconds:
            self._blame(at, "held", "was held up by the machine", clock)
        elif clock.used <= (seconds := self._seconds_for(at)):
            return False
        elif self._is_scenario(at):
            seen = Observation(trouble="timeout", message=out_of_time(seconds) + lines)
            self._record(at, seen, clock)
        else:
            self._blame(at, "timeout", f"was stopped after {seconds:g} seconds", clock)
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

    def _blame(self, at: Began, trouble: Trouble, what: str, clock: Stopwatch) -> None:
        step = self._steps[at.step]
        if isinstance(step, Observe):
            message = _TOO_SLOW if trouble == "held" else f"Your code {what}."
            self._record(at, Observation(trouble=trouble, message=message), clock)
            return
        source = step.source if isinstance(step, RunCell) else ""
        line = preview_of("".join(source.split("\n")[at.line - 1 : at.line]))
        what = f"{what}.\nYour line {at.line}: {line}" if line else f"{what}."
        self._note(at, trouble, what, _is_doubtful(trouble, clock))
        self._skipped.append(at)

    def _note(
        self,
        at: Began,
        trouble: Trouble,
        what: str,
        doubtful: bool = False,
        cause: str | None = None,
    ) -> None:
        step, cause = self._steps[at.step], cause and cause[:_LONGEST_MESSAGE]
        if trouble == "error" and len(self._failures) + len(self._behind) >= _MOST_ERRORS:
            return
        if isinstance(step, Observe):
            self._behind.append(_Failure(trouble, f"Your code {what}", doubtful, cause))
        else:
            self._failures[at] = _Failure(trouble, f"{step.label} {what}", doubtful, cause)

    def _record(self, at: Began, seen: Observation, clock: Stopwatch) -> Judged:
        step = self._steps[at.step]
        if not isinstance(step, Observe):
            raise Crashed(SCRIBBLED)
        name, doubtful = step.exercise, _is_doubtful(seen.get("trouble"), clock)
        if seen.get("trouble") == "missing" and (why := self._why_missing(name)):
            seen = Observation(trouble=why.trouble, message=f"{seen['message']} {why.message}")
            doubtful = why.doubtful
        result = Result(judge(exercise_named(name), self._seeds[name], seen))
        if foreign := self._why_foreign(result.verdict, seen):
            result = Result(self._held(name, foreign), foreign=True)
        elif not result.verdict.passed:
            doubtful |= "evidence" in seen and gave_up_waiting(seen["evidence"])
            result = self._doubted(result.verdict, doubtful, clock)
        # Of equal results, the later one is more likely to be about the student's last try.
        earlier = self.results.get(name, result)
        best = max(result, earlier, key=lambda each: each.rank)
        doubtful = not best.verdict.passed and (result.doubtful or earlier.doubtful)
        self.results[name] = replace(best, doubtful=doubtful)
        return Judged(passed=best.verdict.passed)

    def _why_foreign(self, verdict: Verdict, seen: Observation) -> str | None:
        cases, ids = exercise_named(verdict.exercise).cases, self._submission.student_ids
        if not (cases and ids and verdict.status in ("passed", "failed")):
            return None
        return cases.not_theirs(seen["evidence"], ids, self._submission.class_ids)

    def _why_missing(self, exercise_id: str) -> _Failure | None:
        in_its_cells = (
            failure
            for at, failure in self._failures.items()
            if isinstance(step := self._steps[at.step], RunCell) and exercise_id in step.roles
        )
        return self._behind[0] if self._behind else next(in_its_cells, None)

    def _doubted(self, verdict: Verdict, doubtful: bool, clock: Stopwatch) -> Result:
        """What becomes of a verdict that is no pass, given all that went on around it."""
        looped = verdict.status == "timeout" and clock.working > clock.waiting
        stalled = clock.starved or any(each.trouble == "held" for each in self._behind)
        if stalled and not looped:
            return Result(self._held(verdict.exercise, _TOO_SLOW), doubtful=True)
        if excuse := next((each for each in self._behind if each.cause), None):
            message = f"This has no score, as {excuse.cause}. {excuse.message}"
            verdict = self._held(verdict.exercise, message)
        return Result(verdict, doubtful or any(each.doubtful for each in self._behind))

    def _held(self, exercise_id: str, message: str) -> Verdict:
        seen = Observation(trouble="held", message=message)
        return judge(exercise_named(exercise_id), self._seeds[exercise_id], seen)


def _is_doubtful(trouble: Trouble | None, clock: Stopwatch) -> bool:
    """CPU time is the same on a busy machine, so code that used it up needs no second try."""
    return trouble in ("crashed", "held") or (
        trouble == "timeout" and clock.waiting > clock.working
    )
