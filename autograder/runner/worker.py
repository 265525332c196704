"""The child's work: runs one job's cells and scenarios, and reports each step before taking it."""

import ast
import json
import linecache
import math
import threading
from itertools import count
from typing import IO, cast

from autograder.judging.exercise import exercise_named
from autograder.judging.observe import Observation, no_case, observe
from autograder.judging.wording import describe, error_watchers
from autograder.notebooks.cells import names_defined
from autograder.notebooks.statements import ANY_NAME, DEFINITIONS, Statement, needed
from autograder.runner.causes import cause_of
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


class Worker:
    def __init__(self, job: Job, shell: Shell, answers: IO[bytes], events: IO[bytes]) -> None:
        self._job, self._shell, self._answers, self._events = job, shell, answers, events
        self._waiting = dict(job.seeds)
        self._statements: list[Statement] = []
        self._failed: dict[Statement, Began] = {}
        self._too_early: dict[Statement, tuple[str, str]] = {}
        """For each that failed because a name was not defined, that name and its own filename."""
        self._observed_after: dict[str, int] = {}
        """For each exercise, how many statements had run when its scenario last did."""
        self._watching = False

    def run(self) -> None:
        self._shell.watch_errors(self._error_in_scenario)
        error_watchers.append(self._error_in_scenario)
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
        last = self._observed_after.pop(exercise_id, None)
        is_news = missing or last is None or _may_change_earlier_code(self._statements, last)
        if not missing:
            self._observed_after[exercise_id] = len(self._statements)
        if not self._begin(at) or not is_news:
            return True
        threads = set(threading.enumerate())
        behind = needed(self._statements, exercise.names, namespace) if self._failed else []
        Needs(failed=[self._failed[each] for each in behind if each.failed]).send(self._events)
        if missing:
            seen = Observation(trouble="missing", message=f"Nothing defines {missing}.")
            seen = no_case(exercise, namespace) or seen
        else:  # The grader keeps the time.
            self._watching = True
            seen = observe(exercise, namespace, self._waiting[exercise_id], math.inf, self._is_slow)
            self._watching = False
        (Observed if "evidence" in seen else Troubled).model_validate(seen).send(self._events)
        if Judged.model_validate(json.loads(self._answers.readline())).passed:
            del self._waiting[exercise_id]
        # Work left half done could slow or spoil the rest, which then gets a new process.
        return bool(self._waiting) and threads.issuperset(threading.enumerate())

    def _is_slow(self, lines: str) -> None:
        Slow(lines=lines).send(self._events)

    def _error_in_scenario(self, error: BaseException) -> None:
        """Only the first that the machine may have caused is of interest."""
        if self._watching and (cause := cause_of(error, self._job.python, top_level=False)):
            self._watching = False
            Raised(error=describe(error), cause=cause).send(self._events)

    def _error_at_top_level(self, error: BaseException) -> None:
        text = describe(error)
        if isinstance(error, SyntaxError) and str(error.filename).startswith("<step "):
            line = preview_of(linecache.getline(str(error.filename), error.lineno or 0))
            text = f"{type(error).__name__}: {error.msg}\nYour line {error.lineno}: {line}"
        cause = cause_of(error, self._job.python, top_level=True)
        Raised(error=text, cause=cause).send(self._events)

    def _run_cell(self, source: str, step: int) -> None:
        at, filename = Began(step=step), f"<step {step}>"
        parsed = None
        if self._begin(at):
            try:
                parsed = {n: Statement(n) for n in self._shell.statements_in(source, filename)}
            except Exception as error:
                self._error_at_top_level(error)
        if parsed is None:
            whole_cell = Statement(ast.Pass())
            whole_cell.binds = names_defined(source)
            self._add(whole_cell, at, failed=True)
        for number, (node, statement) in enumerate((parsed or {}).items()):
            at = Began(step=step, statement=number, line=node.lineno)
            self._add(statement, at, failed=not self._run_statement(statement, filename, at))

    def _run_again(self, step: int) -> None:
        """Each statement that now runs may define what an earlier one lacks."""
        for number in count():
            ready = (e for e, (name, _) in self._too_early.items() if name in self._shell.namespace)
            if not (early := next(ready, None)):
                return
            name, filename = self._too_early.pop(early)
            later = self._statements[self._statements.index(early) + 1 :]
            targets = early.binds or early.alters - {name}
            if not targets or targets.difference(*(each.binds for each in later if each.replaces)):
                at, again = Began(step=step, statement=number), Statement(early.node)
                self._add(again, at, failed=not self._run_statement(again, filename, at))

    def _run_statement(self, statement: Statement, filename: str, at: Began) -> bool:
        """Whether it ran to its end."""
        if not self._begin(at):
            return False
        try:
            self._shell.run(cast(ast.stmt, statement.node), filename)
        except BaseException as error:
            self._error_at_top_level(error)
            name = error.name if isinstance(error, NameError) else None
            if name and name not in self._shell.namespace:
                self._too_early[statement] = name, filename
            return False
        return True

    def _add(self, statement: Statement, at: Began, failed: bool) -> None:
        statement.failed = failed
        self._statements.append(statement)
        if failed:
            self._failed[statement] = at

    def _begin(self, at: Began) -> bool:
        if at in self._job.skipped:
            return False
        at.send(self._events)
        return True


def _may_change_earlier_code(statements: list[Statement], start: int) -> bool:
    """Whether those from `start` on do more than define names that the earlier ones never use."""
    used = {ANY_NAME}.union(*(e.binds | e.reads | e.reads_later for e in statements[:start]))
    return any(each.binds & used or not _only_defines(each.node) for each in statements[start:])


def _only_defines(node: ast.AST) -> bool:
    match node:
        case ast.Import() | ast.ImportFrom():
            return True
        case ast.Assign([ast.Name()], value) | ast.AnnAssign(ast.Name(), value=value):
            return not isinstance(value, ast.Call | ast.Await)
        case ast.Expr(ast.Constant() | ast.Call(ast.Name("check" | "hint"))):
            return True
    return isinstance(node, DEFINITIONS) and not node.decorator_list
