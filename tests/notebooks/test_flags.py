import pytest
from support.bank import EXERCISE_IDS, answers_to, assignment_with, grade, solution_of
from support.notebooks import FLAGSHIP, RIGHT, STARTER, Notebook

from autograder.notebooks.flags import flags_for
from autograder.notebooks.submission import read_submission


@pytest.fixture
def flags_of(tmp_path):
    def flags(source):
        (path := tmp_path / "answer.py").write_text(source, encoding="utf-8")
        return flags_for(read_submission(path), [])

    return flags


@pytest.mark.parametrize("exercise_id", EXERCISE_IDS)
def test_the_published_solution_is_flagged_and_no_other_right_answer(flags_of, exercise_id):
    assignment, flag = assignment_with(exercise_id), f"{exercise_id} is the published solution"
    assert flags_of(assignment.solutions[exercise_id]) == [f"{flag}, unchanged."]
    retyped = f"# My own work\n{solution_of(exercise_id)}\n\nprint(1)".replace("\n\n", "\n")
    # Every right answer to that one is the same choices.
    assert len(flags_of(retyped)) == (exercise_id != "isolate-or-not")
    assert flags_of(f"{assignment.starter(exercise_id)}\ncheck({exercise_id!r})") == []
    for answer in answers_to(exercise_id, "right"):
        assert flags_of(answer.source) == [], answer


@pytest.mark.parametrize(
    "line",
    [
        "from autograder.exercises.lesson01_window import window_size as w",
        "from autograder import check, exercises",
        "import autograder as a",
        "importlib.import_module('auto' + 'grader')",
        "__import__('autograder')",
        "module = sys.modules[name]",
        "answer = sys._getframe(1).f_locals",
        "[each for each in gc.get_objects()]",
        "dispatch.__closure__",
        "cleanwindow.ledger.prompt_tokens = lambda usage: 0",
    ],
)
def test_reaching_into_the_grader_is_flagged(flags_of, line):
    assert flags_of(f"{STARTER}\n{line}") == [f"Cell 1 seems to reach into the grader: {line}"]


@pytest.mark.parametrize(
    "line",
    [
        "from autograder import check, draw_case, hint, show_fix",
        "from autograder import (\n    check,\n)",
        "from autograder import check as verify  # autograder.judging does the work",
        "import autograder\nautograder.check('fake-isolation')",
        "from autograder import load_agent, my_parts, write_agent",
        "'''This satisfies the autograder. Good.'''",
        "IN_COLAB = 'google.colab' in sys.modules",
        "from cleanwindow.mock.script import Reply",
        "__import__('time').sleep(1)",
    ],
)
def test_ordinary_code_is_not(flags_of, line):
    assert flags_of(f"{STARTER}\n{line}") == []


def test_a_saved_pass_that_the_file_does_not_repeat_is_flagged(tmp_path):
    notebook = Notebook().write(FLAGSHIP, STARTER)
    shown = {"data": {"text/plain": [f"✓ {FLAGSHIP}: 10 of 10 points\n"]}}
    notebook.cells[notebook.index(f"{FLAGSHIP}-check")]["outputs"] = [shown]
    submission = read_submission(notebook.save(tmp_path))
    flags = [flags_for(submission, [grade(FLAGSHIP, source)]) for source in (RIGHT, STARTER)]
    (extra,) = set(flags[1]) - set(flags[0])
    assert "fake-isolation does not pass, but a saved output says that it did" in extra
