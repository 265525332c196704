"""The child's side: runs one job's cells and scenarios, and reports each step before taking it."""

import gc
import json
import linecache
import os
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, NoReturn

import psutil

from autograder.judging.attempts import describe
from autograder.judging.exercise import exercise_named
from autograder.judging.observe import Observation, observe
from autograder.runner.protocol import (
    Began,
    Done,
    Job,
    Observed,
    Raised,
    Ready,
    RunCell,
    Troubled,
)
from autograder.runner.shell import Shell
from cleanwindow.testing.offline import real_requests_blocked
from cleanwindow.windows import preview_of


def main() -> NoReturn:
    """The entry of a process that was started for one job, with its pipes as stdin and stdout."""
    grader = psutil.Process(json.loads(sys.argv[1])["grader"])
    threading.Thread(target=_die_after, args=(grader,), daemon=True).start()
    serve(Shell(), os.dup(0), os.dup(1), Path.cwd())


def serve(shell: Shell, job_pipe: int, event_pipe: int, folder: Path) -> NoReturn:
    gc.freeze()  # After a fork, a collection would copy every page that it looks at.
    gc.enable()
    os.chdir(folder)
    tempfile.tempdir = os.environ["TMPDIR"] = os.environ["HOME"] = str(folder)
    sys.path.append(str(folder))  # For a module that a cell writes with %%writefile.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    sys.stdout = sys.stderr  # It prints any character, where stdout would raise for some.
    try:
        with os.fdopen(event_pipe, "wb") as events, real_requests_blocked():
            Ready().send(events)
            with os.fdopen(job_pipe, "rb") as jobs:
                job = Job.model_validate(json.loads(jobs.readline()))
            _work_through(job, shell, events)
            Done().send(events)
    finally:
        os._exit(0)


def _work_through(job: Job, shell: Shell, events: IO[bytes]) -> None:
    if job.is_script:
        shell.become_module("answer")
    waiting = dict(job.seeds)
    for index, step in enumerate(job.steps):
        if isinstance(step, RunCell):
            _run_cell(step, index, job.skipped, shell, events)
        elif step.exercise in waiting:
            exercise = exercise_named(step.exercise)
            missing = " or ".join(name for name in exercise.names if name not in shell.namespace)
            if missing and not step.last_chance:
                continue
            Began(step=index).send(events)
            threads, seed = set(threading.enumerate()), waiting.pop(step.exercise)
            if missing:
                seen = Observation(trouble="missing", message=f"Nothing defines {missing}.")
            else:
                seen = observe(exercise, shell.namespace, seed, job.scenario_seconds)
            (Observed if "evidence" in seen else Troubled).model_validate(seen).send(events)
            # Work left half done could slow or spoil the rest, which then gets a new process.
            spoilt = seen.get("trouble") == "timeout" or set(threading.enumerate()) - threads
            if spoilt or not waiting:
                return


def _run_cell(
    cell: RunCell, step: int, skipped: list[Began], shell: Shell, events: IO[bytes]
) -> None:
    if (began := Began(step=step)) in skipped:
        return
    began.send(events)
    filename = f"<step {step}>"
    try:
        statements = shell.statements_in(cell.source, filename)
    except Exception as error:
        Raised(error=_explained(error)).send(events)
        return
    for number, statement in enumerate(statements):
        if (began := Began(step=step, statement=number, line=statement.lineno)) in skipped:
            continue
        began.send(events)
        try:
            shell.run(statement, filename)
        except BaseException as error:
            Raised(error=_explained(error)).send(events)


def _explained(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and str(error.filename).startswith("<step "):
        line = preview_of(linecache.getline(str(error.filename), error.lineno or 0))
        return f"{type(error).__name__}: {error.msg}\nYour line {error.lineno}: {line}"
    return describe(error)


def _die_after(grader: psutil.Process) -> None:
    grader.wait()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    os._exit(1)
