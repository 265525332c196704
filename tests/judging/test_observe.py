"""Stopping a check in the kernel, and faults of the grader's own."""

import _thread
import asyncio
import inspect
import threading
from functools import partial

import pytest

from autograder.judging import Exercise, Run, wording
from autograder.judging.observe import CheckInterrupted, observe
from autograder.judging.render import verdict_text
from autograder.judging.verdict import judge

IMPORTS = "import asyncio, threading\nfrom concurrent.futures import ThreadPoolExecutor\n"
STUCK = {
    "a pool": (
        "def spin(_):\n    while True: pass\n"
        "def answer():\n    with ThreadPoolExecutor(2) as pool: list(pool.map(spin, range(4)))",
        "Your line 4, in spin",
    ),
    "a coroutine": (
        "async def wait():\n    await asyncio.Event().wait()\n"
        "async def answer():\n    await asyncio.gather(wait())",
        "Your line 4, in wait",
    ),
}


def exercise_with(scenario):
    exercise = Exercise("made-up", "Made up", ("answer",), ("", "", ""))
    exercise.scenario(scenario)
    return exercise


@pytest.fixture(autouse=True)
def this_file_is_the_graders(monkeypatch):
    monkeypatch.setattr(wording, "_NOT_THE_LEARNERS", (*wording._NOT_THE_LEARNERS, __file__))


def calling(namespace, seed):
    answer = namespace["answer"]
    is_async = inspect.iscoroutinefunction(answer)
    yield Run("answer").watch(partial(asyncio.run, answer()) if is_async else answer)


def defined(source, **given):
    exec(compile(IMPORTS + source, "<cell>", "exec"), given)
    return given


@pytest.mark.parametrize(("source", "line"), STUCK.values(), ids=STUCK)
def test_a_stopped_check_points_at_the_stuck_line_and_leaves_no_thread(source, line):
    before = set(threading.enumerate())
    seen = observe(exercise_with(calling), defined(source), 0, time_limit=0.5)
    assert seen["trouble"] == "timeout" and line in seen["message"]
    assert "Restart" not in seen["message"] and set(threading.enumerate()) <= before


def test_a_thread_that_cannot_be_stopped_is_said():
    lock = threading.Lock()
    with lock:
        namespace = defined("def answer():\n    with lock: pass", lock=lock)
        seen = observe(exercise_with(calling), namespace, 0, time_limit=0.5)
    assert "Your line 4, in answer" in seen["message"] and "Restart the kernel" in seen["message"]


def test_an_interrupted_check_shows_one_line():
    before, source = set(threading.enumerate()), "def answer():\n    stop()\n    while True: pass"
    with pytest.raises(CheckInterrupted) as caught:
        observe(exercise_with(calling), defined(source, stop=_thread.interrupt_main), 0)
    (line,) = caught.value._render_traceback_()
    assert line.startswith("The check was interrupted.") and "\n" not in line
    assert set(threading.enumerate()) <= before


def test_a_check_needs_no_thread(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    seen = observe(exercise_with(calling), defined("async def answer(): return 7"), 0)
    assert seen["evidence"]["calling"][0]["value"] == 7


def test_a_crash_is_held_unless_the_learners_code_is_in_it():
    namespace = defined("def answer(): 1 / 0")
    theirs = exercise_with(lambda namespace, seed: namespace["answer"]())
    assert observe(theirs, namespace, 0)["trouble"] == "error"
    ours = exercise_with(lambda namespace, seed: 1 / 0)
    assert observe(ours, namespace, 0)["trouble"] == "held"

    ours.check("It crashes", 1, on=ours.scenarios)(lambda run: None)
    verdict = judge(ours, 0, {"evidence": {}})
    assert verdict.held and "The grader itself failed" in verdict.message
    assert "0 of 1" not in verdict_text(verdict)
