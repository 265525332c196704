"""The child's process: its pipes, its folder and its life."""

import gc
import json
import os
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

from autograder.judging.exercise import exercise_named
from autograder.runner.protocol import Done, Job, Ready
from autograder.runner.shell import Shell
from autograder.runner.worker import Worker
from cleanwindow import Toolbox, connect, run_loop
from cleanwindow.messages import plain
from cleanwindow.testing.offline import real_requests_blocked


def main() -> NoReturn:
    """The entry of a process that was started for one job, with its pipes as stdin and stdout."""
    settings = json.loads(sys.argv[1])
    grader = psutil.Process(settings["grader"])
    threading.Thread(target=_die_after, args=(grader,), daemon=True).start()
    shell = Shell()
    for exercise_id in settings["exercises"]:
        exercise_named(exercise_id)
    warm_up()
    with real_requests_blocked(network=True):
        serve(shell, os.dup(0), os.dup(1), Path.cwd())


def warm_up() -> None:
    """The SDK imports and builds much on first use, which must not count as the learner's time."""
    messages = [{"role": "user", "content": "Where is `Shell` defined?"}]
    plain(run_loop(connect(), messages, Toolbox(Path(__file__).parent), max_turns=2))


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
        with os.fdopen(job_pipe, "rb") as jobs, os.fdopen(event_pipe, "wb") as events:
            Ready().send(events)
            job = Job.model_validate(json.loads(jobs.readline()))
            Worker(job, shell, jobs, events).run()
            Done().send(events)
    finally:
        os._exit(0)


def _die_after(grader: psutil.Process) -> None:
    grader.wait()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
    os._exit(1)
