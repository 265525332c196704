"""Runs a scenario beside the learner's code. Its product, an observation, is plain JSON."""

import asyncio
import json
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, TypedDict
from unittest import mock

from autograder.judging.exercise import Evidence, Exercise
from autograder.judging.runs import Namespace
from autograder.judging.threads import stop_threads, stuck_lines
from autograder.judging.wording import describe, learners_line
from cleanwindow.errors import NoTraceback
from cleanwindow.messages import plain
from cleanwindow.testing.offline import real_requests_blocked

TIME_LIMIT = 20.0
_TICK = 0.25
NO_CASE = "No case was drawn. Run your draw_case(...) call, and then run the cell that it fills."

Trouble = Literal["missing", "error", "timeout", "crashed", "held"]
"""Work is "held" for a person when the machine or the grader may be at fault. It has no score."""


class Observation(TypedDict, total=False):
    """Either the evidence, or the trouble that left none and a message about it."""

    evidence: Evidence
    trouble: Trouble
    message: str


class CheckInterrupted(NoTraceback, KeyboardInterrupt):
    def __init__(self, where: str) -> None:
        super().__init__(" · ".join(f"The check was interrupted.{where}".splitlines()))


def observe(
    exercise: Exercise,
    namespace: Namespace,
    seed: int,
    time_limit: float = TIME_LIMIT,
    while_slow: Callable[[str], None] | None = None,
) -> Observation:
    """`while_slow` is told, a few times a second, at which of its lines the code stands."""
    if observation := undefined_names(exercise, namespace):
        return observation

    outcome: list[Observation] = []
    finished = threading.Event()

    def run() -> None:
        outcome.append(run_scenario(exercise, namespace, seed))
        finished.set()

    # A thread of its own can be abandoned, and has no event loop, so asyncio.run works in Jupyter.
    earlier, thread = set(threading.enumerate()), threading.Thread(target=run, daemon=True)
    with real_requests_blocked():
        try:
            try:
                thread.start()
            except RuntimeError:  # This Python has no threads.
                return run_scenario(exercise, namespace, seed)
            waited = 0.0
            while waited < time_limit:
                start = time.monotonic()
                if finished.wait(_TICK):
                    thread.join()
                    return outcome[0]
                waited += min(time.monotonic() - start, 2 * _TICK)  # A pause does not count.
                if while_slow:
                    while_slow(stuck_lines(earlier))
        except KeyboardInterrupt:
            raise CheckInterrupted(_stop(earlier)) from None
        return Observation(trouble="timeout", message=out_of_time(time_limit) + _stop(earlier))


def no_case(exercise: Exercise, namespace: Namespace) -> Observation | None:
    if exercise.cases and not any(name in namespace for name in exercise.names):
        return Observation(trouble="missing", message=NO_CASE)
    return None


def undefined_names(exercise: Exercise, namespace: Namespace) -> Observation | None:
    if missing := [name for name in exercise.names if name not in namespace]:
        message = f"{' and '.join(missing)} must be defined. Run the cell with your answer first."
        return no_case(exercise, namespace) or Observation(trouble="missing", message=message)
    return None


def out_of_time(seconds: float) -> str:
    return f"Stopped after {seconds:g} seconds. Is there a loop or wait with no end?"


def graders_fault(error: BaseException) -> str:
    return f"The grader itself failed, so this has no score. {describe(error)}"


def run_scenario(exercise: Exercise, namespace: Namespace, seed: int) -> Observation:
    try:
        with _as_one_event_loop():
            evidence = exercise.play(namespace, seed)
        return Observation(evidence=json.loads(json.dumps(evidence, default=plain)))
    except BaseException as error:
        if learners_line(traceback.extract_tb(error.__traceback__)):
            return Observation(trouble="error", message=describe(error))
        return Observation(trouble="held", message=graders_fault(error))


def _as_one_event_loop() -> AbstractContextManager[object]:
    """A notebook has one loop, but a scenario needs its own. Locks and queues may serve both.

    asyncio ties each to the first loop that waits on it, and has no public way to undo that.
    """
    running_loop = staticmethod(asyncio.get_running_loop)
    return mock.patch("asyncio.mixins._LoopBoundMixin._get_loop", running_loop)


def _stop(earlier: set[threading.Thread]) -> str:
    lines = stuck_lines(earlier)
    if stop_threads(earlier):
        return lines
    return f"{lines}\nSome of its threads could not be stopped. Restart the kernel to end them."
