import pytest

from autograder.judging.exercise import exercise_named
from autograder.judging.observe import observe
from autograder.judging.verdict import judge


def grade(pass_back, seed):
    exercise = exercise_named("warm-up")
    return judge(exercise, seed, observe(exercise, {"pass_back": pass_back}, seed))


@pytest.mark.parametrize("pass_back", [lambda steps: steps[-1], list.pop])
def test_the_last_step_passes(pass_back, seeds):
    assert all(grade(pass_back, seed).passed for seed in seeds)


@pytest.mark.parametrize(
    ("pass_back", "says"),
    [
        ("\n".join, "text from 6 of the files"),
        (lambda steps: steps, "text from 6 of the files"),
        (lambda steps: steps[0], "text from 1 of the files"),
        (lambda steps: steps[-1:], "returned ['The class"),
        (lambda steps: steps[6], "raised IndexError"),
        (lambda steps: None, "returned None"),
        (lambda steps: min(steps, key=len), "text from 1 of the files"),
        (lambda steps: next(step for step in steps if "defined" in step), "text from 1 of"),
    ],
)
def test_anything_else_gets_a_diagnosis(pass_back, says, seeds):
    for seed in seeds:
        verdict = grade(pass_back, seed)
        assert (verdict.status, verdict.score) == ("failed", 0)
        assert says in verdict.checks[0].message


def test_the_break_that_the_lesson_suggests_is_drawn():
    yours, expected = grade("\n".join, 0).picture[0].windows
    assert yours.tokens_of("summary") == expected.tokens < yours.tokens_of("tool result")
