"""Trying the cases of case-file, for its tests and for benchmarks/cases.py."""

from autograder.course import COURSE
from autograder.exercises.lesson10_leaks._cases import case_named
from cleanwindow import Toolbox
from cleanwindow.testing import LeakProbe
from support.bank import grade


def practice_case(seed):
    return case_named(f"practice {1 + seed % 3}-{seed}")


def verdict_on(case, leaks, seed=0):
    return grade("case-file", case.source(leaks), seed)


def passed_off_as(case, other):
    """The fix of `other`, with only its CASE_ID changed."""
    return other.source(()).replace(f'"{other.id}"', f'"{case.id}"')


def probe_report(case, leaks, paths=None):
    """As a learner runs it: with a real tool, whose output has no markers."""
    namespace, probe = {"__name__": __name__}, LeakProbe()
    exec(case.source(leaks), namespace)
    harness = namespace["SubagentHarness"](probe.client, Toolbox(COURSE / "cleanwindow" / "mock"))

    def in_background(history, task):
        return harness.collect(harness.submit(history, task))

    dispatch = in_background if "background" in case.features else harness.dispatch
    return probe.run(dispatch, calls={"grep": {"pattern": "class Rejection"}}, paths=paths)
