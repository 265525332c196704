"""A course folder with one assignment and a made-up class, for tests of the commands around it."""

import io
import shutil
import zipfile
from datetime import datetime, timedelta
from functools import cache
from itertools import count
from pathlib import Path
from unittest.mock import patch

from autograder.classroom.course import Course
from autograder.cli import main
from autograder.notebooks.assignments import assignments

ASSIGNMENT = "02-isolation"
NOTEBOOK = "02-isolation-exercises.ipynb"
ROSTER = """\
student_id,first_name,last_name,email,canvas_id
007,Zoë,Example,zoe@example.org,501
012,Sam,"Sample, Jr.",sam@example.org,
twin1,Pat,Placeholder,pat1@example.org,
twin2,Pat,Placeholder,pat2@example.org,
"""
_downloads = count()


def autograder(*arguments):
    """Releasing every assignment is slow, so `init` is shown only one."""
    only = {ASSIGNMENT: assignments()[ASSIGNMENT]}
    with patch("autograder.classroom.handouts.assignments", lambda: only):
        return main(list(map(str, arguments)))


@cache
def _template(base):
    (base / "roster.csv").write_text(ROSTER, encoding="utf-8")
    assert autograder("init", base / "template", "--roster", base / "roster.csv") == 0
    return base / "template"


def enter_course(tmp_path, monkeypatch):
    root = shutil.copytree(_template(tmp_path.parent), tmp_path / "course")
    monkeypatch.chdir(root)
    return Course(root)


def add_roster(text):
    Path("../roster.csv").write_text(text, encoding="utf-8")
    return autograder("init", ".", "--roster", "../roster.csv")


def zipped(files, date=(2026, 3, 1, 12, 0, 0)):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name, date) if isinstance(name, str) else name
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def collect(files, *options, date=None):
    """Unless it is given a date, each download is a minute newer than the one before."""
    date = date or (datetime(2026, 3, 1) + timedelta(minutes=next(_downloads))).timetuple()[:6]
    Path("../download.zip").write_bytes(zipped(files, date))
    return autograder("collect", ASSIGNMENT, "../download.zip", *options)


def filed(course):
    notebooks = course.submitted.glob(f"*/{ASSIGNMENT}/{NOTEBOOK}")
    return {path.parts[-3]: path.read_bytes() for path in notebooks}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
