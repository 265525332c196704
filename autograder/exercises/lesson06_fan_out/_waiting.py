"""Waiting for an answer's threads: until something happens, or until nothing more can.

A busy machine makes a thread late, but never makes it look blocked, so load changes no verdict.
The time limits are for waits that prove nothing, such as a loop around time.sleep.
"""

import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from autograder.exercises.lesson06_fan_out._blocking import blocked_frames

PATIENCE = 5.0
_SETTLING = 2.0
_SETTLING_AGAIN = 0.05
_POLL = 0.001
_POLLS_TO_GIVE_UP = 150


class Watch:
    """Watches the thread that makes it, every thread started later, and those of thread pools."""

    def __init__(self) -> None:
        self._others = {
            thread
            for thread in threading.enumerate()
            if thread is not threading.current_thread() and not _in_a_pool(thread)
        }
        self._settling = _SETTLING

    def wait_until(self, condition: Callable[[], Any]) -> bool:
        """Whether `condition` came true before the threads all stuck, or patience ran out."""
        deadline, stuck = time.monotonic() + PATIENCE, 0
        while not condition():
            if stuck == _POLLS_TO_GIVE_UP or time.monotonic() > deadline:
                return False
            stuck = stuck + 1 if self._at_rest() else 0
        return True

    def settle(self) -> None:
        """Let the threads do all that they can. If they never rest, that is paid for once."""
        deadline = time.monotonic() + self._settling
        while not self._at_rest():
            if time.monotonic() > deadline:
                self._settling = _SETTLING_AGAIN
                return

    def _at_rest(self) -> bool:
        # One look could catch each thread asleep in turn, while they go on waking one another.
        before = self._look()
        time.sleep(_POLL)
        return before is not None and before == self._look()

    def _look(self) -> set[FrameType] | None:
        watched = set(threading.enumerate()) - self._others - {threading.current_thread()}
        return blocked_frames(watched, PATIENCE)


def _in_a_pool(thread: threading.Thread) -> bool:
    """Pools keep their threads from check to check: a learner's own, and the async client's."""
    runner = vars(thread).get("_target") or thread
    return getattr(runner, "__module__", "").startswith(("concurrent.futures.", "anyio."))
