import asyncio
import queue
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import anyio.to_thread
import pytest
from support.bank import answers_to, grade, solution_of

from autograder.exercises.lesson06_fan_out import _waiting as waiting
from autograder.exercises.lesson06_fan_out._blocking import blocked_frames
from autograder.exercises.lesson06_fan_out._gate import Gate, alongside


def started(target):
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread


def becomes_blocked(thread):
    return waiting.Watch().wait_until(lambda: blocked_frames([thread], 5))


def waits():
    event, slots, box, future = threading.Event(), threading.Semaphore(0), queue.Queue(), Future()
    other, awaited = threading.Event(), Future()

    async def in_a_loop():
        await asyncio.wrap_future(awaited)

    return {
        "event": (event.wait, event.set),
        "semaphore": (slots.acquire, slots.release),
        "queue": (box.get, lambda: box.put(1)),
        "future": (lambda: future.result(timeout=600), lambda: future.set_result(1)),
        "join": (lambda: started(other.wait).join(), other.set),
        "loop": (lambda: asyncio.run(in_a_loop()), lambda: awaited.set_result(1)),
    }


@pytest.mark.parametrize("kind", waits())
def test_a_thread_is_blocked_until_the_moment_that_it_is_woken(kind):
    wait, wake = waits()[kind]
    thread = started(wait)
    assert becomes_blocked(thread)
    wake()
    if kind == "join":  # What was woken is the thread that it waits for.
        thread.join()
    assert blocked_frames([thread], 5) is None
    thread.join()


def test_an_idle_pool_is_blocked():
    with ThreadPoolExecutor(1) as pool:
        assert becomes_blocked(pool.submit(threading.current_thread).result())


@pytest.mark.parametrize("nap", [time.sleep, threading.Event().wait], ids=["sleep", "timed wait"])
def test_a_thread_that_will_wake_by_itself_is_not_blocked(nap):
    thread = started(lambda: nap(0.1))
    while thread.is_alive():
        assert blocked_frames([thread], 5) is None
        time.sleep(0.005)


def test_a_hopeless_wait_ends_however_great_the_patience(monkeypatch):
    monkeypatch.setattr(waiting, "PATIENCE", 1e9)
    watch, gate = waiting.Watch(), Gate()
    with alongside(lambda: gate.hold("first"), gate.open):
        assert not watch.wait_until(lambda: len(gate.held) == 2)
        assert gate.held == ["first"]


def test_a_wait_outlasts_a_thread_that_is_merely_late():
    watch, gate = waiting.Watch(), Gate()
    with alongside(lambda: time.sleep(0.5) or gate.hold("late"), gate.open):
        assert watch.wait_until(lambda: gate.held)


@pytest.mark.parametrize("pool", ["futures", "anyio"])
def test_a_pools_thread_is_watched_though_it_is_older_than_the_watch(pool):
    executor, finished = ThreadPoolExecutor(1), []

    def run(job):
        if pool == "anyio":
            return anyio.run(anyio.to_thread.run_sync, job)
        return executor.submit(job).result()

    with executor:
        run(list)
        watch = waiting.Watch()
        caller = started(lambda: run(lambda: finished.append(time.sleep(0.1))))
        watch.settle()
        assert finished
        caller.join()


@pytest.mark.parametrize(
    ("exercise_id", "names"),
    [
        ("fan-out", {"gather-raises", "unbounded-threads"}),
        ("background-tasks", {"shielded-from-cancel", "late-message-lost"}),
    ],
)
def test_a_check_leaves_no_thread_waiting(exercise_id, names):
    wrong = [each.source for each in answers_to(exercise_id, "wrong") if each.name in names]
    for source in solution_of(exercise_id), *wrong:
        before = set(threading.enumerate())
        grade(exercise_id, source)
        for thread in set(threading.enumerate()) - before:
            if type(thread).__module__.startswith("anyio"):  # Idle in its pool, it retires later.
                assert thread in thread.pool.idle_workers
            else:
                thread.join(5)
                assert not thread.is_alive(), thread
