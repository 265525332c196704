"""Finds each student's row in an LMS's sheet, and checks it against where their work came from."""

from collections import Counter
from dataclasses import dataclass, replace

from autograder.classroom.course import Course
from autograder.classroom.lms.filing import history_of
from autograder.classroom.lms.groups import grouped_for
from autograder.classroom.lms.matching import Owner, owner_of
from autograder.classroom.lms.roster import Roster, is_canvas
from autograder.classroom.lms.students import Student, Students, is_canvas_user
from autograder.classroom.lms.tables import Row


@dataclass(frozen=True)
class Match:
    row: Row
    conflict: str = ""
    """Why the student's score must not go in this row."""
    doubt: str = ""
    """Why it must not replace a grade."""


def match_rows(
    course: Course, assignment: str, roster: Roster, students: Students, handed_in: set[str]
) -> tuple[dict[str, Match], list[int]]:
    """Also the lines that match no student, or one whom another line matches as well."""
    by_id = [_with_same_id(entry.student, students, handed_in) for entry in roster.entries]
    taken = set().union(*by_id)
    owners = [
        found or _namesakes(entry.student, students) - taken
        for entry, found in zip(roster.entries, by_id, strict=True)
    ]
    claims = Counter(student for found in owners for student in found)
    groups = grouped_for(course, assignment, students).groups
    rows, listed, strangers = {}, [], []
    for entry, found in zip(roster.entries, owners, strict=True):
        person = replace(entry.student, id=f"line {entry.row.line}")
        if len(found) == 1 and claims[student := found.pop()] == 1:
            rows[student] = entry.row
            if person.group is None or is_canvas(roster.table):
                person = replace(person, group=groups.get(student))
        else:
            strangers.append(entry.row.line)
        listed.append(person)

    sheet, matches = Students(listed), {}
    for student, row in rows.items():
        matches[student] = Match(row)
        history = history_of(course, student, assignment)
        if history and not history[-1].by_hand:
            path, notebook_name = history[-1].path, course.notebook_name(assignment)
            account = owner_of(path, students, notebook_name).account
            if account and is_canvas_user(account) == is_canvas(roster.table):
                matches[student] = _checked(row, owner_of(path, sheet, notebook_name))
    return matches, strangers


def _checked(row: Row, owner: Owner) -> Match:
    """`owner` is whose the filed upload is, with the sheet as the roster."""
    if f"line {row.line}" not in owner.students:
        return Match(row, conflict="by this sheet, the work filed for them is somebody else's")
    if owner.by_name:
        return Match(row, doubt="their work came from another Moodle assignment than this sheet")
    return Match(row)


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
