import csv
import subprocess
import sys
from pathlib import Path

import pytest
from support.course_folder import ASSIGNMENT, add_roster, autograder, collect, enter_course

from autograder.classroom.gradebook.status import Record, fingerprint_of, store

CANVAS = (
    "\ufeffStudent,ID,SIS User ID,Section,Quiz (8),Week 2: 02-isolation (9),Final Score\n"
    "    Points Possible,,,,5.00,{maximum},(read only)\n"
    '"Example, Zoë",501,,A,4.00,{zoe},80\n'
    '"Sample, Jr., Sam",502,012,"A",EX,3.00,1\n'
    '"Placeholder, Pat",503,,A,,,\n'
    '"Student, Test",599,,A,,,\n'
)
MOODLE = (
    "Identifier;Full name;Email address;Grade;Maximum grade;Feedback comments\r\n"
    'Participant 012;Zoë Example;zoe@example.org;{zoe};100,00;"Two\r\nlines"\r\n'
    "Participant 72;Sam Sample Jr.;another@example.org;;100,00;\r\n"
)


@pytest.fixture(autouse=True)
def course(tmp_path, monkeypatch):
    return enter_course(tmp_path, monkeypatch)


def record_grades(course, student, written=None, extra=None, penalty=None, status="graded"):
    """Full marks for the code, as a grading would leave them. Returns the two maxima."""
    collect({f"{student}.ipynb": b"work"})
    with course.gradebook() as gradebook, gradebook.db.no_autoflush:
        submission = gradebook.add_submission(ASSIGNMENT, student)
        (notebook,) = submission.notebooks
        notebook.late_submission_penalty = penalty
        for grade in notebook.grades:
            if grade.cell_type == "code":
                grade.auto_score, grade.needs_manual_grade = grade.max_score, False
            elif written is not None:
                grade.manual_score, grade.extra_credit = written, extra
                grade.needs_manual_grade = False
        folder = course.submitted / student / ASSIGNMENT
        store(gradebook, submission, Record(fingerprint_of(folder), status))
        gradebook.db.commit()
        return submission.max_code_score, submission.max_score


def exported(course, *columns):
    assert autograder("export") == 0
    with course.grades_file.open(encoding="utf-8", newline="") as file:
        return {row["student_id"]: [row[name] for name in columns] for row in csv.DictReader(file)}


def fill(text, *options):
    Path("../sheet.csv").write_bytes(text.encode())
    status = autograder("export", "--fill", "../sheet.csv", *options)
    assert Path("../sheet.csv").read_bytes() == text.encode()
    return Path("filled/sheet.csv").read_bytes().decode() if status == 0 else None


def test_scores_stand_only_when_they_are_known(course):
    code, total = record_grades(course, "007", written=2, extra=0.5, penalty=4)
    record_grades(course, "012")
    record_grades(course, "twin1", written=2, status="unreadable")
    maxima = [f"{code:g}", f"{total:g}"]
    assert exported(course, "status", "auto_score", "score", "auto_max", "max_score") == {
        "007": ["graded", f"{code:g}", f"{code - 1.5:g}", *maxima],
        "012": ["graded", f"{code:g}", "", *maxima],
        "twin1": ["unreadable", "", "", *maxima],
        "twin2": ["missing", "", "", *maxima],
    }


def test_a_penalty_stops_at_zero(course):
    record_grades(course, "007", written=0, penalty=500)
    assert exported(course, "score", "late_penalty")["007"] == ["0", "500"]


def test_a_resubmission_hides_the_old_score(course):
    record_grades(course, "007", written=2)
    collect({"e_LATE_501_1_a.ipynb": b"broken"})
    row = exported(course, "status", "auto_score", "score", "marked_late")["007"]
    assert row == ["not-graded", "", "", "yes"]


def test_names_stay_text(course):
    add_roster('id,first_name,last_name\nx,=1+1,"@""Q"", Jr."\n')
    names = exported(course, "first_name", "last_name")
    assert (names["x"], names["007"]) == (["'=1+1", '\'@"Q", Jr.'], ["Zoë", "Example"])


def test_nbgrader_export_gives_the_same_table(course):
    record_grades(course, "007", written=2)
    autograder("export")
    command = [sys.executable, "-m", "nbgrader", "export", "--to", "stock.csv"]
    subprocess.run(command, check=True, capture_output=True)
    assert Path("stock.csv").read_bytes() == course.grades_file.read_bytes()


def test_a_canvas_gradebook_changes_only_where_there_is_a_score(course, capsys):
    code, total = record_grades(course, "007", written=1.5)
    record_grades(course, "012")
    record_grades(course, "twin1", written=1)
    sheet = CANVAS.format(maximum=f"{total:.2f}", zoe="")
    assert fill(sheet) == CANVAS.format(maximum=f"{total:.2f}", zoe=code + 1.5)
    output = capsys.readouterr().out
    assert "still to mark, so the sheet's old grade stays: 012" in output
    assert "scored, but not in the sheet: twin1" in output

    excused = CANVAS.format(maximum=total, zoe="EX")
    assert fill(excused) == excused


def test_a_canvas_column_can_be_named(course, capsys):
    code, total = record_grades(course, "007", written=1.5)
    template = CANVAS.replace(": 02-isolation", "")
    sheet = template.format(maximum=total, zoe="")
    assert fill(sheet) is None
    assert "Quiz (8), Week 2 (9)" in capsys.readouterr().err
    filled = fill(sheet, "--assignment", ASSIGNMENT, "--column", "week 2")
    assert filled == template.format(maximum=total, zoe=code + 1.5)


def test_a_moodle_worksheet_is_scaled_only_on_request(course, capsys):
    code, total = record_grades(course, "007", written=1)
    record_grades(course, "012", written=1)
    sheet = MOODLE.format(zoe="")
    assert fill(sheet) is None
    assert fill(sheet, "--assignment", ASSIGNMENT) is None
    assert "out of 100,00" in capsys.readouterr().err
    percent = f"{round((code + 1) / total * 100, 2):g}".replace(".", ",")
    assert fill(sheet, "--assignment", ASSIGNMENT, "--scale") == MOODLE.format(zoe=percent)
