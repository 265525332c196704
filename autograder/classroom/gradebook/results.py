"""Keeps the gradebook, autograded/, feedback/ and grades.csv in step. It runs no student's code."""

import shutil

from autograder.classroom.course import Course
from autograder.classroom.gradebook.status import status_of
from autograder.classroom.grades import write_grades


def mark_ungraded(course: Course) -> None:
    """Withdraws the results of work that has changed since grading. The caller holds the lock."""
    with course.gradebook() as gradebook:
        for folder in course.autograded.glob("*/*/"):
            student, assignment = folder.parent.name, folder.name
            status = status_of(course.root, gradebook, student, assignment).status
            if status in ("not-graded", "missing"):
                for page in (course.feedback / student / assignment).glob("*.html"):
                    page.unlink()
                shutil.rmtree(folder)
    write_grades(course)
