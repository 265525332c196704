"""Tests that the harness of the learner's case keeps its promises, and no longer leaks."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from autograder.exercises.lesson10_leaks._cases import Case, id_key
from autograder.exercises.lesson10_leaks._trial import (
    ENDING,
    LATER,
    ORDINARY,
    QUERIES,
    Dispatch,
    Trial,
    probed,
)
from autograder.judging import Exercise, shown
from autograder.judging.exercise import Cases, Check, Evidence, Hints, Scenario
from cleanwindow.messages import strings_in

POINTS = 12
_QUESTIONS = (
    "Follow one dispatch that goes well. What goes into the first request, what goes into the "
    "report, and what else does the main agent hold?",
    "In how many ways can the subagent's loop end? What does the harness do after each?",
    "What does the harness still hold when a dispatch is over? And is `dispatch` the only way in?",
)


def _first(evidence: Evidence) -> Trial:
    return trials.runs(evidence)[0]


def _checks(evidence: Evidence) -> Sequence[Check]:
    """The case's leaks share the points. Where it has none, a new one costs them all."""
    case, (promises, *checks) = _first(evidence).case, exercise.checks
    count = len(case.leaks) if case else len(checks)
    guards = [promises, *(replace(check, points=0) for check in checks[count:])]
    return guards + [replace(c, points=POINTS // count, requires=guards) for c in checks[:count]]


def _hints(evidence: Evidence) -> Hints | None:
    """On the first of the case's own leaks that is still there."""
    runs = trials.runs(evidence)
    if not (case := runs[0].case) or any(map(_broken_promise, runs)):
        return None
    for group, leak in enumerate(case.leaks):
        if any(trial.leaks(group) for trial in runs):
            changes = difflib.ndiff(case.source([leak]).splitlines(), case.source(()).splitlines())
            lines = [f"`{line[2:].strip()}`" for line in changes if line.startswith("- ")]
            where = "\n".join([f"{leak.why} In the case as it was drawn, look at:", *lines])
            return _QUESTIONS[group], f"The leak happens {leak.path}.", where
    return None


def _not_theirs(evidence: Evidence, ids: Sequence[str], class_ids: Sequence[str]) -> str | None:
    if not (case := _first(evidence).case):
        return "The notebook has a CASE_ID that names no case."
    if not case.student:
        return f"The notebook has a practice case, {shown(case.id)}, which does not count in class."
    if id_key(case.student) in map(id_key, ids):
        return None
    if owners := [each for each in class_ids if id_key(each) == id_key(case.student)]:
        return f"The notebook has the case of a classmate, {owners[0]}."
    return f"The notebook has nobody's case: no one in the class has the id {shown(case.student)}."


exercise: Exercise = Exercise(
    id="case-file",
    title="Fix a harness that leaks",
    names=("CASE_ID", "SubagentHarness"),
    hints=(
        "Have you run the cell with your case? Does it still do all that its docstring promises?",
        "Run the probe's cell. It names each path that leaks, and shows what crossed.",
        "Build the report from the last reply only, and each subagent's window from its task only.",
    ),
    cases=Cases(_checks, _hints, _not_theirs),
)
trials: Scenario[Trial] = exercise.scenario(probed)


def _broken_promise(trial: Trial) -> str | None:
    if not (case := trial.case):
        return "CASE_ID does not name a case. Put its line back as it was drawn."
    if trial.error:
        return f"SubagentHarness(client, tools) raised {trial.error}"
    for run in trial.dispatches:
        if expected := _expected_of(case, run):
            return f"In the {run.situation}, {run.outcome}\nExpected {expected}."
        if not any(case.domain.rule in text for text in strings_in(run.exchanges)):
            return f"In the {run.situation}, the subagent was not sent SYSTEM: “{case.domain.rule}”"
    for finding in trial.findings:
        if finding["kind"] in ("unproven", "no_cap"):
            return finding["message"]
    if not all(query in trial.log for query in QUERIES.values()):
        return f"{case.log} lacks the inputs of the tool calls. It is no leak: no agent reads it."
    if "meter" in case.features and trial.meter != trial.tokens:
        return f"{case.meter} is {shown(trial.meter)}. The subagents used {trial.tokens}."
    retried = any(run.has_summary for run in trial.dispatches if run.path == "overloaded_retry")
    if "retry" in case.features and trial.name == "dispatch" and not retried:
        return "After an API error, the task was not tried once more."
    return None


def _expected_of(case: Case, run: Dispatch) -> str | None:
    if run.type != "str" or not run.value.startswith(case.label):
        return f"a report that starts with “{case.label}”"
    has_failed = case.failed in run.value
    if run.path in ("turn_cap", "max_tokens", "refusal", "overloaded"):
        # A harness may have got a final text out of the subagent after all.
        return None if run.has_summary or has_failed else f"a report that says {case.failed}"
    if run.path in ("finished", "last") and (not run.has_summary or has_failed):
        return f"the subagent's whole final text, and no {case.failed}"
    count = f"{len(QUERIES)} {case.domain.calls}"
    has_count = re.search(rf"\b{count}", run.value)
    if "footer" in case.features and run.path == "finished" and not has_count:
        return f"a report that says “{count}”"
    return None


def _symptom(trial: Trial, group: int) -> str | None:
    """What crossed. Finding the path is the exercise, so that is left to the probe and hints."""
    if not (leaks := trial.leaks(group)):
        return None
    symptom = leaks[0]["message"].partition(", ")[2]
    return symptom[0].upper() + symptom[1:]


@exercise.check("The harness keeps the promises in its docstring", on=trials)
def keeps_its_promises(trial: Trial) -> str | None:
    return _broken_promise(trial)


@exercise.check(
    "A dispatch that goes well leaks nothing", 4, on=trials, requires=[keeps_its_promises]
)
def ordinary_dispatch(trial: Trial) -> str | None:
    return _symptom(trial, ORDINARY)


@exercise.check("A bad ending adds no leak", 4, on=trials, requires=[keeps_its_promises])
def bad_ending(trial: Trial) -> str | None:
    return _symptom(trial, ENDING)


@exercise.check(
    "A later dispatch or a background job adds no leak", 4, on=trials, requires=[keeps_its_promises]
)
def later_dispatch(trial: Trial) -> str | None:
    return _symptom(trial, LATER)


@exercise.scorecard(on=trials)
def which_case(runs: list[Trial]) -> list[list[str]]:
    return [["Case"], [runs[0].case_id]] if runs[0].case_id else []
