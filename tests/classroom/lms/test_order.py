"""Whatever the order in which downloads are collected, older work never replaces newer."""

import json
import os
import time
from datetime import datetime, timedelta
from itertools import permutations
from pathlib import Path

import pytest
from support.class_notebooks import StudentNotebook
from support.course_folder import ASSIGNMENT, autograder, collect, enter_course, filed, zipped

ZOE = "Zoë Example_71_assignsubmission_file/a.ipynb"
SAM = "Sam Sample Jr._72_assignsubmission_file/a.ipynb"
MONDAY, WEDNESDAY, FRIDAY = ((2026, 3, day, 9, 0, 0) for day in (2, 4, 6))
OLDER, UNSURE = "has older work: 007\n", "add --newest): 007\n"


@pytest.fixture(autouse=True)
def course(tmp_path, monkeypatch):
    return enter_course(tmp_path, monkeypatch)


def collect_folder(work, *options, date=None):
    """With a date, as an unzip program that restores it leaves the file. Without, as a copy."""
    path = Path("../unzipped", ZOE)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(work)
    nanoseconds = int(datetime(*date).timestamp()) * 10**9 if date else time.time_ns() | 1000
    os.utime(path, ns=(nanoseconds, nanoseconds))
    return autograder("collect", ASSIGNMENT, "../unzipped", *options)


def as_the_last_release_filed_it(course, collected):
    path = course.originals / ASSIGNMENT / "history" / "007.json"
    history = json.loads(path.read_bytes())
    for each in history["filed"]:
        del each["date"]
    path.write_text(json.dumps(history))
    os.utime(path, (datetime(*collected).timestamp(),) * 2)


@pytest.mark.parametrize("days", list(permutations([MONDAY, WEDNESDAY, FRIDAY])))
def test_every_order_leaves_the_newest_work(course, days):
    downloads = {
        MONDAY: {ZOE: b"first", SAM: b"only on Monday"},
        WEDNESDAY: {ZOE: b"second"},
        FRIDAY: {ZOE: b"third"},
    }
    for day in days:
        assert collect(downloads[day], date=day) == 0
    assert filed(course) == {"007": b"third", "012": b"only on Monday"}


@pytest.mark.parametrize("name", [ZOE, "007.ipynb", "Zoë Example_71_assignsubmission_file_all.zip"])
def test_the_report_names_whose_older_work_was_left(course, capsys, name):
    pack = (lambda work: zipped({"a.ipynb": work})) if name.endswith(".zip") else bytes
    collect({name: pack(b"new")}, date=FRIDAY)
    collect({name: pack(b"old")}, date=MONDAY)
    assert filed(course) == {"007": b"new"}
    assert OLDER in capsys.readouterr().out


def test_an_unzipped_folder_is_ordered_by_the_dates_that_it_kept(course, capsys):
    collect({ZOE: b"second"}, date=WEDNESDAY)
    collect_folder(b"first", date=MONDAY)
    assert filed(course) == {"007": b"second"}
    assert OLDER in capsys.readouterr().out
    collect_folder(b"third", date=FRIDAY)
    assert filed(course) == {"007": b"third"}


@pytest.mark.parametrize(
    "hand_in",
    [
        lambda *options: collect_folder(b"other", *options),
        lambda *options: collect({ZOE: b"other"}, *options, date=WEDNESDAY),
        lambda *options: collect({ZOE: b"other"}, *options, date=(1980, 1, 1, 0, 0, 0)),
        lambda *options: collect({ZOE: b"other"}, *options, date=(1980, 0, 0, 0, 0, 0)),
        lambda *options: collect({ZOE: b"other"}, *options, date=(2107, 1, 1, 0, 0, 0)),
        lambda *options: collect({ZOE.replace("71", "91"): b"other"}, *options, date=FRIDAY),
        lambda *options: collect({"007.ipynb": b"other"}, *options, date=FRIDAY),
    ],
    ids=["copied folder", "same date", "1980", "zeros", "future", "other assignment", "no LMS"],
)
def test_when_dates_say_nothing_the_instructor_decides(course, capsys, hand_in):
    collect({ZOE: b"filed"}, date=WEDNESDAY)
    hand_in()
    assert filed(course) == {"007": b"filed"}
    assert UNSURE in capsys.readouterr().out
    hand_in("--newest")
    assert filed(course) == {"007": b"other"}


def test_an_old_download_that_was_zipped_again_replaces_nothing(course):
    collect({ZOE: b"first"}, date=MONDAY)
    collect({ZOE: b"second"}, date=WEDNESDAY)
    collect({ZOE: b"first"}, date=FRIDAY)
    assert filed(course) == {"007": b"second"}


def test_unchanged_work_takes_the_later_date_and_keeps_its_repair(course):
    collect({ZOE: b"work"}, date=MONDAY)
    course.submitted_notebook("007", ASSIGNMENT).write_bytes(b"repaired")
    collect({ZOE: b"work"}, "--newest", date=FRIDAY)
    collect({ZOE: b"an attempt that was taken back"}, date=WEDNESDAY)
    assert filed(course) == {"007": b"repaired"}


def test_undated_work_gives_way_only_to_a_download_made_after_it_was_collected(course, capsys):
    collect({ZOE: b"second"}, date=WEDNESDAY)
    as_the_last_release_filed_it(course, collected=WEDNESDAY)
    collect({ZOE: b"first"}, date=MONDAY)
    assert filed(course) == {"007": b"second"}
    assert UNSURE in capsys.readouterr().out
    collect({ZOE: b"third"}, date=FRIDAY)
    assert filed(course) == {"007": b"third"}


def test_collecting_a_download_again_dates_undated_work(course):
    collect({ZOE: b"first"}, date=MONDAY)
    as_the_last_release_filed_it(course, collected=FRIDAY)
    collect({ZOE: b"first"}, date=MONDAY)
    collect({ZOE: b"second"}, date=WEDNESDAY)
    assert filed(course) == {"007": b"second"}


@pytest.mark.parametrize("names", [(ZOE, ZOE), ("e_501_1_a.ipynb", "e_501_2_a.ipynb")])
def test_work_filed_by_hand_stays_until_the_instructor_says(course, capsys, names):
    later = (datetime.now() + timedelta(hours=12)).timetuple()[:6]
    collect({names[0]: b"first"}, date=FRIDAY)
    collect({"emailed.ipynb": b"emailed"}, "--student", "007", date=MONDAY)
    collect({names[0]: b"first"}, "--newest")
    collect({names[1]: b"sent before or after the email"}, date=later)
    assert filed(course) == {"007": b"emailed"}
    assert UNSURE in capsys.readouterr().out
    collect({names[1]: b"sent before or after the email"}, "--newest")
    assert filed(course) == {"007": b"sent before or after the email"}


def test_newest_does_not_overrule_canvas(course):
    collect({"e_501_2_a.ipynb": b"second"})
    collect({"e_501_1_a.ipynb": b"first"}, "--newest")
    assert filed(course) == {"007": b"second"}


@pytest.mark.parametrize("names", [(ZOE, ZOE), ("e_501_1_a.ipynb", "e_501_2_a.ipynb")])
def test_a_later_starter_does_not_hide_the_work_when_it_is_collected_first(course, names):
    solved = json.dumps(StudentNotebook().solve().json).encode()
    collect({names[1]: json.dumps(StudentNotebook().json)}, date=FRIDAY)
    collect({names[0]: solved}, date=MONDAY)
    assert filed(course) == {"007": solved}
