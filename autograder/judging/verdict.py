"""Judges an observation. Nothing here runs the learner's code."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from autograder.judging.exercise import Check, Evidence, Exercise
from autograder.judging.observe import Observation, Trouble, graders_fault
from cleanwindow.windows import Panel

Status = Literal["passed", "failed"] | Trouble


@dataclass(frozen=True)
class CheckResult:
    id: str
    title: str
    max_points: int
    passed: bool
    message: str = ""
    judged: bool = True
    """False if something that the check depends on failed first."""

    @property
    def points(self) -> int:
        return self.max_points if self.passed else 0


@dataclass(frozen=True)
class Verdict:
    exercise: str
    title: str
    seed: int
    status: Status
    checks: Sequence[CheckResult]
    message: str = ""
    """Why no check could be judged, if so."""
    picture: Sequence[Panel] = ()
    scorecard: Sequence[Sequence[str]] = ()

    @property
    def score(self) -> int:
        return sum(check.points for check in self.checks)

    @property
    def max_score(self) -> int:
        return sum(check.max_points for check in self.checks)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def held(self) -> bool:
        """If so, `score` means nothing, and `message` has the cause."""
        return self.status == "held"


def fresh_seed() -> int:
    return secrets.randbelow(1_000_000)


def judge(exercise: Exercise, seed: int, observation: Observation) -> Verdict:
    if "evidence" not in observation:
        return _unjudged(exercise, seed, observation["trouble"], observation["message"])
    try:
        return _judged(exercise, seed, observation["evidence"])
    except Exception as error:
        return _unjudged(exercise, seed, "held", graders_fault(error))


def _judged(exercise: Exercise, seed: int, evidence: Evidence) -> Verdict:
    results: dict[str, CheckResult] = {}
    for check in exercise.cases.checks(evidence) if exercise.cases else exercise.checks:
        if unmet := [results[each.id] for each in check.requires if not results[each.id].passed]:
            first = unmet[0]
            waiting = f"Not judged until “{first.title}” passes." if first.judged else first.message
            results[check.id] = _skipped(check, waiting)
        else:
            diagnosis = check.judge(seed, evidence)
            passed = diagnosis is None
            results[check.id] = CheckResult(
                check.id, check.title, check.points, passed, diagnosis or ""
            )
    passed = all(result.passed for result in results.values())
    return Verdict(
        exercise.id,
        exercise.title,
        seed,
        "passed" if passed else "failed",
        list(results.values()),
        picture=exercise.draw(evidence) if exercise.draw and not passed else (),
        scorecard=exercise.tabulate(evidence) if exercise.tabulate else (),
    )


def _unjudged(exercise: Exercise, seed: int, trouble: Trouble, message: str) -> Verdict:
    checks = [_skipped(check, message) for check in exercise.checks]
    return Verdict(exercise.id, exercise.title, seed, trouble, checks, message)


def _skipped(check: Check, message: str) -> CheckResult:
    return CheckResult(check.id, check.title, check.points, False, message, judged=False)
