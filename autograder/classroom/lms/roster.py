"""Reads the students from a roster, and works out which of them are in the class already."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from autograder.classroom.lms.students import (
    SAFE_ID,
    Student,
    Students,
    label,
    participant,
    stand_in,
)
from autograder.classroom.lms.tables import Row, Table, read_table, squashed
from cleanwindow.errors import UserError

POINTS_POSSIBLE = "pointspossible"

_IDS = {
    "number": ("studentid", "studentnumber", "studentno", "sisuserid", "idnumber", "id", "userid"),
    "login": ("sisloginid", "username", "login", "loginid", "netid"),
    "canvas": ("canvasid", "canvasuserid", "lmsuserid"),
    "email": ("email", "emailaddress"),
    "participant": ("identifier",),
}
_HEADINGS = _IDS | {
    "first": ("firstname", "givenname", "forename", "first"),
    "last": ("lastname", "surname", "familyname", "last"),
    "name": ("fullname", "name", "studentname", "student"),
    "group": ("groupname", "group", "teamname", "team"),
}
_REWRITTEN_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+|\d+\.0+", re.IGNORECASE)


@dataclass(frozen=True)
class Roster:
    table: Table
    is_canvas: bool
    students: dict[Row, Student]


def read_roster(path: Path) -> Roster:
    """A plain table, or one that Canvas or Moodle exported."""
    table = read_table(path, set().union(*_HEADINGS.values()), set().union(*_IDS.values()))
    headings = set(table.headings)
    is_canvas = "id" in headings and bool(
        headings & {"sisuserid", "sisloginid"} or {"student", "section"} <= headings
    )
    if not (students := dict(_students(table, is_canvas))):
        raise UserError(f"{path} lists no students under its header on line {table.header.line}.")
    return Roster(table, is_canvas, students)


def enrol(roster: Roster, enrolled: Students) -> list[Student]:
    """The roster's students, under the ids that they already have, so that none is added twice."""
    table, distinct = roster.table, _distinct(roster)
    listed = {label(student.id) for student in distinct.values()}
    unpadded = {each.lstrip("0"): each for each in enrolled.by_id}
    students: list[Student] = []
    lines: dict[str, int] = {}
    for row, student in distinct.items():
        matches = {each for each in enrolled.called(student.id) if label(each) == label(student.id)}
        matches = matches or {
            each for each in enrolled.having(*student.id_keys) if label(each) not in listed
        }
        matches = matches - student.stand_ins or matches
        if len(matches) > 1:
            raise table.error(row, f"this could be {' or '.join(sorted(matches))}.")
        if matches:
            student = _updated(enrolled.by_id[matches.pop()], student)
        elif not SAFE_ID.fullmatch(student.id):
            raise table.error(
                row,
                f"{student.id!r} cannot be an id, which names a folder. In a column headed "
                "student_id, use up to 80 letters, digits and _ . @ -, with no . @ - at an end.",
            )
        elif (twin := unpadded.get(student.id.lstrip("0"))) and label(twin) not in listed:
            raise table.error(
                row,
                f"the class has {twin}, and this row has {student.id}. "
                "A spreadsheet may have dropped leading zeros: format the column as text.",
            )
        if lines.setdefault(student.id, row.line) != row.line:
            raise table.error(row, f"this row and line {lines[student.id]} are both {student.id}.")
        students.append(student)
    return students


def _students(table: Table, is_canvas: bool) -> Iterator[tuple[Row, Student]]:
    columns = _columns(table, is_canvas)
    for row in table.records():
        cell = dict.fromkeys(_HEADINGS, "") | {key: row.text(at) for key, at in columns.items()}
        name = squashed(cell["name"] + cell["last"] + cell["first"])
        if is_canvas and name in ("", POINTS_POSSIBLE) and not cell["canvas"]:
            continue  # The rows about posting and points, under the header.
        if "".join(squashed(cell[field]) for field in cell if field != "group") == "total":
            continue
        if any("\n" in row.cells[at].strip() for at in columns.values() if at < len(row.cells)):
            raise table.error(row, "a name or id runs over several lines. Check the quotes.")
        try:
            student = _student(cell, "group" in columns)
        except ValueError as error:
            raise table.error(row, str(error)) from error
        if not student.is_test_student:
            yield row, student


def _columns(table: Table, is_canvas: bool) -> dict[str, int]:
    headings = list(table.headings)
    if is_canvas:
        headings[headings.index("id")] = "canvasid"
    columns = {}
    for field, spellings in _HEADINGS.items():
        if heading := next((each for each in spellings if each in headings), None):
            columns[field] = headings.index(heading)
            if headings.count(heading) > 1:
                twice = table.header.text(columns[field])
                raise table.error(table.header, f"two columns are headed {twice!r}.")
    return columns


def _student(cell: dict[str, str], has_groups: bool) -> Student:
    for field in ("number", "login", "canvas"):
        if _REWRITTEN_NUMBER.fullmatch(cell[field]):
            raise ValueError(
                f"{cell[field]!r} is an id that a spreadsheet turned into a number. "
                "Export the roster again, or format the column as text."
            )
    aliases = {label(cell[field]) for field in ("number", "login") if cell[field]}
    blind = ""
    if moodle := re.fullmatch(r"\D+ ?(\d+)", cell["participant"]):
        aliases.add(participant(moodle[1]))
        blind = stand_in(moodle[1])
    from_email = re.sub(r"[^\w.@-]", "_", cell["email"].casefold()) if "@" in cell["email"] else ""
    student_id = cell["number"] or cell["login"] or cell["canvas"] or from_email or blind
    if not student_id:
        raise ValueError("this row has no id. Give it one, or delete it if it is not a student.")
    first, last = cell["first"], cell["last"]
    if not (first or last):
        first, last = _split(cell["name"])
    # Group 1, saved as 1.0, must not be taken for group 10.
    group = re.sub(r"^(\d+)\.0$", r"\1", cell["group"]) if has_groups else None
    return Student(
        student_id, first, last, cell["email"], cell["canvas"], frozenset(aliases), group
    )


def _split(name: str) -> tuple[str, str]:
    if "," in name:
        last, _, first = name.partition(",")
    else:
        first, _, last = name.rpartition(" ")
    return first.strip(), last.strip()


def _distinct(roster: Roster) -> dict[Row, Student]:
    """A student who is in two sections may be listed twice, with the same details."""
    first_rows: dict[str, Row] = {}
    students: dict[Row, Student] = {}
    for row, student in roster.students.items():
        first = first_rows.setdefault(label(student.id), row)
        earlier = students.setdefault(first, student)
        if earlier != replace(student, group=earlier.group):
            problem = f"id {student.id} is on line {first.line} too, with other details."
            raise roster.table.error(row, problem)
        if earlier.group != student.group:  # As in Moodle, two groups count as none.
            students[first] = replace(earlier, group="")
    return students


def _updated(old: Student, new: Student) -> Student:
    # A single name column is split by guesswork, which must not undo a roster that knew better.
    name = new if new.name_keys and not new.name_keys & old.name_keys else old
    return replace(
        name,
        id=old.id,
        email=new.email or old.email,
        canvas_id=new.canvas_id or old.canvas_id,
        aliases=old.aliases | new.aliases,
        group=new.group,
    )
