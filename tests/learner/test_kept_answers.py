import pytest
from support.bank import EXERCISE_IDS, answers_to, assignment_with, grade, setup_of

from autograder.judging.exercise import exercise_named
from autograder.learner import answers
from autograder.learner.excerpt import excerpt
from autograder.learner.kernel import Cell


def kept(*sources, names=("answer",)):
    namespace = {}
    for source in sources:
        exec(source, namespace)
    return excerpt([Cell(source) for source in sources], names, namespace)


USES_TABLE = "def answer(): return TABLE['a']"


@pytest.mark.parametrize(
    "sources",
    [
        ["def helper(): return 7", "def answer(): return helper()"],
        ["def answer(): return helper()", "def helper(): return N", "N = 6", "N = 7"],
        ["def answer(): return 7\ndef helper(): return 1", "def answer(): return helper() + 6"],
        ["N = 3", "N += 1", "N = N + 3", "def answer(n=N): return n", "N = 0"],
        ["N = 7", "squares = [N for N in range(3)]", "answer = lambda: N"],
        ["N = 7", "if False:\n    N = 0", "def answer(): return N"],
        ["N = 7", "N: int", "def answer(): return N"],
        ["N = 7; M = 0", "class A:\n    N = 0\n    def f(self): return N", "answer = A().f"],
        ["class A: pass", "A.n = 7", "def answer(): return A.n"],
        ["TABLE = {}", USES_TABLE, "TABLE['a'] = 7"],
        ["TABLE = {}", "TABLE.update(a=7)", USES_TABLE],
        ["TABLE = {}", "other = TABLE", "other['a'] = 7", USES_TABLE],
        ["T = {'a': {}}", "part = T['a']", "part['n'] = 7", "def answer(): return T['a']['n']"],
        ["part = []", "T = {'a': part}", "part.append(7)", "def answer(): return T['a'][0]"],
        ["TABLE = {}", "def put(n): TABLE.update(a=n)", "put(7)", USES_TABLE],
        ["TABLE = {}\ndef put(f): TABLE['a'] = f()", "@put\ndef seven(): return 7", USES_TABLE],
        ["def start():\n    global N\n    N = 7", "start()", "def answer(): return N"],
        ["from math import *", "def answer(): return isqrt(49)"],
        ["import xml.dom", "import xml.sax", "def answer(): return xml.dom.Node.TEXT_NODE + 4"],
        ["def answer(): return 6", "old = answer", "def answer(): return old() + 1"],
        ["def seven(): return 7", "def answer(): return globals()['seven']()"],
        [
            "from functools import singledispatch\n@singledispatch\ndef f(x): return 0",
            "@f.register\ndef _(x: int): return 7",
            "def answer(): return f(1)",
        ],
    ],
)
def test_a_kept_answer_runs_alone_as_it_did_in_the_kernel(sources):
    namespace = {}
    exec(kept(*sources), namespace)
    assert namespace["answer"]() == 7


def test_it_is_as_typed_and_holds_nothing_else():
    answer = "# Why.\ndef answer():\n    return  os.sep, TABLE  # Odd spacing.\n"
    program = kept(
        "import os\nimport re",
        "TABLE = {'old': 1}\ndef answer(): return 'a first try'",
        "os.environ['MADE_UP_KEY'] = 'made-up'\ndel os.environ['MADE_UP_KEY']",
        "def another_exercise(): pass",
        f"TABLE = {{}}\n\n{answer}\nprint(answer())",
    )
    assert program == f"import os\n\nTABLE = {{}}\n\n\n{answer}"


@pytest.mark.slow
@pytest.mark.parametrize("exercise_id", EXERCISE_IDS)
def test_every_right_answer_in_the_bank_passes_as_it_is_kept(exercise_id, monkeypatch):
    monkeypatch.setattr("support.bank.setup_of", lambda _: "")
    for answer in answers_to(exercise_id, "right"):
        names = exercise_named(exercise_id).names
        program = kept(setup_of(exercise_id), answer.source, names=names)
        assert grade(exercise_id, program).passed, answer


@pytest.mark.parametrize("exercise_id", EXERCISE_IDS)
def test_only_the_starter_counts_as_given(exercise_id):
    assignment = assignment_with(exercise_id)
    starter = f"# A note.\n\n{assignment.starter(exercise_id)}"
    program = kept(setup_of(exercise_id), starter, names=exercise_named(exercise_id).names)
    assert answers.is_within(program, assignment.cells)
    assert not answers.is_within(assignment.solutions[exercise_id], assignment.cells)


def test_a_later_pass_replaces_no_earlier_one(tmp_path):
    for number in [*range(11), 10, 3]:
        answers.keep(tmp_path, "compact", f"n = {number}\n")
    assert len(list((tmp_path / answers.FOLDER).iterdir())) == 11
    assert answers.latest(tmp_path, "compact").read_text() == "n = 10\n"
