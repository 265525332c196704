"""What users stored with each release still opens whole. See make_fixture.py for what it is."""

import csv
import json
import re
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from nbgrader.api import Gradebook
from support.course_folder import contents
from support.marking import mark, marker_notes

from autograder.classroom.course import Course
from autograder.classroom.grading.store import open_store
from autograder.cli import main
from autograder.course import COURSE, MAP_PAGE
from autograder.exercises.lesson10_leaks._cases import case_named
from autograder.learner import launcher

ASSIGNMENT, NOTEBOOK = "02-isolation", "02-isolation-exercises"
UNDER_REVIEW = {
    "resubmitted": ["you gave 1."],
    "review": ["you gave 7.", "you gave 4 and 2 in extra credit.", "About the first answer."],
}
needs_confinement = pytest.mark.skipif(sys.platform != "linux", reason="grading needs Linux")


@pytest.fixture(params=["d790b39", "36ef7df"])
def stored(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
        archive.extractall(tmp_path)
    return tmp_path


@pytest.fixture
def course(stored, monkeypatch):
    """Whatever a test does here, it must leave the marks and the students' files as they were."""
    folder = stored / "course"
    monkeypatch.chdir(folder)
    marks, work = marks_in(folder), contents(folder / "submitted")
    yield folder
    assert marks_in(folder) == marks
    assert contents(folder / "submitted") == work


def marks_in(course):
    """Without those that are under review, which an upgrade moves to the marker's notes."""
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}") as gradebook:
        return {
            notebook.student.id: (
                {e.name: (e.manual_score, e.extra_credit) for e in notebook.grades},
                {e.name: e.manual_comment for e in notebook.comments},
            )
            for notebook in gradebook.notebook_submissions(NOTEBOOK, ASSIGNMENT)
            if notebook.student.id not in UNDER_REVIEW
        }


