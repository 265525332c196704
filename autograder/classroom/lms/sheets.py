"""Fills scores into a Canvas gradebook export or a Moodle grading worksheet."""

import codecs
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from autograder.classroom.course import Course
from autograder.classroom.gradebook.table import GradeRow, points
from autograder.classroom.lms.columns import canvas_columns, moodle_columns
from autograder.classroom.lms.roster import POINTS_POSSIBLE, is_canvas, read_roster
from autograder.classroom.lms.rows import Match, match_rows
from autograder.classroom.lms.students import Students
from autograder.classroom.lms.tables import Row, Table, squashed
from autograder.errors import UserError

_CANVAS_MARKS = {"ex": "excused", "n/a": "not assigned to them in Canvas (N/A)"}


@dataclass(frozen=True)
class Request:
    sheet: Path
    assignment: str | None
    column: str | None
    scale: bool


@dataclass
class _Filling:
    """What one assignment's scores would do to its column."""

    values: dict[int, str] = field(default_factory=dict)
    """By line."""
    replaced: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def fill(
    course: Course, request: Request, students: Students, grades: Sequence[GradeRow]
) -> tuple[bytes, list[str]]:
    """The filled-in sheet, and a report of what was and was not filled."""
    roster = read_roster(request.sheet)
    table = roster.table
    if is_canvas(table):
        names = [request.assignment] if request.assignment else {e.assignment for e in grades}
        columns = canvas_columns(table, sorted(names), request.column)
    else:
        columns = moodle_columns(table, request.assignment)

    edits: dict[int, dict[int, str]] = defaultdict(dict)
    report, refusals, strangers = [], [], set()
    for assignment, column in columns.items():
        heading = table.header.text(column.index)
        own = [grade for grade in grades if grade.assignment == assignment]
        handed_in = {grade.student_id for grade in own if grade.status != "missing"}
        matches, unmatched = match_rows(course, assignment, roster, students, handed_in)
        strangers.update(unmatched)
        filling = _filling(table, column.index, matches, own, request.scale)
        if column.guessed and filling.replaced:
            refusals.append(
                f"{heading!r} holds other grades, and may not be the column of {assignment}. "
                f'To replace them, add --assignment {assignment} --column "{heading}".'
            )
            continue
        for line, value in filling.values.items():
            edits[line][column.index] = value
        report.append(f"{assignment}: {len(filling.values)} filled in under {heading!r}")
        remarks = filling.remarks | {"replaced a different grade": filling.replaced}
        report += [f"  {why}: {', '.join(ids)}" for why, ids in sorted(remarks.items()) if ids]
    if len(refusals) == len(columns):
        raise UserError(" ".join(refusals))

    report += [f"Not filled in: {refusal}" for refusal in refusals]
    if left_out := {each.assignment for each in grades if each.score is not None} - columns.keys():
        report.append(f"Graded, but not filled in: {', '.join(sorted(left_out))}")
    if strangers:
        lines = ", ".join(map(str, sorted(strangers)))
        report.append(f"Matched to no one student, and left alone: lines {lines}")
    if not is_canvas(table):
        report.append(
            "Moodle skips a row whose grade or feedback has changed since the worksheet was "
            "downloaded. Use a fresh one, and upload it before the feedback."
        )
    mark = codecs.BOM_UTF8 if request.sheet.read_bytes().startswith(codecs.BOM_UTF8) else b""
    return mark + table.edited(edits).encode(), report


def _filling(
    table: Table, column: int, matches: dict[str, Match], grades: list[GradeRow], scale: bool
) -> _Filling:
    filling = _Filling()
    for grade in grades:
        student = grade.student_id
        if not (match := matches.get(student)):
            if grade.score is not None:
                filling.remarks["scored, but not in the sheet"].append(student)
            continue
        row, old = match.row, match.row.text(column)
        if closed := _why_closed(table, row, old):
            filling.remarks[f"{closed}, so left alone"].append(student)
            continue
        if grade.score is None:
            why = "answers still to mark" if grade.to_mark else grade.status
            outcome = "the sheet's old grade stays" if old else "left empty"
            filling.remarks[f"{why}, so {outcome}"].append(student)
            continue

        written_maximum = _maximum(table, row, column)
        maximum = _checked_maximum(table, column, written_maximum, grade, scale)
        score = round(grade.score * maximum / grade.max_score, 2)
        replaces = bool(old) and _number(old) != score
        if match.conflict or (match.doubt and replaces):
            filling.remarks[f"{match.conflict or match.doubt}, so left alone"].append(student)
        elif score > maximum and not is_canvas(table):
            filling.remarks["above the maximum, which Moodle skips, so left alone"].append(student)
        else:
            decimal_mark = "," if "," in written_maximum else "."
            filling.values[row.line] = points(score).replace(".", decimal_mark)
            filling.replaced += [student] * replaces
            if remark := match.doubt or (score > maximum and "above the maximum"):
                filling.remarks[f"filled in, but {remark}"].append(student)
    return filling


def _why_closed(table: Table, row: Row, old: str) -> str:
    """Why the cell takes no score, if it takes none."""
    if "gradecanbechanged" in table.headings:
        changeable = row.text(table.headings.index("gradecanbechanged"))
        if changeable.casefold() == "no":
            return "locked in Moodle"
    if old and _number(old) is None:
        return _CANVAS_MARKS.get(old.casefold(), f"the sheet has {old!r} in place of points")
    return ""


def _maximum(table: Table, row: Row, column: int) -> str:
    if not is_canvas(table):
        return row.text(table.headings.index("maximumgrade"))
    found = (each for each in table.rows if POINTS_POSSIBLE in map(squashed, each.cells))
    return next((each.text(column) for each in found), "")


def _checked_maximum(
    table: Table, column: int, written: str, grade: GradeRow, scale: bool
) -> float:
    maximum = _number(written)
    if not maximum:
        raise UserError(
            f"{table.path} has {written!r} as the maximum of {table.header.text(column)!r}, "
            "where a number of points should be. Export the sheet from the LMS again."
        )
    if maximum != grade.max_score and not scale:
        raise UserError(
            f"{grade.assignment} is out of {points(grade.max_score)}, but the sheet has it out of "
            f"{written}. Change the LMS's maximum, or add --scale."
        )
    return maximum


def _number(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else None
