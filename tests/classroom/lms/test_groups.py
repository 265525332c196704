import csv

import pytest
from support.course_folder import ASSIGNMENT, add_roster, collect, enter_course, filed
from support.lms import fill, record_grades

PEOPLE = [
    "Participant 41,Zoë Example,zoe@example.org",
    "Participant 42,Sam Sample,sam@example.org",
    "Participant 43,Pat Placeholder,pat1@example.org",
]
MOODLE = {
    "Blue_41_assignsubmission_file/a.ipynb": b"blue",
    "Red team_40_assignsubmission_file_a.ipynb": b"red",
}
CANVAS_GROUPS = """\
name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id,group_id
"Example, Zoë",501,007,zoe,A,Team_3,55,
"Sample, Sam",3,012,sam,A,Lab 1.1,56,
"Placeholder, Pat",503,twin1,pat1,A,Team_3,55,
"Placeholder, Pat",504,twin2,pat2,A,Lab 11,57,
"""


@pytest.fixture(autouse=True)
def course(tmp_path, monkeypatch):
    return enter_course(tmp_path, monkeypatch)


def worksheet(*groups):
    rows = [f"{person},{group},,100" for person, group in zip(PEOPLE, groups, strict=True)]
    return "\n".join(["Identifier,Full name,Email address,Group,Grade,Maximum grade", *rows])


def test_every_member_gets_a_moodle_groups_work(course, capsys):
    add_roster(worksheet("Red_team", "Red_team", "Blue"))
    collect({**MOODLE, "Default group_assignsubmission_file/a.ipynb": b"nobody's"})
    assert filed(course) == {"007": b"red", "012": b"red", "twin1": b"blue"}
    output = capsys.readouterr().out
    assert "Group Red_team: 007, 012" in output
    assert "Default group_assignsubmission_file/a.ipynb: nobody" in output


@pytest.mark.parametrize("people", [PEOPLE, ["Participant 41,,"]])
def test_a_groups_number_is_not_taken_for_a_participants(course, capsys, people):
    add_roster("\n".join(["Identifier,Full name,Email address", *people]))
    assert collect(MOODLE) == 1
    assert "'Blue' may be a group" in capsys.readouterr().out


def test_older_moodle_gives_each_member_a_folder(course):
    add_roster(worksheet("Red", "Red", "Blue"))
    names = ("Red-Zoë Example_41", "Red-Sam Q. Sample_42", "Blue-Participant_43")
    collect({f"{name}_assignsubmission_file_/a.ipynb": name.encode()[:3] for name in names})
    assert filed(course) == {"007": b"Red", "012": b"Red", "twin1": b"Blu"}


def test_work_handed_in_alone_is_not_shared(course):
    add_roster(worksheet("Red", "Red", "Red"))
    collect({"Sam Sample_92_assignsubmission_file/a.ipynb": b"m", "examplezoë_501_9_a.ipynb": b"c"})
    assert filed(course) == {"007": b"c", "012": b"m"}


def test_every_member_gets_a_canvas_groups_work(course):
    add_roster(CANVAS_GROUPS)
    collect({"team_3_501_9001_2_a.ipynb": b"team", "lab11_3_9002_a.ipynb": b"lab"})
    assert filed(course) == {"007": b"team", "twin1": b"team", "012": b"lab"}


def test_canvas_work_that_the_roster_cannot_place_is_not_filed(course, capsys):
    add_roster(CANVAS_GROUPS)
    assert collect({"team_3_504_9001_a.ipynb": b"x", "crew_3_501_9002_a.ipynb": b"x"}) == 1
    output = capsys.readouterr().out
    assert "does not have twin2 in Team_3" in output
    assert "it could be from 007 or 012" in output


def test_an_assignment_keeps_its_groups_until_it_is_regrouped(course, capsys):
    first, second = worksheet("Red team", "Red team", "Blue"), worksheet("Red team", "Blue", "Blue")
    add_roster(first)
    collect(MOODLE)
    add_roster(second)
    collect({**MOODLE, "Blue_41_assignsubmission_file/a.ipynb": b"blue, again"})
    assert filed(course) == {"007": b"red", "012": b"red", "twin1": b"blue, again"}
    assert "other groups for 012" in capsys.readouterr().out

    collect({**MOODLE, "Blue_41_assignsubmission_file/a.ipynb": b"blue, again"}, "--regroup")
    assert filed(course)["012"] == b"blue, again"
    add_roster(first)
    collect(MOODLE, "--regroup")
    assert filed(course) == {"007": b"red", "012": b"red", "twin1": b"blue, again"}


def test_a_score_is_filled_in_only_for_the_sheets_own_groups(course):
    add_roster(worksheet("Red team", "Red team", "Blue"))
    collect(MOODLE)
    for student in filed(course):
        record_grades(course, student, written=1)
    filled = fill(worksheet("Red team", "Blue", "Blue"), "--assignment", ASSIGNMENT, "--scale")
    assert [bool(row["Grade"]) for row in csv.DictReader(filled.splitlines())] == [1, 0, 1]


def test_a_group_is_one_however_it_was_typed(course):
    add_roster("id,group\n007,Blue\n012,BLUE\ntwin1,\uff22lue\ntwin2,1.0\n")
    collect(
        {
            **MOODLE,
            "1_5_assignsubmission_file/a.ipynb": b"one",
            "10_6_assignsubmission_file/a.ipynb": b"ten",
        }
    )
    assert filed(course) == {"007": b"blue", "012": b"blue", "twin1": b"blue", "twin2": b"one"}


def test_a_roster_lists_all_members_of_the_groups_it_names(course):
    add_roster("id,group\n007,Blue\n012,Blue\ntwin1,Red team\n")
    add_roster("id,group\n007,Blue\ntwin2,Blue\ntwin2,Red team\n")
    add_roster("id\n007\n")
    collect(MOODLE)
    assert filed(course) == {"007": b"blue", "twin1": b"red"}
