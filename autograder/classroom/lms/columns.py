"""Finds the column of an LMS's sheet that belongs to an assignment."""

import re
from dataclasses import dataclass

from autograder.classroom.lms.tables import Table, folded
from autograder.errors import UserError

_CANVAS_ASSIGNMENT = re.compile(r"(?P<title>.*?) ?\(\d+\)")


@dataclass(frozen=True)
class Column:
    index: int
    guessed: bool = False
    """Its title holds the assignment's id and more, so it may be for an essay or a quiz."""


def moodle_columns(table: Table, assignment: str | None) -> dict[str, Column]:
    if not {"identifier", "grade", "maximumgrade"}.issubset(table.headings):
        raise UserError(
            f"{table.path} is neither a Canvas gradebook (Student, ID, Section) nor a Moodle "
            "grading worksheet in points (Identifier, Grade, Maximum grade)."
        )
    if not assignment:
        raise UserError("A Moodle worksheet is for one assignment: name it with --assignment.")
    return {assignment: Column(table.headings.index("grade"))}


def canvas_columns(table: Table, assignments: list[str], title: str | None) -> dict[str, Column]:
    """A `title` is for a single assignment, and must be a column's whole title."""
    matches = map(_CANVAS_ASSIGNMENT.fullmatch, map(folded, table.header.cells))
    titles = {index: _words(match["title"]) for index, match in enumerate(matches) if match}
    columns = {}
    for assignment in assignments:
        wanted = _words(title or assignment)
        found = [
            Column(index)
            for index in titles
            if wanted in (titles[index], _words(table.header.text(index)))
        ]
        if not found and not title:
            found = [Column(index, guessed=True) for index in titles if wanted in titles[index]]
        if len(found) == 1:
            columns[assignment] = found[0]
        elif title:
            count = "several columns" if found else "no column"
            raise _ask(f"{table.path} has {count} with the title {title!r}.", table, list(titles))
    if not columns or len({each.index for each in columns.values()}) < len(columns):
        raise _ask(f"Cannot tell which column of {table.path} to fill.", table, list(titles))
    return columns


def _words(title: str) -> str:
    """Whole words and numbers, between spaces: `Week 1` is not in `Week 10`, nor `Week 1.0`."""
    words = re.findall(r"[^\W\d_]+|\d+", folded(title))
    return f" {' '.join(words)} "


def _ask(problem: str, table: Table, indexes: list[int]) -> UserError:
    headings = ", ".join(map(table.header.text, indexes))
    return UserError(f"{problem} Give --assignment, and --column with one of: {headings}.")
