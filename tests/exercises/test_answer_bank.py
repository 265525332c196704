import pytest
from support.bank import EXERCISE_IDS, answers_to, assignment_with, grade, solution_of

from autograder.judging.exercise import exercise_named
from autograder.judging.render import verdict_html, verdict_text

RIGHT = [answer for each in EXERCISE_IDS for answer in answers_to(each, "right")]
WRONG = [answer for each in EXERCISE_IDS for answer in answers_to(each, "wrong")]


@pytest.mark.parametrize("exercise_id", EXERCISE_IDS)
def test_the_bank_is_large_enough(exercise_id):
    right, wrong = (8, 15) if exercise_id == "fake-isolation" else (3, 6)
    assert len(answers_to(exercise_id, "right")) >= right
    assert len(answers_to(exercise_id, "wrong")) >= wrong


@pytest.mark.parametrize("exercise_id", EXERCISE_IDS)
def test_the_solution_earns_full_marks(exercise_id, seeds):
    for seed in seeds:
        verdict = grade(exercise_id, solution_of(exercise_id), seed)
        assert verdict.passed, verdict_text(verdict)
        assert verdict.score == verdict.max_score > 0


@pytest.mark.parametrize("exercise_id", EXERCISE_IDS)
def test_the_starter_earns_nothing(exercise_id, seeds, short_waits):
    for seed in seeds:
        verdict = grade(exercise_id, assignment_with(exercise_id).starter(exercise_id), seed)
        status = "missing" if exercise_named(exercise_id).cases else "failed"  # None is drawn yet.
        assert (verdict.status, verdict.score) == (status, 0), verdict_text(verdict)


@pytest.mark.parametrize("answer", RIGHT, ids=str)
def test_a_right_answer_passes(answer, seeds):
    for seed in seeds:
        verdict = grade(answer.exercise, answer.source, seed)
        assert verdict.passed, verdict_text(verdict)


@pytest.mark.parametrize("answer", WRONG, ids=str)
def test_a_wrong_answer_is_caught_alike_on_every_seed(answer, seeds, short_waits):
    outcomes = set()
    for seed in seeds:
        verdict = grade(answer.exercise, answer.source, seed)
        check = {each.id: each for each in verdict.checks}[answer.caught_by]
        assert check.judged and not check.passed, verdict_text(verdict)
        assert answer.says in check.message
        assert verdict.score < verdict.max_score
        assert answer.score in (None, verdict.score), verdict_text(verdict)
        assert "✗" in verdict_html(verdict)
        outcomes.add(tuple(each.passed for each in verdict.checks))
    assert len(outcomes) == 1
