"""The exercises in which subagents run side by side, on machines that pause or have no threads."""

import _thread
import ast
import asyncio
import itertools
import json
import threading
import time
from dataclasses import replace

import pytest
from anthropic.resources.messages import AsyncMessages
from support.bank import answers_to, assignment_with, grade, setup_of, solution_of

from autograder.course import LESSONS
from autograder.exercises.lesson06_fan_out import _waiting as waiting
from autograder.exercises.lesson09_capstone import _scorecard as scorecard
from autograder.judging import observe
from autograder.judging.exercise import exercise_named, gave_up_waiting
from autograder.judging.render import verdict_text
from autograder.judging.verdict import judge
from autograder.notebooks.assignments import source_of
from cleanwindow import MODEL, connect_async, ledger_of
from cleanwindow.mock.script import Reply
from cleanwindow.scripts.coordinator import slow
from cleanwindow.testing.threadless import run_async

ASK = {"model": MODEL, "max_tokens": 100, "messages": [{"role": "user", "content": "Hello."}]}
ANSWERS = {
    str(answer): answer
    for each in ("fan-out", "background-tasks", "capstone")
    for answer in answers_to(each, "right") + answers_to(each, "wrong")
}


@pytest.fixture
def no_threads(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)


@pytest.fixture
def clock(monkeypatch):
    """Stands in for the time module, in a process that uses no CPU."""

    class Clock:
        now = 0.0

        def perf_counter(self):
            return self.now

        def process_time(self):
            return 0.0

        def seconds_until(self, condition, step=waiting.TICK):
            start = self.now
            while not condition():
                self.now += step
            return self.now - start

    monkeypatch.setattr(waiting, "time", clock := Clock())
    return clock


def run_scenario(answer):
    namespace, exercise = {"__name__": __name__}, exercise_named(answer.exercise)
    exec(f"{setup_of(answer.exercise)}\n{answer.source}", namespace)
    observation = observe.run_scenario(exercise, namespace, 0)
    return observation["evidence"], judge(exercise, 0, observation)


def test_a_pause_uses_up_one_tick_of_patience(clock):
    timer = waiting.Timer()
    clock.now += 600
    assert not timer.runs_out() and not timer.has_settled() and not timer.gave_up
    assert clock.seconds_until(timer.runs_out) == pytest.approx(waiting.PATIENCE, abs=0.01)
    assert timer.gave_up


def test_a_machine_fifty_times_slower_gets_fifty_times_longer(clock):
    seconds = clock.seconds_until(waiting.Timer().runs_out, step=50 * waiting.TICK)
    assert seconds == pytest.approx(50 * waiting.PATIENCE, rel=0.01)


@pytest.mark.parametrize("sleep", [0.01, 0.1, 1])
def test_code_that_slept_before_a_request_is_given_time_to_do_so_again(clock, sleep):
    timer = waiting.Timer()
    clock.now += sleep
    timer.saw_request()
    assert clock.seconds_until(timer.has_settled) > sleep
    assert not timer.gave_up


@pytest.mark.parametrize(
    "name",
    [
        "fan-out/asyncio-with-a-semaphore",
        "fan-out/asyncio-batches-on-a-copy-of-the-client",
        "background-tasks/asyncio-tasks",
        "background-tasks/real-cancellation-and-tuple-ids",
        "capstone/asyncio-batches-with-a-text-report",
    ],
)
def test_a_right_async_answer_passes_with_no_threads(name, no_threads):
    scorecard._rivals.cache_clear()
    evidence, verdict = run_scenario(ANSWERS[name])
    assert verdict.passed, verdict_text(verdict)
    assert not gave_up_waiting(evidence)
    if verdict.scorecard:
        assert verdict.scorecard[2][:2] == ("Reference answer", "63 of 66")


@pytest.mark.parametrize(
    ("name", "gives_up"),
    [
        ("fan-out/awaits-one-by-one", True),
        ("fan-out/awaits-in-a-loop", False),
        ("fan-out/a-semaphore-each", False),
        ("fan-out/gather-raises", False),
        ("background-tasks/awaits-the-subagent", True),
        ("background-tasks/shielded-from-cancel", False),
        ("background-tasks/late-message-lost", False),
    ],
)
def test_a_wrong_async_answer_is_caught_with_no_threads(name, gives_up, no_threads, short_waits):
    answer = ANSWERS[name]
    evidence, verdict = run_scenario(answer)
    check = {each.id: each for each in verdict.checks}[answer.caught_by]
    assert check.judged and not check.passed and answer.says in check.message
    assert gave_up_waiting(evidence) is gives_up


@pytest.mark.parametrize("exercise_id", ["fan-out", "background-tasks", "capstone"])
def test_the_solution_and_the_starter_need_no_threads_and_no_patience(exercise_id, no_threads):
    answer = answers_to(exercise_id, "right")[0]
    starter = assignment_with(exercise_id).starter(exercise_id)
    for source, passes in (solution_of(exercise_id), True), (starter, False):
        evidence, verdict = run_scenario(replace(answer, source=source))
        assert verdict.passed is passes, verdict_text(verdict)
        assert not gave_up_waiting(evidence)


