"""Which changes to the installed code make a class be graded again."""

import pytest
from support.class_notebooks import EXERCISES
from support.course_folder import autograder
from support.marking import configure, first_solved

from autograder.classroom.gradebook.code_version import code_version, installed_files


@pytest.mark.parametrize(
    ("name", "regrades"),
    [
        ("cleanwindow/views/charts.py", False),
        ("cleanwindow/experiments/display.py", False),
        ("cleanwindow/recorded/api.py", False),
        ("autograder/learner/lab/__init__.py", False),
        ("cleanwindow/terminal.py", False),
        ("autograder/classroom/feedback/page.py", False),
        ("autograder/commands/export.py", False),
        ("autograder/site/book.py", False),
        ("autograder/site/theme/static/book.css", False),
        ("autograder/exercises/lesson03_cost/token_bill.py", False),
        ("autograder/exercises/lesson02_isolation/fake_isolation.py", True),
        ("autograder/judging/verdict.py", True),
        ("autograder/runner/grading.py", True),
        ("autograder/notebooks/alignment.py", True),
        ("autograder/classroom/gradebook/scoring.py", True),
        ("cleanwindow/mock/api.py", True),
        ("cleanwindow/new_data.json", True),
    ],
)
def test_only_code_that_can_change_a_score_counts(name, regrades, tmp_path, monkeypatch):
    assert name in installed_files() or "new_" in name
    before = code_version(EXERCISES)
    (tmp_path / "edited").write_text("edited")
    monkeypatch.setitem(installed_files(), name, tmp_path / "edited")
    assert (code_version(EXERCISES) != before) == regrades


def test_another_lesson_counts_once_it_is_imported(tmp_path, monkeypatch):
    (tmp_path / "uses").write_text("from autograder.exercises.lesson03_cost import token_bill")
    monkeypatch.setitem(installed_files(), "autograder/scenarios/new.py", tmp_path / "uses")
    before = code_version(EXERCISES)
    monkeypatch.delitem(installed_files(), "autograder/exercises/lesson03_cost/token_bill.py")
    assert code_version(EXERCISES) != before


def test_a_new_time_limit_regrades(course, runner_double):
    first_solved().submit(course, "007")
    assert autograder("grade") == 0
    configure(course, "c.ClassGrader.time_limit = 45")
    assert (autograder("grade"), autograder("grade"), runner_double.runs) == (0, 0, 2)
