"""A gate at which the scripted model holds requests, so that a scenario decides who goes next."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Gate:
    """Holds each name until it is released. From then on that name walks through."""

    def __init__(self) -> None:
        self.held: list[str] = []
        self.most_held = 0
        self.is_open = False
        self._released: set[str] = set()
        self._changed = threading.Condition()

    def hold(self, name: str) -> None:
        with self._changed:
            if self.is_open or name in self._released:
                return
            self.held.append(name)
            self.most_held = max(self.most_held, len(self.held))
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.is_open or name in self._released)

    def wait_for_arrival(self) -> bool:
        """Wait until something is held. False once the gate is open."""
        with self._changed:
            self._changed.wait_for(lambda: self.is_open or self.held)
            return not self.is_open

    def release(self, name: str) -> None:
        with self._changed:
            self._released.add(name)
            self.held = [each for each in self.held if each != name]
            self._changed.notify_all()

    def open(self) -> None:
        with self._changed:
            self.is_open = True
            self._changed.notify_all()


@contextmanager
def alongside(keeper: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
    """Run `keeper` in a thread during the block. Afterwards, `stop` must make it return."""
    thread = threading.Thread(target=keeper, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join()
