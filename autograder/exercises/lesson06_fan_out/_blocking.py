"""Tells from a thread's stack that it is blocked, and that nothing has yet been sent to wake it.

This reads the standard library's own frames. A wait that it does not know counts as running.
"""

import sys
import threading
from collections.abc import Iterable
from types import FrameType


def blocked_frames(threads: Iterable[threading.Thread], seconds: float) -> set[FrameType] | None:
    """The frames in which the threads wait, or None if one could go on unaided within `seconds`."""
    current = sys._current_frames()
    frames = [current.get(thread.ident or 0) for thread in threads]
    blocked = {frame for frame in frames if frame and _is_blocked(frame, seconds)}
    return blocked if len(blocked) == len(frames) else None


def _is_blocked(frame: FrameType, seconds: float) -> bool:
    match frame.f_globals.get("__name__"), frame.f_code.co_qualname:
        case "threading", "Condition.wait":  # Under every event, semaphore, queue and future.
            names = frame.f_locals
            waits = names.get("waiter") in names["self"]._waiters
        case "threading", "Thread.join" | "Thread._wait_for_tstate_lock":
            names = frame.f_locals
            waits = names.get("block", True) and names["self"] in threading.enumerate()
        case "concurrent.futures.thread", "_worker":
            names = frame.f_locals
            waits = "work_item" not in names and names["work_queue"].empty()
        case "selectors" | "asyncio.windows_events", _:
            return frame.f_back is not None and _is_idle_loop(frame.f_back, seconds)
        case _:
            return False
    return bool(waits) and _outlasts(names.get("timeout"), seconds)


def _is_idle_loop(frame: FrameType, seconds: float) -> bool:
    if frame.f_code.co_qualname != "BaseEventLoop._run_once":
        return _is_blocked(frame, seconds)
    return not frame.f_locals["self"]._ready and _outlasts(frame.f_locals["timeout"], seconds)


def _outlasts(timeout: float | None, seconds: float) -> bool:
    return timeout is None or timeout == -1 or timeout > seconds
