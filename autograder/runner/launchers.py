"""Starts children: forked from a warm process on Linux, and afresh anywhere else."""

import json
import os
import site
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from autograder.runner.limits import Limits
from cleanwindow.errors import UserError
from cleanwindow.messages import Json

START_SECONDS = 600
_NEEDED_TO_START = ("SYSTEMROOT", "PATH") if os.name == "nt" else ("LD_LIBRARY_PATH",)


class Started(NamedTuple):
    process: psutil.Process
    jobs: IO[bytes]
    events: IO[bytes]


class Spawner:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._log = folder / "start.log"
        self._closed = False

    def start(self, folder: Path, exercise_ids: Sequence[str]) -> Started:
        self.require_open()
        pipe, settings = subprocess.PIPE, {"grader": os.getpid(), "exercises": list(exercise_ids)}
        process = self._python("child", settings, folder, stdin=pipe, stdout=pipe)
        return Started(process, process.stdin, process.stdout)

    def close(self) -> None:
        self._closed = True

    def require_open(self) -> None:
        """A child that ended because the grader did must not count against the learner."""
        if self._closed:
            raise self.failure()

    def failure(self) -> UserError:
        if self._closed:
            return UserError("Grading was stopped.")
        lines = self._log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        cause = lines[-1] if lines else "it was killed, or did not start in time"
        return UserError(f"The grading process failed: {cause}")

    def _python(self, module: str, settings: Json, folder: Path, **streams: Any) -> psutil.Popen:
        # Collecting garbage during the imports would only slow them.
        code = f"import gc; gc.disable(); from {__package__}.{module} import main; main()"
        with self._log.open("ab") as log:
            return psutil.Popen(
                [sys.executable, "-P", "-X", "utf8", "-c", code, json.dumps(settings)],
                cwd=folder,
                env=_clean_environment(folder),
                stderr=log,
                start_new_session=True,
                **streams,
            )


class Forker(Spawner):
    def __init__(
        self, folder: Path, limits: Limits, confined: bool, hidden: Sequence[Path]
    ) -> None:
        super().__init__(folder)
        settings = {"limits": asdict(limits), "confined": confined, "hidden": [*map(str, hidden)]}
        self._lock = threading.Lock()
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.settimeout(START_SECONDS)
        with theirs:
            self._warm = self._python(
                "warm", settings, folder, stdin=theirs, stdout=subprocess.DEVNULL
            )

    def start(self, folder: Path, exercise_ids: Sequence[str]) -> Started:
        request = json.dumps({"folder": str(folder), "exercises": list(exercise_ids)}).encode()
        (their_jobs, jobs), (events, their_events) = os.pipe(), os.pipe()
        try:
            with self._lock:
                socket.send_fds(self._socket, [request], [their_jobs, their_events])
                process = psutil.Process(int(self._socket.recv(32)))
        except (OSError, ValueError, psutil.Error):
            os.close(jobs)
            os.close(events)
            self._end_warm_process()  # A late answer would be taken for the next child's.
            raise self.failure() from None
        finally:
            os.close(their_jobs)
            os.close(their_events)
        return Started(process, os.fdopen(jobs, "wb"), os.fdopen(events, "rb"))

    def close(self) -> None:
        super().close()
        self._end_warm_process()
        self._socket.close()

    def require_open(self) -> None:
        super().require_open()
        if self._warm.poll() is not None:
            raise self.failure()

    def _end_warm_process(self) -> None:
        with suppress(psutil.Error):
            self._warm.kill()
        self._warm.wait()


def _clean_environment(home: Path) -> dict[str, str]:
    environment = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(home))
    environment |= {"MPLBACKEND": "agg", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    if site.ENABLE_USER_SITE:
        environment["PYTHONUSERBASE"] = site.getuserbase()
    checkout = Path(__file__).parents[2]
    if not checkout.name.endswith("-packages"):
        environment["PYTHONPATH"] = str(checkout)
    return environment
