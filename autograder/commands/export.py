"""`autograder export [--fill SHEET] [--assignment ASSIGNMENT]`"""

import argparse
from pathlib import Path

from autograder.classroom.course import Course
from autograder.classroom.lms.feedback_zip import write_feedback_zip
from autograder.classroom.lms.sheets import fill
from autograder.classroom.lms.students import Students
from autograder.classroom.reports.results import page_for, refresh
from autograder.files import write_whole
from autograder.judging.render import printable
from cleanwindow.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fill",
        type=Path,
        metavar="SHEET",
        help="also copy this Canvas gradebook or Moodle worksheet to filled/, with the scores in",
    )
    parser.add_argument(
        "--assignment", help="the one assignment to fill in and return; a Moodle sheet needs it"
    )
    parser.add_argument("--column", help="its whole title in Canvas, if that is not its id")
    parser.add_argument("--scale", action="store_true", help="convert to the sheet's maximum")


def run(options: argparse.Namespace) -> int:
    if not options.fill and (options.column or options.scale):
        raise UserError("--column and --scale go with --fill SHEET.")
    if options.column and not options.assignment:
        raise UserError("--column needs --assignment, to say whose scores go in it.")
    course = Course.here()
    if options.assignment:
        course.require_assignment(options.assignment)
    with course.locked():
        _export(course, options)
    return 0


def _export(course: Course, options: argparse.Namespace) -> None:
    grades, students = refresh(course), Students.of(course)
    print(printable(f"Wrote {course.grades_file}"))
    if waiting := sum(bool(grade.to_mark) for grade in grades):
        print(f"Submissions without a score until their answers are marked: {waiting}")

    works = {(work.student_id, work.assignment): work for work in grades}

    def page(student: str, assignment: str, addressee: str) -> str:
        return page_for(course, works[student, assignment], addressee)

    def alike(assignment: str, members: list[str]) -> bool:
        first, *others = (works[member, assignment] for member in members)
        return all(map(first.is_marked_like, others))

    for assignment in [options.assignment] if options.assignment else course.assignment_ids:
        for line in write_feedback_zip(
            course, assignment, students, grades, page_for=page, marked_alike=alike
        ):
            print(printable(line))

    if options.fill:
        copy = course.filled / options.fill.name
        if copy.resolve() == options.fill.resolve():
            raise UserError(f"{options.fill} is already filled in. Use the LMS's own export.")
        content, report = fill(
            course,
            options.fill,
            students,
            grades,
            only=options.assignment,
            title=options.column,
            scale=options.scale,
        )
        write_whole(copy, content)
        print(printable("\n".join([f"Wrote {copy}", *report])))
