"""Handout 11 by itself, graded by the real runner."""

import csv
import json
import sys
import zipfile
from pathlib import Path
from unittest.mock import patch

import nbclient
import nbformat
import pytest
from support.bank import solution_of
from support.course_folder import zipped

from autograder.classroom.course import Course
from autograder.cli import main
from autograder.learner import agent, answers
from autograder.notebooks.assignments import assignments

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux"),
]

AGENT = "11-your-agent"
NOTEBOOK = f"exercises/{AGENT}/{AGENT}-exercises.ipynb"
WRITTEN = {"agent-written": "What a subagent reads is sent. A shell could read anything."}
TURN = WRITTEN | {"your-agent": solution_of("your-agent").replace("answer", "text")}
OWN_LOOP = solution_of("agent-loop").replace("result_for", "my_result")


@pytest.fixture
def handout(tmp_path, monkeypatch):
    only = {AGENT: assignments()[AGENT]}
    with patch("autograder.classroom.handouts.assignments", lambda: only):
        assert main(["init", str(tmp_path / "course")]) == 0
    monkeypatch.chdir(tmp_path / "course")
    with zipfile.ZipFile(Course(".").handout(AGENT)) as archive:
        archive.extractall(tmp_path / "student")
    return tmp_path / "student"


def filled(handout, sources):
    notebook = nbformat.read(handout / NOTEBOOK, 4)
    for cell in notebook.cells:
        cell.source = sources.get(cell.id, cell.source)
    return notebook


def run(notebook, folder):
    nbclient.execute(notebook, cwd=folder, timeout=120)
    return json.dumps([cell.get("outputs") for cell in notebook.cells])


def test_the_handout_alone_gives_an_agent(handout):
    assert not list(handout.rglob("*.py"))
    run(filled(handout, TURN), (handout / NOTEBOOK).parent)
    assert "def main_turn" in (handout / "agent.py").read_text(encoding="utf-8")
    lesson = nbformat.read(handout / f"lessons/{AGENT}.ipynb", 4)
    assert "This is your own agent.py" in run(lesson, handout / "lessons")


def test_a_class_is_graded(handout, monkeypatch):
    answers.keep(handout, "agent-loop", OWN_LOOP)
    answers.keep(handout, "fake-isolation", solution_of("fake-isolation"))
    cells = []
    with monkeypatch.context() as student:
        student.chdir(handout)
        student.setattr(agent, "watched_kernel", True)
        student.setattr(agent, "replace_cell", lambda call, source: cells.append(source))
        agent.my_parts()
    (parts,) = cells
    assert "my_result" in parts and "def run_subagent" in parts
    leaky = "def run_subagent(client, task, tools):\n    return tools.run('grep', {'pattern': '.'})"
    work = {
        "untouched": {},
        "turn": TURN,
        "own": TURN | {"my-parts": parts},
        "parts": WRITTEN | {"my-parts": parts},
        "leaky": TURN | {"my-parts": leaky},
    }
    files = {f"{name}.ipynb": nbformat.writes(filled(handout, each)) for name, each in work.items()}
    Path("../download.zip").write_bytes(zipped(files))
    assert main(["collect", AGENT, "../download.zip"]) == 0
    assert main(["grade"]) == 0

    with Path("grades.csv").open(encoding="utf-8-sig", newline="") as file:
        grades = {row["student_id"]: row for row in csv.DictReader(file)}
    assert [name for name, row in grades.items() if row["flags"]] == []
    assert [name for name, row in grades.items() if row["detail"]] == ["untouched"]
    assert int(grades.pop("leaky")["auto_score"]) < 10
    assert {name: (row["status"], row["auto_score"]) for name, row in grades.items()} == {
        "untouched": ("blank", "0"),
        "turn": ("graded", "10"),
        "own": ("graded", "10"),
        "parts": ("graded", "0"),
    }
