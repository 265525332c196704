import unicodedata

import pytest

from autograder.classroom.lms.roster import enrol, read_roster
from autograder.classroom.lms.students import Students
from cleanwindow.errors import UserError

PLAIN = "student_id,first_name,last_name\n007,Zoë,Example\n012,Sam,O'Sample\n"
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (9)
,,,,,Manual Posting
    Points Possible,,,,,10.00
"Example, Zoë",501,007,zoe,A,
"O'Sample, Sam",502,012,sam,A,3
"Student, Test",599,,0a1b2c,A,
"""
WORKSHEET = """\
Identifier,"Full name","Email address",Status,Grade,"Maximum grade"
"Participant 71","Zoë Example",zoe@example.org,Submitted,,30.00
"Participant 72","Sam O'Sample",o'sample+1@example.org,Submitted,,30.00
"""


@pytest.fixture
def load(tmp_path):
    def load(content, enrolled=()):
        path = tmp_path / "roster.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return enrol(read_roster(path), Students(enrolled))

    return load


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "sep=;\n" + PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("student_id,first_name,last_name", "ID,First Name,SURNAME"),
        "Agents 101, autumn\n\n" + PLAIN.replace("\n", "\n,,\n\n"),
        PLAIN + PLAIN,
        PLAIN + "Total,,\n",
        unicodedata.normalize("NFD", PLAIN),
        'Name,Student ID\nZoë Example,007\n"O\'Sample, Sam",012',
        CANVAS,
        CANVAS.replace("599,,", "599,0a1b2c,"),
        "id,name,canvas_id\n007,Zoë Example,1\n012,Sam O'Sample,2\n3,Test Student,3\n",
        "A title\n" * 19 + PLAIN,
        '"First name","Last name","ID number","Email address",Groups\n'
        "Zoë,Example,007,zoe@example.org,\nSam,O'Sample,012,sam@example.org,\n",
    ],
)
def test_every_way_of_saving_gives_the_same_class(load, text):
    assert [(each.id, each.first_name, each.last_name) for each in load(text)] == [
        ("007", "Zoë", "Example"),
        ("012", "Sam", "O'Sample"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("student_id,name\n", "lists no students"),
        ("first_name,last_name\nZoë,Example\n", "no column that identifies"),
        ("A title\n" * 20 + PLAIN, "its header on line 21"),
        ("Team;Blue\n" + "\n" * 30 + CANVAS, "its header on line 32"),
        ("id,ID\n1,2\n", "two columns"),
        (PLAIN.encode("cp1252"), "CSV UTF-8"),
        (PLAIN.encode("utf-16"), "CSV UTF-8"),
        (PLAIN + ",Pat,Placeholder\n", "line 4: this row has no id"),
        (PLAIN + "9,Pat,Placeholder, Jr.\n", "line 4: it has more cells"),
        (PLAIN + '9,"Pat,Placeholder\n10,Al,Other\n', "line 4: check the quotation"),
        (PLAIN + '9,"Pat,Placeholder\n10,Al",Other\n', "line 4: a name or id runs over"),
        (PLAIN + "007,Pat,Placeholder\n", "line 4: id 007 is on line 2"),
        (PLAIN + "1.23E+11,Pat,Placeholder\n", "turned into a number"),
        ("id\nann\nANN\n", "line 3: id ANN is on line 2"),
        *[
            (f"id\n{unsafe}\n", "cannot be an id")
            for unsafe in ["..", "a/b", "a\\b", "*", "a[1]", "a+b", "=1", "-a", "a.", "a" * 81]
        ],
    ],
)
def test_a_mistake_is_named(load, content, message):
    with pytest.raises(UserError, match=message):
        load(content)


def test_a_moodle_identifier_is_not_the_students_id(load):
    assert [each.id for each in load(WORKSHEET)] == ["zoe@example.org", "o_sample_1@example.org"]


def test_a_blind_worksheet_enrols_participants(load):
    assert [each.id for each in load("Identifier,Grade\nParticipant 71,\n")] == ["participant-71"]


def test_a_second_roster_adds_to_what_is_known_of_a_student(load):
    first = load("id,first_name,last_name,email\n007,Zoë,van Example,ZOE@example.org\n")
    zoe, _ = load(WORKSHEET.replace("Zoë ", "Zoë van "), first)
    assert (zoe.id, zoe.last_name) == ("007", "van Example")
    assert Students([zoe]).having("moodle:71") == {"007"}


def test_students_who_share_an_address_stay_apart(load):
    roster = "id,email\na,home@example.org\n"
    assert [each.id for each in load(roster + "b,home@example.org\n", load(roster))] == ["a", "b"]


def test_lost_leading_zeros_do_not_enrol_the_class_twice(load):
    with pytest.raises(UserError, match="leading zeros"):
        load(PLAIN.replace("007", "7"), load(PLAIN))
