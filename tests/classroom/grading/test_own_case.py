"""A class in which each student has a case of their own, graded by the real runner."""

import csv
import json
import re
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from support.course_folder import zipped
from support.notebooks import code

from autograder.classroom.course import Course
from autograder.cli import main
from autograder.exercises.lesson10_leaks._cases import case_named
from autograder.notebooks.assignments import assignments

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux"),
]

LEAKS = "10-leaks"


def fix(case_id, left=0):
    case = case_named(case_id)
    return case.source(case.leaks[:left])


WORK = {
    "007": ([fix("student 7")], "graded", "12"),
    "email": ([fix("student Email@Example.org ", left=1)], "graded", "8"),
    "drawn": ([fix("student drawn", left=3)], "graded", "0"),
    "blank": ([], "blank", "0"),
    "copied": ([fix("student 7")], "held", ""),
    "renamed": ([fix("student 7").replace("student 7", "student renamed")], "graded", "0"),
    "mistyped": ([fix("student mistypde", left=1)], "held", ""),
    "undrawn": (["draw_case(student_id='undrawn')"], "graded", "0"),
    "easier": ([fix("practice 1-1")], "held", ""),
    "both": ([fix("student both", left=1), fix("practice 1-1")], "graded", "8"),
    "red1": ([fix("student red2")], "graded", "12"),
    "red2": ([fix("student red2")], "graded", "12"),
    "red3": ([fix("student red2") + "\n# Handed in alone."], "held", ""),
}


def notebook_with(answers):
    notebook = json.loads(Path("release", LEAKS, f"{LEAKS}-exercises.ipynb").read_bytes())
    at = [cell["id"] for cell in notebook["cells"]].index("case-file")
    if answers:
        notebook["cells"][at]["source"] = answers[0]
        notebook["cells"][at + 1 : at + 1] = map(code, answers[1:])
    return json.dumps(notebook)


def test_only_a_students_own_case_is_scored(tmp_path, monkeypatch, capsys):
    rows = [f"{e},{e}@example.org,{'Red' if e.startswith('red') else ''}" for e in WORK]
    (tmp_path / "roster.csv").write_text("\n".join(["student_id,email,group", *rows]))
    only = {LEAKS: assignments()[LEAKS]}
    with patch("autograder.classroom.handouts.assignments", lambda: only):
        assert main(["init", str(tmp_path / "course"), "--roster", f"{tmp_path}/roster.csv"]) == 0
    monkeypatch.chdir(tmp_path / "course")
    files = {f"{student}.ipynb": notebook_with(work[0]) for student, work in WORK.items()}
    (tmp_path / "download.zip").write_bytes(zipped(files))
    assert main(["collect", LEAKS, "../download.zip"]) == 0

    assert main(["grade"]) == 1
    with Path("grades.csv").open(encoding="utf-8-sig", newline="") as file:
        grades = {row["student_id"]: row for row in csv.DictReader(file)}
    found = {student: (row["status"], row["auto_score"]) for student, row in grades.items()}
    assert found == {student: work[1:] for student, work in WORK.items()}
    assert "the case of a classmate, 007." in grades["copied"]["detail"]
    assert "nobody's case" in grades["mistyped"]["detail"]
    assert "practice case" in grades["easier"]["detail"]
    assert "mistyped or mistyped@example.org" in grades["mistyped"]["flags"]

    pages = {each: Course(".").feedback_page(each, LEAKS).read_text("utf-8") for each in WORK}
    assert "nobody&#39;s case" in pages["mistyped"] and "✗ case-file: 8 of 12" in pages["mistyped"]
    assert "12 of 12" not in pages["copied"] and "@example.org" not in pages["copied"]
    report = capsys.readouterr().out
    for told in (pages["undrawn"], pages["blank"], grades["undrawn"]["detail"], report):
        assert re.search("no case (was|has been) drawn", told, re.IGNORECASE)
        assert "NameError" not in told
