import re
from types import SimpleNamespace

import pytest
from IPython.core.payload import PayloadManager
from support.bank import assignment_with

from autograder import check, draw_case, hint, show_fix
from autograder.exercises.lesson10_leaks._cases import case_named
from autograder.learner import answers
from autograder.learner.kernel import CheckFailed
from cleanwindow.errors import UserError

STARTER = assignment_with("case-file").starter("case-file")
CASE = case_named("practice 3-8")


@pytest.fixture(autouse=True)
def nothing_drawn(monkeypatch):
    monkeypatch.setattr("autograder.learner.cases._drawn", [])


@pytest.fixture
def run_cell(monkeypatch):
    """Draws as if from a cell with this text, and gives what the notebook is told to do."""

    def run(source):
        history = SimpleNamespace(input_hist_raw=[source])
        shell = SimpleNamespace(kernel=1, history_manager=history, payload_manager=payloads)
        monkeypatch.setattr("IPython.get_ipython", lambda: shell)
        draw_case(level=3, number=8)

    run.payloads = payloads = PayloadManager()
    return run


@pytest.mark.parametrize("cell", ["draw_case(\n  level=3)\n", f"{STARTER}\ndraw_case(level=3)"])
def test_the_case_takes_the_place_of_the_call(run_cell, cell):
    run_cell(cell)
    text = CASE.source(CASE.leaks)
    assert run_cell.payloads.read_payload() == [
        {"source": "set_next_input", "text": text, "replace": True}
    ]


@pytest.mark.parametrize(
    "cell",
    [
        f"{CASE.source(())}\ndraw_case(level=3)",
        "# My notes\ndraw_case(level=3)",
        "draw_case(level=3)  # My notes",
        "draw_case(level=3); work = 1",
        "my_helper('work')",
        "%time draw_case(level=3)",
    ],
)
def test_it_never_replaces_work(run_cell, cell):
    with pytest.raises(UserError, match="Nothing was changed"):
        run_cell(cell)
    assert run_cell.payloads.read_payload() == []


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"level": 4},
        {"level": "1"},
        {"level": 1, "number": "x"},
        {"student_id": " "},
        {"student_id": "your id"},
        {"student_id": "ab12", "level": 1},
    ],
)
def test_a_mistaken_call_gets_one_line(arguments):
    with pytest.raises(UserError):
        draw_case(**arguments)


@pytest.mark.parametrize("student_id", [12345, 'Zoë "Z"\n{{ x }}\\'])
def test_a_script_prints_the_case_and_an_id_stays_text(student_id, capsys):
    draw_case(student_id=student_id)
    namespace = {"__name__": __name__, "show_fix": show_fix}
    exec(capsys.readouterr().out, namespace)
    assert namespace["CASE_ID"] == f"student {' '.join(str(student_id).split())}"
    with pytest.raises(UserError, match="no worked fix"):
        exec("show_fix()", namespace)


def test_the_worked_fix_shows_each_leak(capsys):
    exec("show_fix()", {"CASE_ID": CASE.id, "show_fix": show_fix})
    shown = capsys.readouterr().out
    assert re.findall(r"^Leak (\d)", shown, re.MULTILINE) == ["1", "2", "3"]
    assert "\n+            body = text_of(run.reply)\n" in shown


def test_hints_narrow_down_the_first_leak_that_is_left(capsys):
    def hints(leaks, count):
        namespace = {"__name__": __name__, "hint": hint}
        exec(CASE.source(leaks) + "\nhint('case-file')" * count, namespace)
        return capsys.readouterr().out

    shown = hints(CASE.leaks[1:], 3)
    assert "after an API error" in shown and "Background: {history}" in shown
    assert "Hint 1 of 3" in hints(CASE.leaks[2:], 1)


def test_a_check_says_which_case_it_judged(run_cell, tmp_path, monkeypatch, capsys):
    def checked(case):
        capsys.readouterr()
        with pytest.raises(CheckFailed):
            source = f"{case.source(case.leaks)}\ncheck('case-file')"
            exec(source, {"__name__": __name__, "check": check})
        return capsys.readouterr().out

    first = case_named("practice 1-5")
    (tmp_path / "exercises" / "10-leaks").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    answers.keep(tmp_path, "case-file", first.source(()))
    run_cell("draw_case(level=3)")
    monkeypatch.setattr("IPython.display.display", print)

    judged, drawn, *rest = checked(first).splitlines()
    assert first.id in judged and CASE.id in drawn and "run its cell" in drawn
    assert "You passed this before" in rest[-1]

    shown = checked(CASE)
    assert CASE.id in shown.splitlines()[0]
    assert "run its cell" not in shown and "You passed this before" not in shown
