"""Runs a scenario beside the learner's code. Its product, an observation, is plain JSON."""

import ctypes
import json
import sys
import threading
import traceback
from typing import Any, Literal, TypedDict

from autograder.judging.attempts import TimeIsUp, describe, learners_line
from autograder.judging.exercise import Evidence, Exercise, Namespace
from cleanwindow.messages import plain
from cleanwindow.testing.offline import real_requests_blocked

TIME_LIMIT = 20.0

Trouble = Literal["missing", "error", "timeout", "crashed", "held"]
"""Work is "held" for a person when the machine or the grader may be at fault. It has no score."""


class Observation(TypedDict, total=False):
    """Either the evidence, or the trouble that left none and a message about it."""

    evidence: Evidence
    trouble: Trouble
    message: str


def observe(
    exercise: Exercise[Any], namespace: Namespace, seed: int, time_limit: float = TIME_LIMIT
) -> Observation:
    if missing := [name for name in exercise.names if name not in namespace]:
        message = f"{' and '.join(missing)} must be defined. Run the cell with your answer first."
        return Observation(trouble="missing", message=message)

    outcome: list[Observation] = []

    def run() -> None:
        try:
            evidence = exercise.scenario(namespace, seed)
            outcome.append(Observation(evidence=json.loads(json.dumps(evidence, default=plain))))
        except BaseException as error:
            outcome.append(Observation(trouble="error", message=describe(error)))

    # A thread of its own can be abandoned, and has no event loop, so asyncio.run works in Jupyter.
    thread = threading.Thread(target=run, daemon=True)
    with real_requests_blocked():
        thread.start()
        try:
            thread.join(time_limit)
            if outcome:
                return outcome[0]
            message = f"Stopped after {time_limit:g} seconds. Is there a loop or wait with no end?"
            return Observation(trouble="timeout", message=message + _position_of(thread))
        finally:
            _stop(thread)


def _position_of(thread: threading.Thread) -> str:
    frame = sys._current_frames().get(thread.ident or 0)
    return learners_line(traceback.extract_stack(frame)) if frame else ""


def _stop(thread: threading.Thread) -> None:
    if thread.is_alive():
        ident = ctypes.c_ulong(thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(TimeIsUp))
        thread.join(1)
