"""The child's work: runs one job's cells and scenarios, and reports each step before taking it."""

import ast
import json
import linecache
import math
import threading
from itertools import count
from typing import IO, NamedTuple

from autograder.judging.attempts import describe
from autograder.judging.exercise import exercise_named
from autograder.judging.observe import Observation, observe
from autograder.notebooks.cells import names_defined
from autograder.runner.dependencies import Dependencies, Statement
from autograder.runner.protocol import (
    Began,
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
from autograder.runner.shell import Shell
from cleanwindow.windows import preview_of


class _TooEarly(NamedTuple):
    """A statement that failed because `name` was not defined."""

    name: str
    node: ast.stmt
    filename: str
    statement: Statement


class Worker:
    def __init__(self, job: Job, shell: Shell, answers: IO[bytes], events: IO[bytes]) -> None:
        self._job, self._shell, self._answers, self._events = job, shell, answers, events
        self._waiting = dict(job.seeds)
        self._dependencies = Dependencies()
        self._too_early: list[_TooEarly] = []
        self._changes_seen: dict[str, int] = {}

    def run(self) -> None:
        if self._job.is_script:
            self._shell.become_module("answer")
        for index, step in enumerate(self._job.steps):
            if isinstance(step, RunCell):
                self._run_cell(step.source, index)
            elif not isinstance(step, Observe):
                self._run_again(index)
            elif step.exercise in self._waiting:
                goes_on = self._observe(step.exercise, Began(step=index))
                if not goes_on:
                    return

    def _observe(self, exercise_id: str, at: Began) -> bool:
        """Whether this process should go on with the job."""
        exercise, namespace = exercise_named(exercise_id), self._shell.namespace
        missing = " or ".join(name for name in exercise.names if name not in namespace)
        changes = -1 if missing else self._dependencies.changes
        is_news = missing or self._changes_seen.get(exercise_id) != changes
        self._changes_seen[exercise_id] = changes
        if not self._begin(at) or not is_news:
            return True
        threads = set(threading.enumerate())
        Needs(failed=self._dependencies.failures_behind(exercise.names)).send(self._events)
        if missing:
            seen = Observation(trouble="missing", message=f"Nothing defines {missing}.")
        else:  # The grader keeps the time.
            seen = observe(exercise, namespace, self._waiting[exercise_id], math.inf, self._is_slow)
        (Observed if "evidence" in seen else Troubled).model_validate(seen).send(self._events)
        if Judged.model_validate(json.loads(self._answers.readline())).passed:
            del self._waiting[exercise_id]
        # Work left half done could slow or spoil the rest, which then gets a new process.
        return bool(self._waiting) and threads.issuperset(threading.enumerate())

    def _is_slow(self, lines: str) -> None:
        Slow(lines=lines).send(self._events)

    def _run_cell(self, source: str, step: int) -> None:
        at, filename = Began(step=step), f"<step {step}>"
        statements = None
        if self._begin(at):
            try:
                statements = [
                    (node, Statement.of(node, Began(step=step, statement=number, line=node.lineno)))
                    for number, node in enumerate(self._shell.statements_in(source, filename))
                ]
            except Exception as error:
                Raised(error=_explained(error)).send(self._events)
        if statements is None:
            self._dependencies.add(Statement(at, names_defined(source), set(), failed=True))
        for node, statement in statements or []:
            self._run_statement(node, filename, statement)

    def _run_again(self, step: int) -> None:
        """Each statement that now runs may define what an earlier one lacks."""
        for number in count():
            ready = (each for each in self._too_early if each.name in self._shell.namespace)
            if not (early := next(ready, None)):
                return
            self._too_early.remove(early)
            if not self._dependencies.is_replaced(early.statement):
                at = Began(step=step, statement=number)
                self._run_statement(early.node, early.filename, Statement.of(early.node, at))

    def _run_statement(self, node: ast.stmt, filename: str, statement: Statement) -> None:
        statement.failed = True
        self._dependencies.add(statement)
        if self._begin(statement.at):
            try:
                self._shell.run(node, filename)
                statement.failed = False
            except BaseException as error:
                Raised(error=_explained(error)).send(self._events)
                name = error.name if isinstance(error, NameError) else None
                if name and name not in self._shell.namespace:
                    self._too_early.append(_TooEarly(name, node, filename, statement))

    def _begin(self, at: Began) -> bool:
        if at in self._job.skipped:
            return False
        at.send(self._events)
        return True


def _explained(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and str(error.filename).startswith("<step "):
        line = preview_of(linecache.getline(str(error.filename), error.lineno or 0))
        return f"{type(error).__name__}: {error.msg}\nYour line {error.lineno}: {line}"
    return describe(error)
