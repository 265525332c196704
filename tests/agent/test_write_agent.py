"""From a learner's kept answers to their agent.py."""

import ast
import re
from types import SimpleNamespace

import pytest
from support.bank import answers_to, grade, setup_of, solution_of

from autograder import load_agent, my_parts
from autograder.learner import agent, answers
from autograder.learner.assembly import REFERENCE, agent_with
from autograder.learner.excerpt import excerpt
from autograder.learner.kernel import Cell
from cleanwindow import connect
from cleanwindow.errors import UserError
from cleanwindow.scripts.guide import guide

TURN = solution_of("your-agent")


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """Runs cells as assignment 11 would, in a learner's copy. `replaced` has cells' new texts."""
    (tmp_path / "exercises/11-your-agent").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "exercises/11-your-agent")
    cells, names, replaced = [], {"__name__": __name__}, []
    monkeypatch.setattr(agent, "watched_kernel", SimpleNamespace(cells=lambda: cells))
    monkeypatch.setattr(agent, "replace_cell", lambda call, source: replaced.append(source))

    def run(*sources):
        for source in sources:
            exec(source, names)
            cells.append(Cell(source))

    run.replaced = replaced
    run(setup_of("your-agent"))
    return run


def keep(course, exercise_id, name, source):
    names, cells = {"__name__": __name__}, [setup_of(exercise_id), source]
    exec("\n".join(cells), names)
    answers.keep(course, exercise_id, excerpt(list(map(Cell, cells)), [name], names))


def code_of(program):
    return sorted(map(ast.dump, ast.parse(program).body))


def test_the_given_parts_are_the_solutions_and_make_the_reference(notebook, tmp_path):
    keep(tmp_path, "agent-loop", "agent_loop", solution_of("agent-loop"))
    keep(tmp_path, "fake-isolation", "run_subagent", solution_of("fake-isolation"))
    for cells in ([TURN], ["my_parts()"]):
        notebook(*cells)
        notebook(*notebook.replaced, "write_agent()")
        written, reference = (tmp_path / "agent.py").read_text(), REFERENCE.read_text()
        assert code_of(written) == code_of(reference)


PARTS = [
    (answer, name)
    for exercise_id, name in [("agent-loop", "agent_loop"), ("fake-isolation", "run_subagent")]
    for answer in answers_to(exercise_id, "right")
    if "CHEAP_MODEL" not in answer.source
]


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "name"), PARTS, ids=str)
def test_any_right_part_makes_an_agent_that_runs(answer, name, notebook, tmp_path):
    keep(tmp_path, answer.exercise, name, answer.source)
    notebook("my_parts()")
    assert grade("your-agent", f"{notebook.replaced[0]}\n{TURN}").passed
    notebook(*notebook.replaced, TURN, "write_agent()")
    (tmp_path / "pay.py").write_text("def renew():\n    refund_twice()\n")
    own = load_agent()
    client = connect(script=guide).with_middleware(meter := own.Meter())
    found = own.main_turn(client, [], "Where is `refund_twice`?", own.Toolbox(tmp_path))
    assert "pay.py:2, in renew" in found and meter.main_window > 0


@pytest.mark.parametrize(
    "trial",
    [
        "DISPATCH['name']",
        "import json\nprint(json.dumps(DISPATCH))",
        "from cleanwindow import connect\n"
        "tried = agent_loop(connect(), 'Hello.', Toolset().add(DISPATCH, lambda task: task))",
    ],
)
def test_what_was_only_looked_at_or_tried_stays_out_of_the_file(notebook, tmp_path, trial):
    notebook(trial, TURN, "write_agent()")
    assert code_of((tmp_path / "agent.py").read_text()) == code_of(REFERENCE.read_text())


def test_a_name_that_the_two_parts_define_differently_is_named(notebook, tmp_path, capsys):
    part = "import json\nSAME = 1\nPROMPT = {0!r}\ndef {0}(): return json, SAME, PROMPT\n"
    answers.keep(tmp_path, "agent-loop", part.format("agent_loop"))
    answers.keep(tmp_path, "fake-isolation", part.format("run_subagent"))
    my_parts()
    assert re.findall(r"own (\w+)", capsys.readouterr().out) == ["PROMPT"]


def test_with_no_kept_answer_the_cell_stays(notebook, capsys):
    my_parts()
    assert not notebook.replaced and capsys.readouterr().out.count("the given one") == 2


def test_nothing_is_written_before_the_check_passes(notebook, tmp_path):
    with pytest.raises(UserError, match="First pass"):
        notebook(TURN.replace("except APIError", "except KeyError"), "write_agent()")
    assert not (tmp_path / "agent.py").exists()


def test_a_file_is_written_again_only_if_nobody_edited_it(notebook, tmp_path, capsys):
    file = tmp_path / "agent.py"
    notebook(TURN, "write_agent()", TURN.replace("Not finished", "Second"), "write_agent()")
    assert "Second" in file.read_text()

    file.write_text(edited := file.read_text().replace("500_000", "100_000"))
    notebook(TURN.replace("Not finished", "Third"), "write_agent()")
    assert file.read_text() == edited and load_agent().BUDGET == 100_000
    new = answers.latest(tmp_path, "agent")
    assert "Third" in new.read_text() and str(new) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("parts", "says"),
    [
        ("from cleanwindow import CHEAP_MODEL\nmain_turn = CHEAP_MODEL", "CHEAP_MODEL"),
        ("def main_turn():\n    import numpy", "import numpy"),
        ("def quote(): pass\nmain_turn = quote", "its own quote"),
        ("from anthropic.lib.tools import ToolError\nmain_turn = ToolError", "its own ToolError"),
    ],
)
def test_parts_that_would_break_the_file_are_refused_with_the_cause(parts, says):
    with pytest.raises(UserError, match=says):
        agent_with(parts)


def test_only_the_imports_that_the_parts_need_are_added():
    program = agent_with("import json, time, csv\nfrom cleanwindow import text_of\nx = json, time")
    assert program.count("import json\n") == program.count("import time\n") == 1
    assert "csv" not in program and "cleanwindow" not in program


def test_an_import_of_all_names_is_kept():
    assert "from math import *\n" in agent_with("from math import *\nx = pi")
