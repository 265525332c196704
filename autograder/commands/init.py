"""`autograder init DIR [--roster CSV]`"""

import argparse
from pathlib import Path

from autograder.classroom.course import Course
from autograder.classroom.handouts import add_assignments
from autograder.classroom.lms.roster import Roster, enrol, read_roster
from autograder.classroom.lms.students import Student, Students, save_students
from autograder.classroom.settings import write_settings
from autograder.judging.render import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the course folder")
    parser.add_argument(
        "--roster",
        type=Path,
        metavar="CSV",
        help="a list of students, a Canvas gradebook, or a Moodle worksheet or participants export",
    )


def run(options: argparse.Namespace) -> int:
    course = Course(options.folder.expanduser())
    course.require_usable()
    roster = read_roster(options.roster) if options.roster else None
    if roster and not course.root.exists():
        enrol(roster, Students.of(course))  # A mistaken roster must leave no folder behind.
    with course.locked():
        lines = _set_up(course, roster)
    print("\n".join(map(printable, lines)))
    return 0


def _set_up(course: Course, roster: Roster | None) -> list[str]:
    enrolled = Students.of(course)
    students = enrol(roster, enrolled) if roster else []

    backup = course.back_up_gradebook() if course.gradebook_file.exists() else None
    course.create()
    warnings = write_settings(course)
    new_handouts = add_assignments(course)
    save_students(course, students)

    lines = [f"Course folder: {course.root}"]
    if backup:
        lines.append(f"Gradebook backed up to {backup.relative_to(course.root)}")
    kept = len(course.assignment_ids) - len(new_handouts)
    lines.append(f"Assignments: {len(new_handouts)} new in handouts/, {kept} kept as they were")
    lines += _about_students(students, enrolled)
    return lines + warnings


def _about_students(listed: list[Student], before: Students) -> list[str]:
    new = [student for student in listed if student.id not in before.by_id]
    total = len(before.by_id) + len(new)
    if not total:
        return ["Students: none yet. Give --roster, or collect work that is named by student id."]
    lines = [f"Students: {total}, of whom {len(new)} new"]
    if listed and (absent := before.by_id.keys() - {student.id for student in listed}):
        lines.append(f"Not on this roster, and kept: {', '.join(sorted(absent))}")
    for student in new:
        if namesakes := before.having(*student.name_keys):
            lines.append(
                f"{student.id} is new, but has the name of {', '.join(sorted(namesakes))}. If they "
                f"are one person, run `nbgrader db student remove {student.id}`."
            )
    return lines
