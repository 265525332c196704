"""The grader's side of one child: its events, its limits and its end."""

import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from autograder.runner.launchers import START_SECONDS, Spawner
from autograder.runner.limits import MB, Limits, excess
from autograder.runner.protocol import LONGEST_EVENT, Event, Job, Message, Ready, event_from
from autograder.runner.stopwatch import LOOK_EVERY, Stopwatch

SCRIBBLED = "wrote into the grader's pipe"
_ENDED = "ended the Python process"


class Crashed(Exception):
    """Its message completes the sentence "Your code ..."."""


class Child:
    def __init__(self, launcher: Spawner, job: Job, limits: Limits, alone: bool) -> None:
        """`alone` says that the child cannot start processes, which saves looking for them."""
        self._launcher, self._job, self._limits, self._alone = launcher, job, limits, alone
        self._lines: queue.Queue[bytes] = queue.Queue(maxsize=2)
        self._next_look = 0.0
        self.stopwatch = Stopwatch()
        self._over = False

    def __enter__(self) -> "Child":
        self._launcher.require_open()
        self._folder = Path(tempfile.mkdtemp(dir=self._launcher.folder))
        self._started = self._launcher.start(self._folder, list(self._job.seeds))
        self._seen = {self._started.process}
        threading.Thread(target=self._read, daemon=True).start()
        try:
            deadline = time.monotonic() + START_SECONDS
            while not isinstance(self.next_event(), Ready):
                if time.monotonic() > deadline:
                    raise Crashed
            self.stopwatch.look(self._family())
            self.stopwatch.restart()
            self._job.send(self._started.jobs)
        except BaseException as error:
            self.__exit__()
            if isinstance(error, Crashed | OSError):
                raise self._launcher.failure() from None
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._over = True
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        if sys.platform != "win32" and not self._alone:
            with suppress(OSError):  # Finds those whose parent has already ended.
                os.killpg(self._started.process.pid, signal.SIGKILL)
        with suppress(psutil.Error):
            self._started.process.wait(5)
        with suppress(OSError):
            self._started.jobs.close()
        remove(self._folder)

    def send(self, message: Message) -> None:
        with suppress(OSError):  # If it has ended, its next event says so.
            message.send(self._started.jobs)

    def next_event(self) -> Event | None:
        """None if there is none for a moment. Raises Crashed."""
        self._look()
        try:
            line = self._lines.get(timeout=LOOK_EVERY)
        except queue.Empty:
            return None
        if len(line) > LONGEST_EVENT:
            raise Crashed(f"returned or sent over {LONGEST_EVENT // MB} MB")
        if not line:
            self._launcher.require_open()
            raise Crashed(_ENDED)
        if event := event_from(line):
            return event
        raise Crashed(SCRIBBLED)

    def _look(self) -> None:
        if time.monotonic() >= self._next_look:
            self._launcher.require_open()
            self.stopwatch.look(family := self._family())
            if too_much := excess(self._limits, family, self._folder):
                raise Crashed(too_much)
            self._next_look = time.monotonic() + LOOK_EVERY

    def _family(self) -> Sequence[psutil.Process]:
        if not self._alone:
            with suppress(psutil.Error):
                self._seen.update(self._started.process.children(recursive=True))
            self._seen = {process for process in self._seen if process.is_running()}
        return list(self._seen)

    def _read(self) -> None:
        with self._started.events as events:
            while not self._over:
                line = events.readline(LONGEST_EVENT + 1)
                while not self._over:
                    with suppress(queue.Full):
                        self._lines.put(line, timeout=LOOK_EVERY)
                        break
                if not line:
                    return


def remove(folder: Path) -> None:
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.name == "posix" and folder.exists():  # Nested deeper than shutil can follow.
        subprocess.run(["rm", "-rf", "--", folder], check=False, capture_output=True)
