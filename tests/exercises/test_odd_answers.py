"""Whatever an answer is, returns, appends or sends, the learner gets checks with diagnoses.

A scenario or a judge that crashed instead would hold the work for a person.
"""

import contextlib
import random
from collections import deque
from pathlib import Path

import anthropic
import numpy as np
import pytest
from support.bank import EXERCISE_IDS, answers_to, setup_of, solution_of

from autograder.judging.exercise import exercise_named
from autograder.judging.observe import observe
from autograder.judging.render import verdict_html, verdict_text
from autograder.judging.verdict import judge
from cleanwindow import MODEL

pytestmark = [
    pytest.mark.parametrize("exercise_id", ["warm-up", *EXERCISE_IDS]),
    pytest.mark.filterwarnings("ignore"),
]


def odd_value(rng):
    circular = []
    circular.append(circular)
    scalars = [None, True, 0, -1, 10**400, float("nan"), float("inf"), "", "x", "\ud800", b"x"]
    objects = [object(), len, ValueError("x"), Path("x"), iter("ab"), deque("a"), np.zeros((2, 2))]
    containers = [[], {}, (), {1}, [None], [[]], ("x", None), {(1, 2): 3}, circular]
    blocks = [{"type": kind} for kind in ("text", "tool_use", "tool_result", "thinking", [])]
    messages = [{"role": "user"}, *({"role": "user", "content": each} for each in (7, [], ["x"]))]
    value = rng.choice([*scalars, *objects, *containers, *blocks, *messages])
    return rng.choice([value, value, [value]])


def spoiled(value, rng):
    """A copy with one part, at any depth, replaced or left out."""
    if not (isinstance(value, dict | list | tuple) and value) or rng.random() < 0.1:
        return odd_value(rng)
    copy = dict(value) if isinstance(value, dict) else list(value)
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.2:
        del copy[key]
    else:
        copy[key] = spoiled(copy[key], rng)
    return copy


def is_odd(right, rng):
    return odd_value(rng)


def returns_odd_values(right, rng):
    return lambda *args, **kwargs: odd_value(rng)


def spoils_some_results(right, rng):
    """Right most of the time, so that the later checks are reached."""
    if not callable(right):
        return spoiled(right, rng)
    rate = rng.choice([0.05, 0.2, 1])

    def answer(*args, **kwargs):
        result = right(*args, **kwargs)
        return spoiled(result, rng) if rng.random() < rate else result

    return answer


def spoils_its_arguments(right, rng):
    rate = rng.choice([0.2, 1])

    def answer(*args, **kwargs):
        result = right(*args, **kwargs)
        for given in args:
            if isinstance(given, list) and rng.random() < rate:
                given[-1:] = spoiled(given[-1:] * 2, rng), odd_value(rng)
                del given[-rng.randint(1, 2)]
            elif isinstance(given, dict) and given and rng.random() < rate:
                given[rng.choice(list(given))] = odd_value(rng)
        return result

    return answer


def sends_odd_requests(right, rng):
    rate = rng.choice([0.1, 1])

    def send(args):
        message = {"role": "user", "content": [{"type": "text", "text": "Hello"}]}
        body = {"model": MODEL, "max_tokens": 9, "messages": [message], "tools": [], "system": "x"}
        for client in args:
            if isinstance(client, anthropic.Anthropic) and rng.random() < rate:
                with contextlib.suppress(Exception):
                    client.messages.create(**spoiled(body, rng))

    def answer(*args, **kwargs):
        send(args)
        result = right(*args, **kwargs)
        send(args)
        return result

    return answer


def check(fault, exercise_id, seeds):
    exercise = exercise_named(exercise_id)
    right = {"pass_back": lambda steps: steps[-1]}
    if exercise_id in EXERCISE_IDS:
        # The faults wrap a plain function, so an async solution gives way to an answer that is one.
        sources = [solution_of(exercise_id), *(a.source for a in answers_to(exercise_id, "right"))]
        source = next(each for each in sources if "async def" not in each)
        exec(f"{setup_of(exercise_id)}\n{source}", right)
    for seed in seeds:
        rng = random.Random(f"{exercise_id} {fault.__name__} {seed}")
        name = exercise.names[seed % len(exercise.names)]
        answer = right | {name: fault(right[name], rng)}
        verdict = judge(exercise, seed, observe(exercise, answer, seed))
        assert verdict.status in ("passed", "failed"), f"Seed {seed}: {verdict.message}"
        assert exercise_id in verdict_text(verdict) and exercise_id in verdict_html(verdict)


@pytest.mark.parametrize("fault", [is_odd, returns_odd_values])
def test_an_odd_answer_is_judged(fault, exercise_id, seeds):
    check(fault, exercise_id, seeds)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [spoils_some_results, spoils_its_arguments, sends_odd_requests])
def test_a_solution_with_an_odd_fault_is_judged(fault, exercise_id, seeds):
    check(fault, exercise_id, range(3 * len(seeds)))
