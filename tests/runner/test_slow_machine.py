"""The machine's faults are not the student's. Each child here is paused from outside."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
from support.notebooks import FLAGSHIP, Notebook
from support.runner import IMPATIENT, answer_that_does, graded, right_but_first, statuses

from autograder.runner import Runner, grading
from autograder.runner.protocol import Needs
from autograder.runner.turns import Turns
from autograder.runner.watch import Child

OWN_TIMEOUT = """\
import time
if not globals().setdefault("timed", []):
    timed.append(start := time.monotonic())
    time.sleep(0.3)
    assert time.monotonic() - start < 2.5"""


@pytest.fixture
def interfere(monkeypatch):
    """Calls `act(process, number)` soon after each child has begun its first scenario."""
    children, threads = [], []

    def install(act):
        def quietly(process, number):
            time.sleep(0.1)
            with suppress(psutil.Error):
                act(process, number)

        class Disturbed(Child):
            def next_event(self):
                event = super().next_event()
                if isinstance(event, Needs) and self not in children:
                    children.append(self)
                    arguments = self._started.process, len(children)
                    threads.append(threading.Thread(target=quietly, args=arguments))
                    threads[-1].start()
                return event

        monkeypatch.setattr(grading, "Child", Disturbed)
        return children

    yield install
    for thread in threads:
        thread.join()


def pause(process, seconds):
    process.suspend()
    time.sleep(seconds)
    process.resume()


def sleepy(source):
    return Notebook().write(FLAGSHIP, right_but_first(source))


def test_a_pause_longer_than_the_limit_costs_nothing(impatient, tmp_path, interfere):
    children = interfere(lambda process, _: pause(process, 2))
    notebook = sleepy(OWN_TIMEOUT.replace("2.5", "1000"))
    assert (statuses(graded(impatient, notebook, tmp_path)), len(children)) == (["passed"], 1)


@pytest.mark.slow
def test_code_whose_own_timeout_a_pause_trips_is_run_again(runner, tmp_path, interfere):
    children = interfere(lambda process, number: number == 1 and pause(process, 3))
    outcome = graded(runner, sleepy(OWN_TIMEOUT), tmp_path)
    assert (statuses(outcome), len(children)) == (["passed"], 2)


def test_it_is_held_if_the_second_run_is_no_better_off(runner, tmp_path, interfere):
    interfere(lambda process, _: pause(process, 3))
    (verdict,) = graded(runner, sleepy(OWN_TIMEOUT), tmp_path).verdicts
    assert verdict.held and "the machine was paused or too busy" in verdict.message


def test_a_child_that_is_never_let_go_is_held(launcher, tmp_path, interfere):
    interfere(lambda process, _: process.suspend())
    with Runner("if-available", limits=replace(IMPATIENT, stalled_seconds=1.2)) as runner:
        assert statuses(graded(runner, sleepy(OWN_TIMEOUT), tmp_path)) == ["held"]


def test_a_child_that_the_machine_kills_is_run_again(runner, tmp_path, interfere):
    interfere(lambda process, number: number == 1 and process.kill())
    assert statuses(graded(runner, sleepy(OWN_TIMEOUT), tmp_path)) == ["passed"]


@pytest.mark.parametrize(
    ("body", "runs"),
    [("while True: pass", 1), ("__import__('threading').Event().wait()", 2)],
    ids=["loop", "deadlock"],
)
def test_code_with_no_end_scores_0_even_after_a_pause(impatient, tmp_path, interfere, body, runs):
    children = interfere(lambda process, _: pause(process, 0.5))
    notebook = Notebook().write(FLAGSHIP, answer_that_does(body))
    (verdict,) = graded(impatient, notebook, tmp_path).verdicts
    assert (verdict.status, verdict.score, len(children)) == ("timeout", 0, runs)
    assert verdict.message.endswith(f"in run_subagent: {body}")


def test_a_turn_alone_has_nothing_beside_it():
    turns, running, beside = Turns(), set(), []

    def take(number):
        with turns.shared() if number % 5 else turns.alone():
            running.add(number)
            time.sleep(0.002)
            if not number % 5:
                beside.append(running - {number})
            running.remove(number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take, range(100)))
    assert beside == [set()] * 20