SHARED = """
SLOTS, LOCK, GO, TURNS = asyncio.Semaphore(2), asyncio.Lock(), asyncio.Event(), asyncio.Queue()
for turn in range(3):
    TURNS.put_nowait(turn)

async def wait_on_each(pause=0):
    turn = await TURNS.get()
    try:
        async with SLOTS, LOCK:
            GO.clear()
            asyncio.get_running_loop().call_soon(GO.set)
            await GO.wait()
            await asyncio.sleep(pause)
    finally:
        TURNS.put_nowait(turn)

async def crowd(pause=0):
    await asyncio.gather(*(wait_on_each(pause) for _ in range(4)))

def after_a_crowd(function):
    async def answer(*arguments):
        await crowd(pause())
        return await function(*arguments)
    return answer
"""
ENTRY = {
    "fan-out": "dispatch_all",
    "background-tasks": "BackgroundTasks.start",
    "capstone": "plan_migration",
}


def cell_with_locks(exercise_id):
    """The solution, which first waits on objects that were made at the top of its cell."""
    namespace, name = {"__name__": __name__, "pause": lambda: 0}, ENTRY[exercise_id]
    parts = (
        setup_of(exercise_id),
        SHARED,
        solution_of(exercise_id),
        f"{name} = after_a_crowd({name})",
    )
    exec("\n".join(parts), namespace)
    return namespace


def assert_passes(exercise_id, namespace):
    exercise = exercise_named(exercise_id)
    verdict = judge(exercise, 0, observe.observe(exercise, namespace, 0))
    assert verdict.passed, verdict_text(verdict)


@pytest.mark.parametrize("exercise_id", ENTRY)
def test_locks_at_the_top_of_a_cell_serve_the_kernel_and_every_check(exercise_id):
    namespace = cell_with_locks(exercise_id)

    async def kernel():
        for _ in range(2):
            await namespace["crowd"]()
            assert_passes(exercise_id, namespace)

    asyncio.run(kernel())


def test_locks_at_the_top_of_a_cell_need_no_threads(no_threads):
    namespace = cell_with_locks("fan-out")
    run_async(namespace["crowd"])
    assert_passes("fan-out", namespace)


def test_the_scorecard_is_made_inside_a_kernels_loop_with_no_threads(no_threads):
    async def cell():
        rows = scorecard._rivals.__wrapped__(0)
        await asyncio.sleep(0.001)  # The kernel's own loop goes on.
        return rows

    assert asyncio.run(cell())[0][:2] == ("Reference answer", "63 of 66")


def test_an_interrupted_check_gives_its_locks_back():
    namespace = cell_with_locks("capstone")

    def interrupt_while_they_are_held():
        asyncio.get_running_loop().call_later(0.01, _thread.interrupt_main)
        return 600

    namespace["pause"] = interrupt_while_they_are_held
    with pytest.raises(observe.CheckInterrupted):
        observe.observe(exercise_named("capstone"), namespace, 0)
    namespace["pause"] = lambda: 0
    assert_passes("capstone", namespace)


def test_a_serial_answer_with_a_plain_def_is_caught_without_waiting():
    evidence, verdict = run_scenario(ANSWERS["fan-out/serial"])
    assert any("only 1 at a time" in check.message for check in verdict.checks)
    assert not gave_up_waiting(evidence)


@pytest.mark.parametrize("lesson_id", ["06-fan-out", "09-capstone"])
def test_the_lesson_runs_with_no_threads(lesson_id, no_threads, capsys):
    cells = json.loads((LESSONS / f"{lesson_id}.ipynb").read_bytes())["cells"]
    source = "\n".join(source_of(cell) for cell in cells if cell["cell_type"] == "code")
    code = compile(source, lesson_id, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    run_async(lambda: eval(code, {}))
    assert "requests" in capsys.readouterr().out


def test_slow_requests_overlap_with_no_threads_and_are_billed_if_cancelled(no_threads):
    client = connect_async(script=slow(lambda request: Reply("Hello."), 600))
    ledger = ledger_of(client)

    async def main():
        tasks = [asyncio.create_task(client.messages.create(**ASK)) for _ in range(3)]
        while len(ledger.exchanges) < 3 and not any(task.done() for task in tasks):
            await asyncio.sleep(0)
        assert (len(ledger.exchanges), ledger.replies) == (3, [])

    run_async(main)
    assert len(ledger.replies) == 3


@pytest.mark.parametrize(
    "name", ["fan-out/asyncio-with-a-semaphore", "background-tasks/asyncio-tasks"]
)
def test_a_right_answer_outlasts_a_stall_that_is_longer_than_the_patience(
    name, short_waits, monkeypatch
):
    create, calls = AsyncMessages.create, itertools.count(1)

    async def stalling(self, **request):
        if next(calls) == 3:
            await asyncio.sleep(0.01)
            time.sleep(2 * waiting.PATIENCE)  # It stops the only event loop, as a pause would.
            await asyncio.sleep(0.01)
        return await create(self, **request)

    monkeypatch.setattr(AsyncMessages, "create", stalling)
    evidence, verdict = run_scenario(ANSWERS[name])
    assert verdict.passed, verdict_text(verdict)
    assert not gave_up_waiting(evidence)


@pytest.mark.parametrize(
    "name", ["fan-out/unbounded-threads", "background-tasks/ids-are-used-again"]
)
def test_a_check_leaves_no_thread_waiting(name, short_waits):
    answer = ANSWERS[name]
    for source in solution_of(answer.exercise), answer.source:
        before = set(threading.enumerate())
        grade(answer.exercise, source)
        for thread in set(threading.enumerate()) - before:
            thread.join(5)
            assert not thread.is_alive(), thread
