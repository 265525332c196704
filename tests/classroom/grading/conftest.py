from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from support.course_folder import ASSIGNMENT, enter_course
from support.marking import POINTS

from autograder.classroom.grading.grader import ClassGrader
from autograder.judging.verdict import CheckResult, Verdict
from autograder.notebooks.assignments import assignments, source_of
from autograder.runner import Outcome


@pytest.fixture
def runner_double(monkeypatch):
    """Runs no code. It passes all but a starter, holds what is in `holds`, and raises `flags`."""

    def verdict(exercise, cells):
        if exercise in double.holds:
            return Verdict(exercise, "", 0, "held", [], double.holds[exercise])
        (cell,) = (cell for cell in cells if cell["id"] == exercise)
        passed = source_of(cell) != assignments()[ASSIGNMENT].starter(exercise)
        check = CheckResult("all", "All", POINTS[exercise], passed)
        return Verdict(exercise, "", 0, "passed" if passed else "failed", [check])

    def grade(submission):
        double.runs += 1
        verdicts = [verdict(each, submission.cells) for each in submission.exercise_ids]
        return Outcome(verdicts, [], double.flags)

    double = SimpleNamespace(grade=grade, holds={}, flags=[], runs=0)
    monkeypatch.setattr(ClassGrader, "_runner", lambda *_: nullcontext(double))
    return double


@pytest.fixture
def course(tmp_path, monkeypatch, runner_double):
    return enter_course(tmp_path, monkeypatch)
