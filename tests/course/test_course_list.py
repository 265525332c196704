"""course.toml: its reader, the text that repeats it, and the drafts that it leaves out."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from autograder.course import COURSE, core_hours, lessons, read_lessons
from autograder.notebooks.assignments import assignments
from cleanwindow.errors import UserError

ENTRY = '[[lessons]]\nid = "01-one"\ntitle = "One"\n'
NUMBERS = [
    "no",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "one [[lessons]] table"),
        (ENTRY + ENTRY.replace("lessons", "lesson"), "one [[lessons]] table"),
        (ENTRY + "core_minutes = ", "Invalid value"),
        ('[[lessons]]\ntitle = "One"', "entry 1, id: Field required"),
        (ENTRY.replace("01-one", "../one"), "../one, id: "),
        (ENTRY + "minutes = 5", "01-one, minutes: Extra"),
        (ENTRY + 'core_minutes = "5"', "01-one, core_minutes: Input should be a valid integer"),
        (ENTRY + 'exercises = [{ id = "a_b", minutes = 5 }]', "01-one, exercises, item 1, id: "),
        (ENTRY + 'exercises = ["a"]', "01-one, exercises, item 1: "),
        (ENTRY + 'exercises = [{ id = "a", minutes = 5, core = true }]', "needs core_minutes"),
        (ENTRY + 'practice = ["a"]\nexercises = [{ id = "a", minutes = 5 }]', "a is listed more"),
        (ENTRY + ENTRY, "01-one is listed more"),
    ],
)
def test_a_bad_entry_is_named_in_one_line(tmp_path, text, says):
    (tmp_path / "course.toml").write_text(text)
    with pytest.raises(UserError, match=rf"\A.*course\.toml: .*{re.escape(says)}.*\Z"):
        read_lessons(tmp_path / "course.toml")


def test_an_assignment_that_differs_from_its_entry_is_refused(monkeypatch):
    lesson = next(each for each in lessons() if len(each.exercises) > 1)
    for change, says in [
        ({"exercises": lesson.exercises[1:]}, "grade_ids"),
        ({"id": "99-x"}, "99-x"),
    ]:
        listed = [lesson.model_copy(update=change)]
        monkeypatch.setattr("autograder.notebooks.assignments.lessons", listed.copy)
        with pytest.raises(UserError, match=says):
            assignments.__wrapped__()


def test_the_readmes_table_agrees_with_the_list():
    readme = (COURSE / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\*\*)?(\d+)\. \[(.+?)\]\((lessons/.+?)\)", readme, re.MULTILINE)
    listed = {("**" if e.core else "", str(e.number), e.title, e.notebook) for e in lessons()}
    assert rows and set(rows) <= listed


@pytest.mark.parametrize("page", ["README.md", "docs/learners.md", lessons()[0].notebook])
def test_a_page_that_repeats_a_fact_of_the_list_agrees_with_it(page):
    text = (COURSE / page).read_text(encoding="utf-8").replace("\n", " ")
    exercises = [each for lesson in lessons() for each in lesson.exercises]
    facts = {
        r"core track[^.]*about (\w+) hours": [core_hours()],
        r"core track[^.]*lessons ((?:\d+, )*\d+ and \d+)": [
            e.number for e in lessons()[1:] if e.core
        ],
        r"core track[^.]* and (\w+) exercises": [sum(each.core for each in exercises)],
    }
    for pattern, listed in facts.items():
        for said in re.findall(pattern, text, re.IGNORECASE):
            words = re.split(", | and ", said)
            assert [int(e) if e.isdigit() else NUMBERS.index(e) for e in words] == listed, pattern


USE_THE_COURSE = """
import os, pathlib, pytest
from autograder import check, release
from autograder.course import COURSE, lessons
from autograder.learner import launcher
from autograder.notebooks.identity import assignment_of

assert COURSE == pathlib.Path.cwd().resolve()
assert release.main([]) == 0
assert assignment_of({"metadata": {}, "cells": []}) is None
assert pytest.main(["-q", "--collect-only", "tests"]) == 0
assert launcher.main(["mine", "--copy-only"]) == 0
os.chdir("mine/lessons")
pass_back = list.pop
check("warm-up")
"""


@pytest.mark.slow
def test_a_draft_disturbs_nothing(tmp_path):
    for name in ("autograder", "cleanwindow", "docs", "lessons", "solutions", "tests"):
        shutil.copytree(COURSE / name, tmp_path / name)
    for name in ("course.toml", "pyproject.toml", "README.md"):
        shutil.copy(COURSE / name, tmp_path)
    model = next(each for each in lessons() if each.exercises)
    drafts = {
        "lessons/99-unlisted.ipynb": "{ not finished",
        "solutions/99-unlisted/99-unlisted-exercises.ipynb": (COURSE / model.solution).read_text(
            "utf-8"
        ),
        "solutions/98-unlisted/98-unlisted-exercises.ipynb": "{ not finished",
        "exercises/99-unlisted/99-unlisted-exercises.ipynb": json.dumps({"cells": []}),
        "autograder/exercises/lesson99_unlisted/warm_up.py": "def not finished",
        "autograder/exercises/lesson99_unlisted/unlisted.py": "raise NotImplementedError",
        "tests/answers/unlisted.toml": "[not finished",
    }
    for name, text in drafts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")

    done = subprocess.run(
        [sys.executable, "-c", USE_THE_COURSE],
        cwd=tmp_path,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "unlisted" not in done.stdout
    assert "✓&nbsp;[warm-up]" in (tmp_path / "mine/course-map.md").read_text(encoding="utf-8")
    assert list((tmp_path / "mine").rglob("*unlisted*")) == []
