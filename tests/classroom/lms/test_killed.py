"""`collect` is killed just before each change that it makes to a file, one change after another."""

import csv
import os
import shutil
import signal
import sys
from itertools import count

import pytest
from support.course_folder import ASSIGNMENT, add_roster, collect, contents, enter_course
from support.lms import exported, fill, record_grades

from autograder.classroom.course import Course

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks the test's own process")

SHEET = "Student,ID,Section,02 Isolation (7)\nPoints Possible,,,100\nZoë Example,501,A,\n"
FIRST = {
    "e_501_1_a.ipynb": b"first",
    "012/a.ipynb": b"first",
    "012/timestamp.txt": "2026-03-01 12:00:00 UTC",
}
SECOND = {
    "e_LATE_501_2_a.ipynb": b"second",
    "012/a.ipynb": b"second",
    "012/timestamp.txt": "2026-03-05 12:00:00 UTC",
    "Blue_7_assignsubmission_file/a.ipynb": b"the group's",
}


def collect_until_killed(root, step):
    """Whether it was killed before it could finish."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return code != 0
    steps = count()

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & os.O_WRONLY
        changes = writes or event in ("os.rename", "os.remove")
        if changes and str(arguments[0]).startswith(str(root)) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    code = 1
    try:
        sys.addaudithook(watch)
        code = collect(SECOND, date=(2026, 12, 1, 0, 0, 0))
    finally:
        os._exit(code)


def work_in(course):
    """All that is filed, set aside and remembered."""
    records = contents(course.originals / ASSIGNMENT).items()
    kept = {name: content for name, content in records if not name.startswith("download-")}
    return contents(course.submitted) | kept


def scores_in(course):
    with course.grades_file.open(encoding="utf-8") as file:
        return [row["score"] for row in csv.DictReader(file) if row["score"]]


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_a_kill_leaves_all_or_nothing_and_no_old_score_beside_new_work(
    tmp_path, monkeypatch, stride
):
    original = enter_course(tmp_path, monkeypatch)
    add_roster("id,group\ntwin1,Blue\ntwin2,Blue\n")
    collect(FIRST)
    (original.submitted / "012" / ASSIGNMENT / "copy.ipynb").write_bytes(b"put here by hand")
    for student in ("007", "012"):
        record_grades(original, student, written=1)
    assert fill(SHEET, "--scale")
    before, old_scores = work_in(original), scores_in(original)

    def copy(name):
        course = Course(shutil.copytree(original.root, tmp_path / name))
        monkeypatch.chdir(course.root)
        return course

    whole = copy("whole")
    assert not collect_until_killed(whole.root, step=None)
    after, outcomes = work_in(whole), set()
    assert {b"first", b"second", b"put here by hand"} <= set(after.values())

    for step in count(0, stride):
        course = copy(f"killed-{step}")
        if not collect_until_killed(course.root, step):
            break
        if work_in(course) != before:
            assert not list(course.filled.iterdir())
            assert not course.grades_file.exists() or not scores_in(course)

        exported(course)
        assert (work_in(course), scores_in(course)) in [(before, old_scores), (after, [])]
        outcomes.add(work_in(course) == after)

        collect(SECOND, date=(2026, 12, 1, 0, 0, 0))
        assert work_in(course) == after
        assert not [path for path in course.root.glob(".*") if path.is_dir()]
    assert outcomes == {False, True}
