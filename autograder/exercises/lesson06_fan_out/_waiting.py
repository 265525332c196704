"""Waiting for the learner's code, in a way that a slow or paused machine does not cut short."""

import threading
import time

TICK = 0.002
PATIENCE = 3.0
_PATIENCE_AFTER_GIVING_UP = 0.3
SETTLING = 0.03
_LONGEST_ALLOWANCE = 2.0


class Timer:
    """Measures how long the mock has seen nothing, for those who ask it once every TICK.

    From one question to the next it counts a TICK at most. So a pause of the process counts for
    nothing, and work that keeps the asker waiting counts for little.

    Code that slept before one request may do so before the next. So the timer notes the longest
    such sleep, and allows for it before it starts to count.
    """

    def __init__(self) -> None:
        self.gave_up = False
        self._lock = threading.Lock()
        self._counted, self._asked = 0.0, time.perf_counter()
        self._allowance = 0.0
        self.restart()

    def now(self) -> float:
        with self._lock:
            asked, self._asked = self._asked, time.perf_counter()
            self._counted += min(self._asked - asked, TICK)
            return self._counted

    def restart(self) -> None:
        self._since, self._wall, self._cpu = self.now(), time.perf_counter(), time.process_time()

    def saw_request(self) -> None:
        slept = (time.perf_counter() - self._wall) - (time.process_time() - self._cpu)
        needed = 2 * slept - SETTLING
        self._allowance = min(max(self._allowance, needed), _LONGEST_ALLOWANCE)
        self.restart()

    def has_settled(self, seconds: float = SETTLING) -> bool:
        """Whether a request that was on its way would have arrived by now."""
        return self._silence() >= seconds

    def runs_out(self, since: float | None = None) -> bool:
        """Whether to give up on something that a right answer is sure to do.

        It counts from the last request or restart, or else from `since`, a value of `now`.
        """
        waited = self._silence() if since is None else self.now() - since
        if waited < (_PATIENCE_AFTER_GIVING_UP if self.gave_up else PATIENCE):
            return False
        self.gave_up = True
        return True

    def _silence(self) -> float:
        now = self.now()
        if time.perf_counter() < self._wall + self._allowance:
            self._since = now
        return now - self._since
