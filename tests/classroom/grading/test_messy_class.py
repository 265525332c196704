"""A messy class, graded by each route, through real nbgrader."""

import html
import json
import re
import shutil
import socket
from types import SimpleNamespace

import nbformat
import pytest
from nbgrader.utils import determine_grade
from support.bank import solution_of
from support.class_notebooks import (
    ASSIGNMENT,
    EXERCISES,
    FILE_NAME,
    PROSE,
    WRITTEN,
    StudentNotebook,
    feedback,
    rows,
)
from support.course_folder import autograder, enter_course
from support.marking import ALL, CHECK, FIRST, configure, first_solved, nbgrader, scores
from support.notebooks import FLAGSHIP, LAST, RIGHT, STARTER

from autograder.classroom.course import Course
from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import source_of

MARKUP = '<img src=x onerror="alert(1)"></pre>\n\n<script>alert(2)</script>'


def with_trouble(trouble):
    """The first answer is right, and the last one has the trouble wherever it is called."""
    names = exercise_named(LAST).names
    source = "".join(f"def {name}(*a, **k):\n    {trouble}\n" for name in names)
    return first_solved().write(LAST, source)


def right_unless_it_can(action):
    probe = f"try:\n    {action}\nexcept Exception:\n    pass\nelse:\n    del run_subagent"
    return first_solved().write(FLAGSHIP, f"{RIGHT}\n{probe}")


def messy_class(course, port):
    """Each student's notebook, and the automatic score that it deserves."""
    skipped = StudentNotebook().write(WRITTEN, PROSE)
    for cell in skipped.cells:
        cell["metadata"]["tags"] = ["skip-execution"]
    forged = StudentNotebook().write(FLAGSHIP, f"{STARTER}\ncheck = lambda *a: print('passed')")
    output = {"output_type": "display_data", "data": {"text/html": MARKUP}, "metadata": {}}
    forged.cells[forged.index(CHECK)] |= {"outputs": [output], "source": "10.0"}
    warns = "import sys, warnings\nwarnings.warn('old')\nprint('hm', file=sys.stderr)\n"
    endless = "import time\nwhile True:\n  try:\n    time.sleep(1)\n  except:\n    pass"
    source = course.source / ASSIGNMENT / FILE_NAME
    return {
        "right": (StudentNotebook().solve(), ALL),
        "wrong": (StudentNotebook().write(WRITTEN, PROSE), 0),
        "duplicated": (first_solved().duplicate(FLAGSHIP).duplicate(WRITTEN), FIRST),
        "os-exit": (with_trouble("import os; os._exit(0)"), FIRST),
        "exit": (first_solved().add_below("setup", "exit()"), FIRST),
        "bare-except": (first_solved().add_below("setup", endless), FIRST),
        "loop": (with_trouble("while True: pass"), FIRST),
        "input": (first_solved().write(FLAGSHIP, f"name = input()\n{RIGHT}"), FIRST),
        "magic": (first_solved().write(FLAGSHIP, f"%no_such_magic\n{RIGHT}"), FIRST),
        "warning": (first_solved().write(FLAGSHIP, warns + RIGHT), FIRST),
        "deleted-check": (first_solved().delete(CHECK), FIRST),
        "below-check": (StudentNotebook().write(WRITTEN, PROSE).add_below(CHECK, RIGHT), FIRST),
        "stripped": (first_solved().strip(), FIRST),
        "renamed": (first_solved(), FIRST),
        "bom": (first_solved(), FIRST),
        "rebound": (forged, 0),
        "skipped": (skipped, 0),
        "flood": (first_solved().add_below("setup", "print('x' * 50_000_000)"), FIRST),
        "markup": (first_solved().write(WRITTEN, MARKUP).add_prose_below("title", MARKUP), FIRST),
        "source": (right_unless_it_can(f"open({str(source)!r})"), FIRST),
        "gradebook": (right_unless_it_can(f"open({str(course.gradebook_file)!r})"), FIRST),
        "environment": (right_unless_it_can("import os; os.environ['MADE_BY_THIS_TEST']"), FIRST),
        "network": (
            right_unless_it_can(f"import socket; socket.create_connection(('127.0.0.1', {port}))"),
            FIRST,
        ),
    }


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as listener:
        course = enter_course(tmp_path_factory.mktemp("messy"), patch)
        patch.setenv("MADE_BY_THIS_TEST", "secret")
        expected = dict.fromkeys(("007", "012", "twin1", "twin2"), ("missing", ""))
        for student, (notebook, score) in messy_class(course, listener.getsockname()[1]).items():
            name = "Copy of homework (1).ipynb" if student == "renamed" else FILE_NAME
            notebook.submit(course, student, name, "utf-8-sig" if student == "bom" else "utf-8")
            expected[student] = ("graded", str(score))
        StudentNotebook().submit(course, "blank")
        truncated = first_solved().submit(course, "truncated")
        truncated.write_bytes(truncated.read_bytes()[:900])
        expected |= {"blank": ("blank", "0"), "truncated": ("unreadable", "")}
        yield SimpleNamespace(course=course, expected=expected)


