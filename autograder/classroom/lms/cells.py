"""Finds where a score belongs in an LMS's sheet: the assignment's column and the student's row."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from autograder.classroom.course import Course
from autograder.classroom.lms.filing import history_of
from autograder.classroom.lms.matching import owner_of
from autograder.classroom.lms.roster import Roster
from autograder.classroom.lms.students import Student, Students, grouped_for, is_canvas_user
from autograder.classroom.lms.tables import Row, Table, folded
from cleanwindow.errors import UserError

_CANVAS_ASSIGNMENT = re.compile(r"(?P<title>.*?) ?\(\d+\)")


@dataclass(frozen=True)
class Column:
    index: int
    guessed: bool = False
    """Its title holds the assignment's id and more, so it may be for an essay or a quiz."""


@dataclass(frozen=True)
class Match:
    row: Row
    conflict: str = ""
    """Why the student's score must not go in this row."""
    doubt: str = ""
    """Why it must not replace a grade."""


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


def match_rows(
    course: Course, assignment: str, roster: Roster, students: Students, handed_in: set[str]
) -> dict[str, Match]:
    """By student. Leaves out a row that fits no student, or one whom another row fits as well."""
    owners = _owners(roster, students, handed_in)
    # The sheet as a class of its own, in which a person's id is their line.
    groups, people = grouped_for(course, assignment, students).groups, []
    for row, person in roster.students.items():
        own_group = row in owners and (person.group is None or roster.is_canvas)
        group = groups.get(owners[row]) if own_group else person.group
        people.append(replace(person, id=f"line {row.line}", group=group))
    sheet, notebook_name = Students(people), course.notebook_name(assignment)

    def checked(student: str, row: Row) -> Match:
        """By the sheet, the upload that was filed for the student must belong to this row."""
        history = history_of(course, student, assignment)
        if not history or history[-1].by_hand:
            return Match(row)
        account = owner_of(history[-1].path, students, notebook_name).account
        if not account or is_canvas_user(account) != roster.is_canvas:
            return Match(row)
        owner = owner_of(history[-1].path, sheet, notebook_name)
        if f"line {row.line}" not in owner.students:
            return Match(row, conflict="by this sheet, the work filed for them is somebody else's")
        doubt = "their work came from another Moodle assignment than this sheet"
        return Match(row, doubt=doubt if owner.by_name else "")

    return {student: checked(student, row) for row, student in owners.items()}


def _owners(roster: Roster, students: Students, handed_in: set[str]) -> dict[Row, str]:
    by_id = {row: _with_same_id(each, students, handed_in) for row, each in roster.students.items()}
    taken = set().union(*by_id.values())
    fits = {
        row: by_id[row] or _namesakes(each, students) - taken
        for row, each in roster.students.items()
    }
    claims = Counter(student for found in fits.values() for student in found)
    only = {row: found.pop() for row, found in fits.items() if len(found) == 1}
    return {row: student for row, student in only.items() if claims[student] == 1}


def _with_same_id(listed: Student, students: Students, handed_in: set[str]) -> set[str]:
    """After blind marking a row is both a student and a stand-in. One of them has the work."""
    found = students.having(*listed.id_keys)
    blind, known = found & listed.stand_ins, found - listed.stand_ins
    if len(known) > 1:
        return found
    return found & handed_in or known or blind


def _namesakes(listed: Student, students: Students) -> set[str]:
    """No id matched, so an email address or Canvas id on both sides shows two different people."""
    namesakes = (students.by_id[each] for each in students.having(*listed.name_keys))
    return {
        each.id
        for each in namesakes
        if not (each.email and listed.email) and not (each.canvas_id and listed.canvas_id)
    }


def _words(title: str) -> str:
    """Whole words and numbers, between spaces: `Week 1` is not in `Week 10`, nor `Week 1.0`."""
    words = re.findall(r"[^\W\d_]+|\d+", folded(title))
    return f" {' '.join(words)} "


def _ask(problem: str, table: Table, indexes: list[int]) -> UserError:
    headings = ", ".join(map(table.header.text, indexes))
    return UserError(f"{problem} Give --assignment, and --column with one of: {headings}.")
