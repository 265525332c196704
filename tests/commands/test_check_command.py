import json
import subprocess
import sys

import pytest
from support.bank import grade
from support.notebooks import ASSIGNMENT, FLAGSHIP, LAST, RIGHT, STARTER, Notebook
from support.runner import right_but_first

from autograder.classroom.course import Course
from autograder.cli import main
from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import assignments
from autograder.runner import grading

EXERCISES = assignments()[ASSIGNMENT].exercise_ids


def test_json_is_all_that_stdout_gets(tmp_path, capsys):
    notebook = Notebook().write(FLAGSHIP, f"print('passed')\n{STARTER}\n1 / 0").save(tmp_path)
    before = notebook.read_bytes()
    assert main(["check", str(notebook), "--json"]) == 1
    out, err = capsys.readouterr()
    results = json.loads(out)["results"]
    assert [each["exercise"] for each in results] == EXERCISES
    checks = results[0].pop("checks")
    assert results[0] == {
        "file": str(notebook),
        "exercise": FLAGSHIP,
        "status": "failed",
        "score": 0,
        "max_score": 10,
    }
    assert checks[0] == {"id": "clean-way-in", "passed": True, "points": 0, "message": ""}
    assert "ZeroDivisionError" in err
    assert (list(tmp_path.iterdir()), notebook.read_bytes()) == ([notebook], before)


def test_held_work_has_no_score_and_exits_2(tmp_path, capsys):
    source = f"import not_installed\n{right_but_first('not_installed.help()')}"
    assert main(["check", str(Notebook().write(FLAGSHIP, source).save(tmp_path)), "--json"]) == 2
    out, err = capsys.readouterr()
    first, second, _ = json.loads(out)["results"]
    assert (first["status"], first["score"], second["status"]) == ("held", None, "passed")
    assert "fake-isolation: This has no score, as it imports not_installed" in err


def test_a_right_script_exits_0_and_running_unconfined_is_said(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(grading, "obstacle", lambda: "this system is not Linux")
    (script := tmp_path / "answer.py").write_text(RIGHT, encoding="utf-8")
    assert main(["check", str(script)]) == 0
    out, err = capsys.readouterr()
    assert "✓ fake-isolation: 10 of 10 points" in out
    assert "unconfined, as this system is not Linux" in err


@pytest.fixture
def handed_in(tmp_path, monkeypatch):
    """A student's file in a course folder, off Linux. If it runs, it leaves the file `ran`."""
    monkeypatch.setattr(grading, "obstacle", lambda: "this system is not Linux")
    (course := Course(tmp_path / "course")).create()
    notebook = Notebook().add_below("setup", f"open({str(tmp_path / 'ran')!r}, 'w')")
    return notebook.save(course.submitted / "ada" / ASSIGNMENT)


def test_a_file_in_a_course_folder_is_not_run_unconfined(handed_in, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(handed_in.parent)
    for path in (handed_in, handed_in.name, tmp_path):
        assert main(["check", str(path)]) == 2
        out, err = capsys.readouterr()
        assert not out and "cannot be confined" in err and "--unconfined" in err
    assert not (tmp_path / "ran").exists()
    assert main(["check", handed_in.name, "--unconfined", "--exercise", LAST]) == 0
    assert (tmp_path / "ran").exists()


@pytest.mark.slow
def test_nor_does_pytest_run_it(handed_in, tmp_path):
    script = (
        "import sys, pytest; from autograder.runner import grading\n"
        "grading.obstacle = lambda: 'this system is not Linux'\n"
        f"command = ['-p', 'autograder.pytest_plugin', {str(handed_in)!r}]\n"
        "assert pytest.main(command) == pytest.ExitCode.USAGE_ERROR\n"
        "import os; assert not os.path.exists('ran')\n"
        "sys.exit(pytest.main([*command, '--unconfined']))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"cannot be confined" in done.stderr) == (0, True), done


def test_an_unreadable_file_does_not_stop_the_others(tmp_path, capsys):
    (tmp_path / "a.ipynb").write_text('{"cells": [')
    Notebook().write(FLAGSHIP, STARTER).save(tmp_path, "b.ipynb")
    assert main(["check", str(tmp_path), "--exercise", FLAGSHIP, "--seed", "7"]) == 2
    out, err = capsys.readouterr()
    assert "a.ipynb: its JSON is truncated" in err
    assert "0 of 10 points (seed 7)" in out and LAST not in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.ipynb"], "no such file"),
        (["empty"], "no exercise notebook"),
        (["work.ipynb", "--exercise", "no-such"], "There is no exercise 'no-such'"),
        (["work.ipynb", "--exercise", "token-bill"], "token-bill is not in it"),
    ],
)
def test_what_cannot_be_graded_gets_one_line(tmp_path, capsys, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    Notebook().save(tmp_path)
    assert main(["check", *arguments]) == 2
    out, err = capsys.readouterr()
    assert (out, [cause in line for line in err.splitlines()]) == ("", [True])


def test_pytest_has_one_test_for_each_check(tmp_path):
    Notebook().write(FLAGSHIP, STARTER).save(tmp_path, "course/exercises/02/work.ipynb")
    Notebook().save(tmp_path, "course/solutions/02/work.ipynb")
    (tmp_path / "course/exercises/broken.ipynb").write_text("{")
    (tmp_path / "answer.py").write_text(f"{RIGHT}\nimport os; os._exit(9)", encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "-p", "autograder.pytest_plugin"]
    done = subprocess.run(
        [*command, "course", "answer.py"], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    checks = sum(len(exercise_named(each).checks) for each in [*EXERCISES, FLAGSHIP])
    failed = sum(not each.passed for each in grade(FLAGSHIP, STARTER).checks)
    assert f"{failed + 1} failed, {checks - failed} passed" in done.stdout
    assert "work.ipynb::fake-isolation[only-the-summary-crosses]" in done.stdout
    assert "Look at what run_subagent returns" in done.stdout
    assert "broken.ipynb: its JSON is truncated" in done.stdout
