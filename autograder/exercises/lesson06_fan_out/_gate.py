"""A gate at which the mock holds requests, so that a scenario decides who goes next."""

import threading
from collections.abc import Callable, Iterator

from autograder.exercises.lesson06_fan_out._waiting import TICK


class Gate:
    """Holds each name until it is released. From then on that name walks through.

    Each held request calls `on_tick` as it waits, one at a time. So a scenario can act while the
    learner's code has control, and needs no thread or task of its own for that.
    """

    def __init__(self, on_tick: Callable[[], None]) -> None:
        self.held: list[str] = []
        self.released: list[str] = []
        self.most_held = 0
        self.is_open = False
        self._on_tick = on_tick
        self._lock = threading.RLock()

    def hold(self, name: str) -> Iterator[float]:
        """The `pauses` for a reply."""
        with self._lock:
            if self._stops(name):
                self.held.append(name)
                self.most_held = max(self.most_held, len(self.held))
        while self._stops(name):
            yield TICK
            with self._lock:
                if self._stops(name):
                    self._on_tick()

    def release(self, name: str) -> None:
        with self._lock:
            self.held = [each for each in self.held if each != name]
            self.released.append(name)

    def open(self) -> None:
        self.is_open = True

    def _stops(self, name: str) -> bool:
        return not self.is_open and name not in self.released
