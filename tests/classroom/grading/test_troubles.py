"""A locked gradebook, two runs at once, a failing disk, and an nbgrader that has changed."""

import errno
import json
import sqlite3
import tempfile
from contextlib import closing

import pytest
from nbgrader.converters import Autograde, BaseConverter, NbGraderException
from nbgrader.coursedir import CourseDirectory
from sqlalchemy import Engine, event
from support.class_notebooks import ASSIGNMENT
from support.course_folder import autograder, collect, contents
from support.marking import configure, first_solved, nbgrader, scores
from support.notebooks import FLAGSHIP

from autograder.classroom import database
from autograder.classroom.grading.grader import ClassGrader
from autograder.classroom.reports.results import grade_class
from autograder.classroom.settings import nbgrader_config
from cleanwindow.errors import UserError


@pytest.fixture
def every_command_says(course, capsys):
    first_solved().submit(course, "007")

    def run(words):
        capsys.readouterr()
        codes = [autograder(*each) for each in (["grade"], ["export"], ["init", "."])]
        assert [*codes, collect({"012.ipynb": "work"})] == [2] * 4
        lines = capsys.readouterr().err.splitlines()
        assert len(lines) == 4 and all(words in line for line in lines)
        assert not contents(course.backups) and not course.grades_file.exists()

    return run


@pytest.mark.parametrize("statement", ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE"])
def test_a_locked_gradebook(course, every_command_says, monkeypatch, statement):
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0)
    with closing(sqlite3.connect(course.gradebook_file)) as other:
        other.execute(statement)
        every_command_says("gradebook.db is locked by another program")
    assert autograder("grade") == 0


@pytest.mark.slow
def test_nbgrader_export_on_a_locked_gradebook(course):
    with closing(sqlite3.connect(course.gradebook_file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        run = nbgrader("export")
    assert run.returncode == 2
    assert "locked by another program" in run.stderr and "Traceback" not in run.stderr


@pytest.mark.slow
def test_an_error_in_the_settings_exports_no_wrong_score(course, runner_double):
    runner_double.holds[FLAGSHIP] = "The machine stalled."
    path = first_solved().submit(course, "007")
    autograder("grade")
    configure(course, "import no_such_module")
    assert nbgrader("export").returncode == 0
    assert scores(course)["007"] == ("held", "")

    path.with_name("timestamp.txt").write_text("2027-02-01 12:00:00 UTC")
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment(ASSIGNMENT, duedate="2027-01-31 23:59:00 UTC")
    runner_double.holds.clear()
    with pytest.raises(UserError, match="no_such_module"):  # The late policy may be in them.
        list(grade_class(course, ClassGrader(), [path.parent], force=False))
    assert scores(course)["007"] == ("not-graded", "")


def test_two_runs_at_once(course, every_command_says, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0)
    with course.locked():
        every_command_says("Another run is working")
    assert autograder("grade") == 0


@pytest.mark.parametrize(
    ("number", "words"),
    [(errno.EROFS, "read-only"), (errno.EACCES, "read-only"), (errno.ENOSPC, "disk is full")],
)
def test_a_folder_that_takes_no_file(every_command_says, monkeypatch, number, words):
    def refuse(**_):
        raise OSError(number, "refused")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    every_command_says(words)


def test_a_disk_that_fills_during_a_run(course, capsys):
    def no_room_to_grow(connection, _):
        connection.execute("PRAGMA max_page_count = 1")

    for number in range(12):
        first_solved().submit(course, f"s{number}")
    event.listen(Engine, "connect", no_room_to_grow)
    try:
        assert autograder("grade") == 2
    finally:
        event.remove(Engine, "connect", no_room_to_grow)
    assert capsys.readouterr().err.splitlines()[-1] == f"autograder: {database.DISK_FULL}"
    assert autograder("grade") == 0
    assert [status for status, _ in scores(course).values()].count("graded") == 12


@pytest.mark.filterwarnings("ignore")  # Those of stock nbgrader.
@pytest.mark.parametrize("change", ["another loop", "another exporter"])
def test_an_nbgrader_that_passes_us_by_runs_no_code(course, monkeypatch, caplog, change):
    earlier = {"exporter_class": "autograder.classroom.plugins.AutogradeExporter"}
    course.guard_file.write_text(json.dumps({"Autograde": earlier}))
    trace = course.root / "ran"
    first_solved().add_below("setup", f"open({str(trace)!r}, 'w')").submit(course, "007")
    if change == "another exporter":
        assert autograder("init", ".") == 0
    folders = CourseDirectory(root=str(course.root), assignment_id=ASSIGNMENT)
    converter = Autograde(coursedir=folders, config=nbgrader_config(course))
    if change == "another exporter":
        converter.exporter_class = BaseConverter.exporter_class.default_value
    else:
        stock = property(
            lambda self: lambda: BaseConverter.convert_notebooks(self), lambda *_: None
        )
        monkeypatch.setattr(Autograde, "convert_notebooks", stock)
    with pytest.raises(NbGraderException):
        converter.start()
    assert "Use `autograder grade`" in caplog.text and not trace.exists()
