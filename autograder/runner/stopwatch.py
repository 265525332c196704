"""Tells the time that code takes from the time that the machine keeps it waiting."""

import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

LOOK_EVERY = 0.05
_NOTICEABLE_STALL = 1.0
_HELD_UP = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP, psutil.STATUS_DISK_SLEEP)


class Stopwatch:
    def __init__(self) -> None:
        self._last_look, self._cpu = time.monotonic(), 0.0
        self.restart()

    def restart(self) -> None:
        self.working = 0.0
        """CPU seconds."""
        self.waiting = 0.0
        """Asleep by the code's own choice."""
        self.stalled = 0.0
        """Paused, or ready to run with no core to run on."""

    @property
    def used(self) -> float:
        return self.working + self.waiting

    @property
    def starved(self) -> bool:
        """The machine was slow enough to trip a timeout that the code sets for itself."""
        return self.stalled > max(_NOTICEABLE_STALL, 3 * self.used)

    def look(self, family: Sequence[psutil.Process]) -> None:
        """Call it every LOOK_EVERY. If a call comes late, the grader itself was held up."""
        now, cpu = time.monotonic(), 0.0
        for process in family:
            with suppress(psutil.Error):
                cpu += sum(process.cpu_times()[:2])
        worked = max(0.0, cpu - self._cpu)
        rest = max(0.0, now - self._last_look - worked)
        waited = 0.0 if any(map(_wants_to_run, family)) else min(rest, 2 * LOOK_EVERY)
        self._last_look, self._cpu = now, cpu
        self.working += worked
        self.waiting += waited
        self.stalled += rest - waited


def _wants_to_run(process: psutil.Process) -> bool:
    try:
        if not psutil.LINUX:  # Elsewhere, a process that sleeps is said to be running.
            return process.status() in _HELD_UP
        states = (psutil.Process(thread.id).status() for thread in process.threads())
        return any(state in (psutil.STATUS_RUNNING, *_HELD_UP) for state in states)
    except psutil.Error:
        return True  # A thread has just ended, so something is running.