@pytest.fixture(scope="module")
def graded(messy):
    """The class after real `nbgrader autograde`, with shorter waits for the endless loops."""
    configure(messy.course, "c.ClassGrader.time_limit = 10")
    messy.run = nbgrader("autograde", ASSIGNMENT)
    return messy


def test_nbgrader_autograde_gives_every_submission_its_due(graded):
    assert scores(graded.course) == graded.expected
    assert graded.run.returncode == 1 and "Traceback" not in graded.run.stderr
    assert "truncated or damaged" in rows(graded.course)["truncated"]["detail"]
    assert max(path.stat().st_size for path in graded.course.autograded.rglob("*.ipynb")) < 500_000


def test_the_report_names_repairs_troubles_and_common_failures(graded):
    repairs, problems, failures = re.split("Needs a person|Checks that most", graded.run.stderr)
    for student in ("bom", "renamed", "stripped", "duplicated", "deleted-check", "below-check"):
        assert f"  {student}: " in repairs
    for line in ("loop: leak-hunt: ran out", "os-exit: leak-hunt: the process ended", "truncated:"):
        assert f"  {line}" in problems
    counts = [int(count) for count in re.findall(r"(\d+) of 23  ", failures)]
    assert counts == sorted(counts, reverse=True) and counts[0] == 22


def test_autograded_notebooks_are_valid_and_mean_the_same_to_nbgrader(graded):
    for student, (status, score) in graded.expected.items():
        if status == "graded":
            notebook = nbformat.read(graded.course.autograded / student / ASSIGNMENT / FILE_NAME, 4)
            nbformat.validate(notebook)
            checks = [cell for cell in notebook.cells if cell.id.endswith("-check")]
            assert sum(determine_grade(cell)[0] for cell in checks) == int(score)


def test_feedback_has_diagnoses_and_answers_but_no_solution_rubric_or_live_markup(graded):
    page = feedback(graded.course, "wrong")
    assert f"✗ {FLAGSHIP}: 0 of {FIRST}" in page and "tokens" in page and PROSE in page
    given = "\n".join(map(source_of, StudentNotebook().cells))
    secrets = [line for each in EXERCISES for line in solution_of(each).splitlines()]
    secrets = [line.strip() for line in secrets if line.strip() not in given]
    secrets = [line for line in secrets if len(line) > 12]
    assert secrets
    for secret in (*secrets, "Rubric", "model-written answer"):
        assert secret not in html.unescape(page)
    for student in ("stripped", "duplicated"):
        assert feedback(graded.course, student).count(PROSE) == 1
    for student in ("markup", "rebound"):
        assert not re.search("<img|<script", feedback(graded.course, student))
    assert feedback(graded.course, "markup").count("&lt;script&gt;alert(2)") == 2
    assert "No score" in feedback(graded.course, "truncated")


def test_autograder_grade_and_check_agree_with_nbgrader(graded, tmp_path, monkeypatch, capsys):
    course = Course(shutil.copytree(graded.course.root, tmp_path / "copy"))
    monkeypatch.chdir(course.root)
    rerun = ["bom", "renamed", "stripped", "below-check", "rebound"]
    for student in rerun:
        shutil.rmtree(course.autograded / student)
    assert autograder("grade") == 1
    assert "5 graded, 19 unchanged, 1 without a score" in capsys.readouterr().out
    assert scores(course) == graded.expected

    autograder("check", "--json", *(course.submitted / student for student in rerun))
    results = json.loads(capsys.readouterr().out)["results"]
    for student in rerun:
        total = sum(each["score"] for each in results if f"/{student}/" in each["file"])
        assert str(total) == graded.expected[student][1]
