"""What Windows does differently: output in a code page, and open files that cannot be replaced."""

import errno
import io
import sys
from pathlib import Path

import pytest
from support.course_folder import autograder, contents, enter_course
from support.notebooks import FLAGSHIP, Notebook

from autograder.terminal import write_utf8


def encode_output(monkeypatch, encoding):
    """Returns a function that gives all that was printed, to stdout and to stderr."""
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    monkeypatch.setattr(sys, "stderr", stream)
    return lambda: stream.buffer.getvalue().decode()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "gbk", "ascii"])
def test_output_is_utf8_whatever_the_code_page(monkeypatch, encoding):
    printed = encode_output(monkeypatch, encoding)
    write_utf8()
    print("✓ ✗ – “Zoë…” 2 × 李 \udc80", end="")
    assert printed() == "✓ ✗ – “Zoë…” 2 × 李 \\udc80"


def test_passed_and_failed_checks_differ_in_a_code_page(tmp_path, monkeypatch):
    path = Notebook().write("leak-hunt", "def leaks(dispatch):\n    return True").save(tmp_path)
    printed = encode_output(monkeypatch, "cp1252")
    assert autograder("check", path) == 1
    assert f"✓ {FLAGSHIP}: 10 of 10" in printed()
    assert "✗ leak-hunt: " in printed()
    assert "\\u" not in printed().replace(str(path), "")


def test_grades_that_excel_holds_open_give_one_line(tmp_path, monkeypatch, capsys):
    def refuse(partial, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(partial), None, str(target))

    course = enter_course(tmp_path, monkeypatch)
    assert autograder("export") == 0
    before = contents(course.root)
    capsys.readouterr()
    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", refuse)
    with course.grades_file.open():
        assert autograder("export") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{course.grades_file}: " in line
    assert "Close any program that has it open" in line
    assert contents(course.root) == before
