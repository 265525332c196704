"""Finding where the learner's code is stuck, and stopping the threads that run it."""

import asyncio
import ctypes
import gc
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import suppress
from types import CoroutineType
from typing import TypeVar

from autograder.judging.wording import TimeIsUp, learners_line

T = TypeVar("T")

_MOST_LINES = 3
_TRIES = 10
_BETWEEN_TRIES = 0.1


def threads_besides(earlier: set[threading.Thread]) -> list[threading.Thread]:
    """The newest first: an older one is often only waiting for them."""
    return [thread for thread in reversed(threading.enumerate()) if thread not in earlier]


def stuck_lines(earlier: set[threading.Thread]) -> str:
    """The learner's lines at which the new threads stand, or else their coroutines."""
    current = sys._current_frames()
    frames = filter(None, (current.get(thread.ident or 0) for thread in threads_besides(earlier)))
    lines = [learners_line(traceback.extract_stack(frame)) for frame in frames]
    if not any(lines):
        lines = waiting_lines()
    return "".join(list(dict.fromkeys(filter(None, lines)))[:_MOST_LINES])


def waiting_lines() -> list[str]:
    """The learner's lines at which coroutines wait, the newest first."""
    waiting = (each.cr_frame for each in reversed(list(_all(CoroutineType))) if each.cr_await)
    lines = (learners_line(traceback.extract_stack(frame, 1)) for frame in waiting if frame)
    return list(filter(None, lines))


def stop_threads(earlier: set[threading.Thread]) -> bool:
    """Whether all new threads ended. One that waits for a lock cannot be reached."""
    loops = list(_all(asyncio.BaseEventLoop))
    for _ in range(_TRIES):  # A pool's worker survives the exception, and takes its next job.
        if not (threads := threads_besides(earlier)):
            break
        for thread in threads:
            ident = ctypes.c_ulong(thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(TimeIsUp))
        for loop in loops:
            with suppress(RuntimeError):  # It is closed.
                loop.call_soon_threadsafe(int)  # A sleeping loop would not notice.
        with suppress(RuntimeError):  # It has not quite started.
            threads[-1].join(_BETWEEN_TRIES)
    return not threads_besides(earlier)


def _all(kind: type[T]) -> Iterator[T]:
    return (each for each in gc.get_objects() if issubclass(type(each), kind))
