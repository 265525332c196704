import csv

import pytest
from support.course_folder import ASSIGNMENT, add_roster, collect, enter_course
from support.lms import fill, record_grades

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


def canvas(*headings, old=""):
    """Zoë alone, with every column out of 100."""
    rows = [
        ["Student", "ID", "Section", *headings],
        ["Points Possible", "", "", *["100"] * len(headings)],
        ["Zoë Example", "501", "A", *[old] * len(headings)],
    ]
    return "".join(",".join(row) + "\n" for row in rows)


def worksheet(*rows):
    header = "Identifier,Full name,Email address,Grade,Maximum grade,Grade can be changed"
    return "\n".join([header, *rows, ""])


def grades_in(sheet, *options):
    filled = fill(sheet, "--assignment", ASSIGNMENT, "--scale", *options)
    return [row["Grade"] for row in csv.DictReader(filled.splitlines())]


def full_marks(course, student, extra=None):
    with course.gradebook() as gradebook:
        assignment = gradebook.find_assignment(ASSIGNMENT)
        written = assignment.max_score - assignment.max_code_score
    record_grades(course, student, written=written, extra=extra)


def test_a_named_column_must_have_that_very_title(course, capsys):
    full_marks(course, "007")
    options = ("--scale", "--assignment", ASSIGNMENT, "--column")
    for title in ("Week 10 essay", "Week 1 essay", "Week 10", "Week 1.0", "Midweek 1"):
        assert fill(canvas(f"{title} (7)", old="55"), *options, "Week 1") is None
        assert "no column with the title 'Week 1'" in capsys.readouterr().err
    assert fill(canvas("Week 1.0 (7)"), *options, "Week 10") is None

    twins = canvas("Week 1 (7)", "Week 1 (8)", old="55")
    assert fill(twins, *options, "Week 1") is None
    assert "several columns" in capsys.readouterr().err
    assert fill(twins, *options, "Week 1 (8)").endswith(",55,100\n")


def test_a_guessed_column_never_has_its_grades_replaced(course, capsys):
    full_marks(course, "007")
    for title in ("102 Isolation", "02 Isolationism"):
        assert fill(canvas(f"{title} (7)"), "--scale") is None
    assert fill(canvas("02 Isolation essay (7)", old="55"), "--scale") is None
    assert '--column "02 Isolation essay (7)"' in capsys.readouterr().err
    both = canvas("02 Isolation essay (7)", "02 Isolation (8)", old="55")
    assert fill(both, "--scale").endswith(",55,100\n")


def test_canvas_columns_may_be_moved(course):
    full_marks(course, "007")
    sheet = "02 Isolation (7),Section,ID,Student\n100,,,Points Possible\n{},A,501,Zoë Example\n"
    assert fill(sheet.format(""), "--scale") == sheet.format(100)


def test_a_cell_that_holds_no_points_is_left_alone(course, capsys):
    full_marks(course, "007")
    for old, cause in {"N/A": "not assigned", "EX": "excused", "B+": "in place of points"}.items():
        sheet = canvas("02 Isolation (7)", old=old)
        assert fill(sheet, "--scale") == sheet
        output = capsys.readouterr().out
        assert "0 filled in" in output and cause in output and "left alone: 007" in output


@pytest.mark.parametrize("maximum", ["100.00", "1.00E+02", "\uff11\uff10\uff10\uff0e\uff10"])
def test_a_maximum_is_read_however_a_spreadsheet_wrote_it(course, maximum):
    full_marks(course, "007")
    sheet = worksheet(f"Participant 71,Zoë Example,zoe@example.org,,{maximum},Yes")
    assert grades_in(sheet) == ["100"]


def test_what_moodle_would_skip_is_left_alone(course, capsys):
    full_marks(course, "007")
    full_marks(course, "012", extra=1)
    full_marks(course, "twin1")
    sheet = worksheet(
        "Participant 71,Zoë Example,zoe@example.org,40,100,No",
        "Participant 72,Sam Sample,sam@example.org,,100,Yes",
        "Participant 73,Pat Placeholder,pat1@example.org,,100,Yes",
    )
    assert grades_in(sheet) == ["40", "", "100"]
    output = capsys.readouterr().out
    assert "1 filled in" in output
    assert "locked in Moodle, so left alone: 007" in output
    assert "Moodle skips, so left alone: 012" in output


@pytest.mark.parametrize("enrol_revealed", [False, True])
def test_blind_work_is_filled_in_by_participant_number(course, enrol_revealed):
    add_roster("Identifier,Grade\nParticipant 71,\nParticipant 72,\n")
    collect({"Participant_71_assignsubmission_file/a.ipynb": b"work"})
    full_marks(course, "participant-71")
    full_marks(course, "012")
    revealed = worksheet(
        "Participant 71,Zoë Example,zoe@example.org,,100,Yes",
        "Participant 72,Sam Sample,sam@example.org,,100,Yes",
    )
    if enrol_revealed:
        assert add_roster(revealed) == 0
        collect({"Zoë Example_71_assignsubmission_file/a.ipynb": b"work"})
    assert grades_in(revealed) == ["100", "100"]

    full_marks(course, "007")  # Now two pieces of work claim the row.
    assert grades_in(revealed) == ["", "100"]


def test_the_work_of_a_namesake_who_is_not_enrolled_is_not_filled_in(course, capsys):
    collect({"Zoë Example_79_assignsubmission_file/a.ipynb": b"work"})
    full_marks(course, "007")
    sheet = worksheet(
        "Participant 71,Zoë Example,zoe@example.org,,100,Yes",
        "Participant 79,Zoë Example,another@example.org,,100,Yes",
    )
    assert grades_in(sheet) == ["", ""]
    assert "somebody else's, so left alone: 007" in capsys.readouterr().out


def test_another_assignments_worksheet_keeps_its_grades(course, capsys):
    collect({"Zoë Example_71_assignsubmission_file/a.ipynb": b"work"})
    full_marks(course, "007")
    assert grades_in(worksheet("Participant 91,Zoë Example,zoe@example.org,55,100,Yes")) == ["55"]
    assert "another Moodle assignment" in capsys.readouterr().out
    assert grades_in(worksheet("Participant 71,Zoë Example,zoe@example.org,55,100,Yes")) == ["100"]


def test_held_work_is_never_filled_in(course, capsys):
    record_grades(course, "007", written=2, status="held")
    sheet = canvas("02 Isolation (7)", old="55")
    assert fill(sheet, "--scale") == sheet
    assert "held, so the sheet's old grade stays: 007" in capsys.readouterr().out
