"""Reads the students from a roster: a plain table, or one that Canvas or Moodle exported."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from autograder.classroom.lms.students import Student, label, participant, stand_in
from autograder.classroom.lms.tables import Row, Table, read_table, squashed
from autograder.errors import UserError

_HEADINGS = {
    "number": ("studentid", "studentnumber", "studentno", "sisuserid", "idnumber", "id", "userid"),
    "login": ("sisloginid", "username", "login", "loginid", "netid"),
    "canvas": ("canvasid", "canvasuserid", "lmsuserid"),
    "email": ("email", "emailaddress"),
    "participant": ("identifier",),
    "first": ("firstname", "givenname", "forename", "first"),
    "last": ("lastname", "surname", "familyname", "last"),
    "name": ("fullname", "name", "studentname", "student"),
    "group": ("groupname", "group", "teamname", "team"),
}
_IDENTIFYING = {"number", "login", "canvas", "email", "participant"}
_CANVAS_HEADINGS = {"sisuserid", "sisloginid"}
_CANVAS_TEST_STUDENT = {"studenttest", "teststudent"}
POINTS_POSSIBLE = "pointspossible"

_REWRITTEN_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+|\d+\.0+", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    row: Row
    student: Student


@dataclass(frozen=True)
class Roster:
    table: Table
    entries: list[Entry]


def read_roster(path: Path) -> Roster:
    table = read_table(path, {heading for each in _HEADINGS.values() for heading in each})
    entries = list(_entries(table))
    if not entries:
        raise UserError(f"{path} lists no students under its header on line {table.header.line}.")
    return Roster(table, entries)


def is_canvas(table: Table) -> bool:
    headings = set(table.headings)
    return "id" in headings and bool(
        headings & _CANVAS_HEADINGS or {"student", "section"} <= headings
    )


def _entries(table: Table) -> Iterator[Entry]:
    columns, canvas = _columns(table), is_canvas(table)
    for row in table.records():
        cell = dict.fromkeys(_HEADINGS, "") | {key: row.text(at) for key, at in columns.items()}
        if (canvas and _is_canvas_filler(cell)) or _is_total(cell):
            continue
        if any("\n" in row.cells[at].strip() for at in columns.values() if at < len(row.cells)):
            raise table.error(row, "a name or id runs over several lines. Check the quotes.")
        try:
            yield Entry(row, _student(cell, "group" in columns))
        except ValueError as error:
            raise table.error(row, str(error)) from error


def _columns(table: Table) -> dict[str, int]:
    headings = table.headings
    if is_canvas(table):
        headings[headings.index("id")] = "canvasid"
    columns = {}
    for field, spellings in _HEADINGS.items():
        if heading := next((each for each in spellings if each in headings), None):
            columns[field] = headings.index(heading)
            if headings.count(heading) > 1:
                twice = table.header.text(columns[field])
                raise table.error(table.header, f"two columns are headed {twice!r}.")
    if not _IDENTIFYING.intersection(columns):
        found = table.delimiter.join(table.header.cells)[:100]
        raise UserError(
            f"{table.path} has no column that identifies a student. Head one student_id, "
            f"username or email. Line {table.header.line} reads {found!r}."
        )
    return columns


def _is_canvas_filler(cell: dict[str, str]) -> bool:
    """The rows about posting and points under the header, and Student View's made-up student."""
    name = squashed(cell["name"] + cell["last"] + cell["first"])
    if name in _CANVAS_TEST_STUDENT:
        return not cell["number"]
    return name in ("", POINTS_POSSIBLE) and not cell["canvas"]


def _is_total(cell: dict[str, str]) -> bool:
    """A spreadsheet's last row, which says nothing else."""
    return "".join(squashed(cell[field]) for field in cell if field != "group") == "total"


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
