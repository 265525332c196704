"""Groups change during a course, so each assignment keeps those that it was collected with."""

from dataclasses import replace
from pathlib import Path

from autograder.classroom.course import Course, read_record, write_record
from autograder.classroom.lms.students import GROUPS_FILE, Students


def grouped_for(course: Course, assignment: str, students: Students) -> Students:
    """The class in this assignment's groups or, before it has any, in the roster's."""
    if not (kept := read_record(_groups_file(course, assignment))):
        return students
    return Students(replace(each, group=kept.get(each.id)) for each in students.by_id.values())


def keep_groups(course: Course, assignment: str, students: Students) -> None:
    write_record(_groups_file(course, assignment), students.groups)


def _groups_file(course: Course, assignment: str) -> Path:
    return course.originals / assignment / GROUPS_FILE
