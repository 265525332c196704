import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest
from alembic.script import ScriptDirectory
from nbgrader.dbutil import ALEMBIC_DIR
from support.course_folder import (
    ASSIGNMENT,
    NOTEBOOK,
    add_roster,
    autograder,
    contents,
    enter_course,
)

from autograder.classroom.course import Course
from autograder.classroom.database import RECENT_BACKUPS
from autograder.classroom.lms.students import Students
from autograder.course import COURSE


@pytest.fixture
def course(tmp_path, monkeypatch):
    return enter_course(tmp_path, monkeypatch)


def maximum_of(course):
    with course.gradebook() as gradebook:
        return gradebook.find_assignment(ASSIGNMENT).max_score


def test_a_rerun_updates_the_roster_and_loses_nothing(course, capsys):
    for edited in (course.source / ASSIGNMENT / NOTEBOOK, course.released_notebook(ASSIGNMENT)):
        edited.write_bytes(edited.read_bytes() + b"\n")
    course.config_file.write_text("# mine\n")
    course.guard_file.write_text("{}")
    before = contents(course.root)

    assert add_roster("id,name\n007,Zoë Renamed\nnew,Sam Other\n") == 0

    after = contents(course.root)
    assert {name for name in before if after[name] != before[name]} == {
        "gradebook.db",
        "aliases.json",
    }
    students = Students.of(course).by_id
    assert students.keys() == {"007", "012", "twin1", "twin2", "new"}
    assert (students["007"].last_name, students["007"].canvas_id) == ("Renamed", "501")
    (backup,) = course.backups.iterdir()
    with closing(sqlite3.connect(backup)) as old:
        assert old.execute("select last_name from student where id='007'").fetchone() == (
            "Example",
        )
    output = capsys.readouterr().out
    assert "kept: 012, twin1, twin2" in output
    assert "lacks settings" in output and "unconfined" in output


@pytest.mark.parametrize("roster", ["id\nfine\n../bad\n", "id\n7\n", "nothing useful"])
def test_a_mistaken_roster_changes_nothing(course, roster):
    before = contents(course.root)
    assert add_roster(roster) == 2
    assert contents(course.root) == before


def test_a_gradebook_is_started_without_running_alembic(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("nbgrader.api.get_alembic_version")
        (course := Course(tmp_path / "Mes cours été")).create()
    with closing(sqlite3.connect(course.gradebook_file)) as gradebook:
        stamps = gradebook.execute("SELECT * FROM alembic_version").fetchall()
    assert stamps == [(ScriptDirectory(ALEMBIC_DIR).get_current_head(),)]


def test_a_mistaken_roster_makes_no_folder(tmp_path):
    (tmp_path / "roster.csv").write_text("id\n*\n")
    assert autograder("init", tmp_path / "new", "--roster", tmp_path / "roster.csv") == 2
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "lost", [["release"], ["handouts"], ["release", "handouts"], ["gradebook.db"]]
)
def test_what_was_deleted_comes_back(course, lost, monkeypatch):
    released, maximum = contents(course.release), maximum_of(course)
    if lost == ["release"]:
        name = f"{ASSIGNMENT}/{NOTEBOOK}"
        with zipfile.ZipFile(course.handout(ASSIGNMENT)) as handout:
            released = {name: handout.read(f"exercises/{name}")}
    for name in lost:
        shutil.move(course.root / name, course.root.parent)
    monkeypatch.setenv("PATH", "")  # As when the virtual environment is not activated.
    assert autograder("init", ".") == 0
    assert (contents(course.release), maximum_of(course)) == (released, maximum)
    assert course.handout(ASSIGNMENT).exists()


def test_student_data_stays_out_of_the_checkout(tmp_path, capsys):
    (tmp_path / "link").symlink_to(COURSE)
    assert autograder("init", tmp_path / "link" / "my-class") == 2
    assert "inside Clean Window's own files" in capsys.readouterr().err
    assert not (COURSE / "my-class").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("clean-window.json", '{"format": 2}', "format 1"),
        ("gradebook.db", "not a database" * 20, "backups/"),
    ],
)
def test_a_folder_that_cannot_be_read_is_left_alone(course, capsys, name, content, message):
    (course.root / name).write_text(content)
    before = contents(course.root)
    assert (autograder("init", "."), autograder("export")) == (2, 2)
    assert capsys.readouterr().err.count(message) == 2
    assert contents(course.root) == before


def test_backups_are_thinned_to_the_latest_and_the_first_of_each_day(course):
    course.backups.mkdir()
    first, second = (course.backups / f"gradebook-20200101T0{hour}0000.0Z.db" for hour in "12")
    first.touch()
    second.touch()
    recent = [course.back_up_gradebook() for _ in range(RECENT_BACKUPS)]
    assert sorted(course.backups.iterdir()) == [first, *recent]


def test_a_gradebook_without_our_indexes_gets_them(course):
    with closing(sqlite3.connect(course.gradebook_file)) as gradebook:
        gradebook.execute("DROP INDEX clean_window_grades")
    assert autograder("export") == 0
    with closing(sqlite3.connect(course.gradebook_file)) as gradebook:
        plan = gradebook.execute("EXPLAIN QUERY PLAN SELECT * FROM grade WHERE notebook_id = ''")
        assert "clean_window_grades" in str(plan.fetchall())
