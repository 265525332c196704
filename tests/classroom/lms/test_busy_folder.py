"""`collect` and `export` stop with one line when they cannot work in the course folder."""

import errno
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from support.course_folder import autograder, collect, enter_course, filed


@contextmanager
def locked_gradebook(course):
    with closing(sqlite3.connect(course.gradebook_file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


def read_only(course):
    """Not by its mode, which stops neither root nor Windows."""
    return patch("tempfile.TemporaryFile", side_effect=OSError(errno.EROFS, "Read-only"))


def full_disk(course):
    replace = Path.replace

    def fail(path, target):
        if path.resolve().is_relative_to(course.root):
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    return patch.object(Path, "replace", fail)


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        (lambda course: course.locked(), "Another run"),
        (locked_gradebook, "locked"),
        (read_only, "read-only"),
        (full_disk, "full"),
    ],
)
def test_an_obstacle_is_one_line_and_changes_no_work(
    tmp_path, monkeypatch, capsys, obstacle, message
):
    course = enter_course(tmp_path, monkeypatch)
    monkeypatch.setattr("autograder.classroom.database.PATIENCE_SECONDS", 0)
    collect({"007.ipynb": b"first"})
    with obstacle(course):
        assert collect({"007.ipynb": b"second"}) == autograder("export") == 2
    assert [message in line for line in capsys.readouterr().err.splitlines()] == [True, True]
    assert filed(course) == {"007": b"first"}
    assert collect({"007.ipynb": b"second"}) == autograder("export") == 0
    assert filed(course) == {"007": b"second"}