def take_grades(course):
    """Removes grades.csv, so that the next one read is known to be new."""
    columns = "last_name first_name status auto_score score to_mark late_penalty marked_late"
    with (course / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    (course / "grades.csv").unlink()
    return {
        (row["assignment"], row["student_id"]): {name: row[name] for name in columns.split()}
        for row in rows
    }


def feedback_file(course, student):
    return course / "feedback" / student / ASSIGNMENT / f"{NOTEBOOK}.html"


def assert_comments_are_returned(course):
    for student, comment in [("007", "it costs more."), ("override", "the plan we discussed.")]:
        assert comment in feedback_file(course, student).read_text(encoding="utf-8")


def nbgrader(*arguments):
    command = [sys.executable, "-m", "nbgrader", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def scores_of(report):
    return {each["exercise"]: each["score"] for each in json.loads(report)["results"]}


def test_a_learner_keeps_their_work_and_gets_the_new_version_of_the_rest(stored):
    folder = stored / "learner"
    before = contents(folder)
    changed = [f"exercises/{each}/{each}-exercises.ipynb" for each in ("01-window", ASSIGNMENT)]
    assert launcher.main([str(folder), "--copy-only"]) == 0
    for name in [name for name in before if name.endswith(".ipynb")]:
        expected = before[name] if name in changed else (COURSE / name).read_bytes()
        assert (folder / name).read_bytes() == expected, name


def test_a_learner_keeps_their_progress(stored):
    def tried(text):
        return set(re.findall(r"[✓◐] [\w-]+ \d+/\d+", text))

    assert launcher.main([str(stored / "learner"), "--copy-only"]) == 0
    before = tried((stored / "map.txt").read_text(encoding="utf-8"))
    assert "✓ fake-isolation 10/10" in before
    page = (stored / "learner" / MAP_PAGE).read_text(encoding="utf-8")
    assert tried(re.sub(r"\[|\]\(.*?\)", "", page).replace("&nbsp;", " ")) == before


@pytest.mark.parametrize(
    ("stored", "folder"), [("d790b39", "exercises"), ("36ef7df", ".")], indirect=["stored"]
)
def test_all_that_the_released_notebooks_import_is_there(stored, folder):
    """Of an older release only the assignments count, since its lessons are replaced."""
    lines = {
        statement
        for path in (stored / "learner" / folder).rglob("*.ipynb")
        for cell in json.loads(path.read_bytes())["cells"]
        if cell["cell_type"] == "code"
        for statement in re.findall(
            r"from (?:autograder|cleanwindow)\S* import (?:\([^)]*\)|.*)", "".join(cell["source"])
        )
    }
    assert "from autograder import check, hint" in lines
    for statement in sorted(lines):
        exec(statement, {})


@pytest.mark.slow
def test_solved_assignments_keep_their_scores(stored, capsys):
    assert main(["check", str(stored / "solved"), "--json"]) == 0
    assert scores_of(capsys.readouterr().out) == scores_of((stored / "solved.json").read_bytes())


def test_export_writes_the_same_grades(course):
    before = take_grades(course)
    assert before[ASSIGNMENT, "007"]["score"] == "29.5"
    assert main(["export"]) == 0
    assert take_grades(course) == before


def test_marks_under_review_are_shown_to_the_marker_and_count_once_given_again(course):
    for student in UNDER_REVIEW.keys() & {each.name for each in (course / "submitted").iterdir()}:
        assert all(each in marker_notes(Course(course), student) for each in UNDER_REVIEW[student])
        mark(Course(course), student, "isolation-written", 1)
        mark(Course(course), student, "fake-isolation-check", None)
        assert main(["export"]) == 0
        assert take_grades(course)[ASSIGNMENT, student]["score"] == "25"


@pytest.mark.parametrize("stored", ["36ef7df"], indirect=True)
def test_points_that_were_never_confirmed_do_not_return_with_their_answer(course):
    """As when the answer under review had been replaced once more."""
    with closing(sqlite3.connect(course / "gradebook.db")) as gradebook, gradebook:
        for key, text in gradebook.execute("SELECT rowid, record FROM clean_window_record"):
            if len((record := json.loads(text))["outdated_marks"]) == 2:
                for each in record["earlier_marks"]:
                    answer = record["answers"].get(each["name"], each["answer"])
                    each |= {"answer": answer, "outdated": True}
                changed = [json.dumps(record), key]
        gradebook.execute("UPDATE clean_window_record SET record=? WHERE rowid=?", changed)
    with open_store(Course(course)) as store:
        (work,) = store.read("review", ASSIGNMENT)
    again = work.in_place_of(replace(work, marks={}))
    assert again.status == "held" and again.to_review["isolation-written"].extra_credit == 2


@pytest.mark.parametrize("stored", ["36ef7df"], indirect=True)
def test_groups_and_held_work_are_returned_as_before(course):
    def returned():
        with zipfile.ZipFile(Course(course).feedback_zip(ASSIGNMENT)) as archive:
            pages = {name: archive.read(name).decode() for name in archive.namelist()}
        return {name: re.findall(r"For .*|<b>\d.*|Well shared", pages[name]) for name in pages}

    before = returned()
    assert any("Well shared" in lines for lines in before.values())
    assert main(["export"]) == 0
    assert returned() == before
    for student, comment in [("held", "Come and see me."), ("settled", "It runs on my machine.")]:
        page = feedback_file(course, student).read_text(encoding="utf-8")
        assert comment in page and "not installed where it was graded" in page


def test_a_worksheet_is_filled_by_the_stored_participant_numbers(course):
    assert main(["export", "--fill", "../downloads/worksheet.csv", "--assignment", ASSIGNMENT]) == 0
    (filled,) = (course / "filled").iterdir()
    assert filled.read_bytes() == (course.parent / "filled.csv").read_bytes()


def test_collecting_an_older_download_again_changes_nothing(course):
    before = take_grades(course)
    assert main(["collect", ASSIGNMENT, "../downloads/first.zip"]) == 0
    assert main(["export"]) == 0
    assert take_grades(course) == before


@needs_confinement
def test_grading_again_gives_the_same_grades(course, capsys):
    before = take_grades(course)
    feedback_file(course, "007").unlink()
    assert main(["grade"]) == 1  # One file is unreadable.
    report = capsys.readouterr().out
    assert report.count("have changed since") == 1 and not re.search(r"\d graded", report)
    assert take_grades(course) == before
    assert_comments_are_returned(course)


@needs_confinement
@pytest.mark.slow
def test_nbgrader_autograde_still_runs_our_grader(course):
    before = take_grades(course)
    nbgrader("autograde", ASSIGNMENT, "--force")
    assert take_grades(course) == before
    assert_comments_are_returned(course)


@pytest.mark.slow
def test_nbgrader_generate_feedback_still_writes_our_page(course):
    feedback_file(course, "007").unlink()
    assert nbgrader("generate_feedback", ASSIGNMENT).returncode == 0
    assert_comments_are_returned(course)
    page = feedback_file(course, "007").read_text(encoding="utf-8")
    assert "29.5" in page
    assert "<script" not in page


@pytest.mark.slow
def test_nbgrader_export_still_writes_our_table(course):
    before = take_grades(course)
    assert nbgrader("export").returncode == 0
    assert take_grades(course) == before


@pytest.mark.slow
def test_nbgrader_generate_assignment_still_makes_the_same_starters(course):
    def sources(content):
        return ["".join(cell["source"]) for cell in json.loads(content)["cells"]]

    before = take_grades(course)
    name = f"{ASSIGNMENT}/{NOTEBOOK}.ipynb"
    released = (course / "release" / name).read_bytes()
    (course / "release" / name).unlink()
    assert nbgrader("generate_assignment", ASSIGNMENT, "--force").returncode == 0
    assert sources((course / "release" / name).read_bytes()) == sources(released)
    assert main(["export"]) == 0
    assert take_grades(course) == before


def test_init_again_keeps_the_settings_and_the_grades(course):
    before, settings = take_grades(course), (course / "nbgrader_config.py").read_bytes()
    assert main(["init", ".", "--roster", "../downloads/roster.csv"]) == 0
    assert (course / "nbgrader_config.py").read_bytes() == settings
    assert main(["export"]) == 0
    after = take_grades(course)
    assert {key: after.pop(key) for key in before} == before
    assert all(row["status"] == "missing" for row in after.values())


@needs_confinement
@pytest.mark.slow
def test_a_new_assignment_is_graded_by_the_stored_roster(stored, monkeypatch):
    monkeypatch.chdir(stored / "course")
    assert main(["init", "."]) == 0
    work = stored / "work.ipynb"
    notebook = json.loads(Path("release/10-leaks/10-leaks-exercises.ipynb").read_bytes())
    (cell,) = (cell for cell in notebook["cells"] if cell["id"] == "case-file")
    cell["source"] = case_named("student 007").source(())
    work.write_text(json.dumps(notebook))
    assert main(["collect", "10-leaks", str(work), "--student", "007"]) == 0
    assert main(["grade", "10-leaks"]) == 0
    assert take_grades(stored / "course")["10-leaks", "007"]["auto_score"] == "12"
