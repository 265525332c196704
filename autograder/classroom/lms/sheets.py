"""Fills scores into a Canvas gradebook export or a Moodle grading worksheet."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autograder.classroom.grades import GradeRow, points
from autograder.classroom.lms.roster import POINTS_POSSIBLE, Roster, is_canvas, read_roster
from autograder.classroom.lms.students import Student, Students
from autograder.classroom.lms.tables import Row, Table, squashed
from autograder.errors import UserError

_CANVAS_ASSIGNMENT = re.compile(r"(?P<title>.*) \(\d+\)")
_CANVAS_EXCUSED = "ex"


@dataclass(frozen=True)
class Request:
    sheet: Path
    assignment: str | None
    column: str | None
    scale: bool


def fill(
    request: Request, students: Students, grades: Sequence[GradeRow]
) -> tuple[bytes, list[str]]:
    """The filled-in sheet, and a report of what was and was not filled."""
    roster = read_roster(request.sheet)
    table = roster.table
    columns = _columns(table, request, sorted({grade.assignment for grade in grades}))
    rows, strangers = _rows_by_student(roster, students)
    edits: dict[int, dict[int, str]] = defaultdict(dict)
    report = []
    for assignment, column in columns.items():
        filled, remarks = 0, defaultdict(list)
        for grade in (grade for grade in grades if grade.assignment == assignment):
            row = rows.get(grade.student_id)
            value, remark = _value(table, row, column, grade, request.scale)
            if row and value:
                edits[row.line][column] = value
                filled += 1
            if remark:
                remarks[remark].append(grade.student_id)
        report.append(f"{assignment}: {filled} filled in under {table.header.text(column)!r}")
        report += [f"  {remark}: {', '.join(ids)}" for remark, ids in sorted(remarks.items())]
    if left_out := {each.assignment for each in grades if each.score is not None} - columns.keys():
        report.append(f"Graded, but not filled in: {', '.join(sorted(left_out))}")
    if strangers:
        report.append(f"Matched to no one student, and left alone: lines {', '.join(strangers)}")
    mark = codecs.BOM_UTF8 if request.sheet.read_bytes().startswith(codecs.BOM_UTF8) else b""
    return mark + table.edited(edits).encode(), report


def _columns(table: Table, request: Request, assignments: list[str]) -> dict[str, int]:
    if not is_canvas(table):
        if not {"identifier", "grade", "maximumgrade"}.issubset(table.headings):
            raise UserError(
                f"{table.path} is neither a Canvas gradebook (Student, ID, Section) nor a Moodle "
                "grading worksheet in points (Identifier, Grade, Maximum grade)."
            )
        if not request.assignment:
            raise UserError("A Moodle worksheet is for one assignment: name it with --assignment.")
        return {request.assignment: table.headings.index("grade")}

    matches = map(_CANVAS_ASSIGNMENT.fullmatch, map(table.header.text, range(len(table.headings))))
    titles = {column: match["title"] for column, match in enumerate(matches) if match}
    columns = {}
    for assignment in [request.assignment] if request.assignment else assignments:
        wanted = squashed(request.column or assignment)
        found = [at for at in titles if wanted in (squashed(titles[at]), table.headings[at])]
        found = found or [at for at in titles if wanted in table.headings[at]]
        if len(found) == 1:
            columns[assignment] = found[0]
    if not columns or len(set(columns.values())) < len(columns):
        raise UserError(
            f"Cannot tell which column of {table.path} to fill. Give --assignment, and --column "
            f"with one of: {', '.join(map(table.header.text, titles))}."
        )
    return columns


def _rows_by_student(roster: Roster, students: Students) -> tuple[dict[str, Row], list[str]]:
    """Also the lines that match no student, or one whom another line matches as well."""
    by_id = [students.having(*entry.student.id_keys) for entry in roster.entries]
    taken = set().union(*by_id)
    owners = [
        found or _namesakes(entry.student, students) - taken
        for entry, found in zip(roster.entries, by_id, strict=True)
    ]
    claims = Counter(student for found in owners for student in found)
    rows, strangers = {}, []
    for entry, found in zip(roster.entries, owners, strict=True):
        if len(found) == 1 and claims[student := found.pop()] == 1:
            rows[student] = entry.row
        else:
            strangers.append(str(entry.row.line))
    return rows, strangers


def _namesakes(listed: Student, students: Students) -> set[str]:
    """No id matched, so an email address or Canvas id on both sides shows two different people."""
    namesakes = (students.by_id[each] for each in students.having(*listed.name_keys))
    return {
        each.id
        for each in namesakes
        if not (each.email and listed.email) and not (each.canvas_id and listed.canvas_id)
    }


def _value(
    table: Table, row: Row | None, column: int, grade: GradeRow, scale: bool
) -> tuple[str, str]:
    """What to write in the cell, if anything, and a remark, if any."""
    if row is None:
        return "", "scored, but not in the sheet" if grade.score is not None else ""
    old = row.text(column)
    if grade.score is None:
        why = "answers still to mark" if grade.to_mark else grade.status
        return "", f"{why}, so the sheet's old grade stays" if old else f"{why}, so left empty"
    if old.casefold() == _CANVAS_EXCUSED:
        return "", "excused, and left so"

    written_maximum = _maximum(table, row, column)
    maximum = _number(written_maximum)
    if maximum is None:
        raise UserError(f"{table.path} gives no maximum for {table.header.text(column)!r}.")
    if maximum != grade.max_score and not scale:
        raise UserError(
            f"{grade.assignment} is out of {points(grade.max_score)}, but the sheet has it out of "
            f"{written_maximum}. Change the LMS's maximum, or add --scale."
        )
    score = round(grade.score * maximum / grade.max_score, 2)
    remark = ""
    if old and _number(old) != score:
        remark = "replaced a different grade"
    if score > maximum:
        remark = "above the maximum, which the LMS may refuse"
    return points(score).replace(".", "," if "," in written_maximum else "."), remark


def _maximum(table: Table, row: Row, column: int) -> str:
    if not is_canvas(table):
        return row.text(table.headings.index("maximumgrade"))
    found = (each for each in table.rows if squashed(each.text(0)) == POINTS_POSSIBLE)
    return next((each.text(column) for each in found), "")


def _number(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else None
