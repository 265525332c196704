"""What an instructor does and sees while grading 02-isolation."""

import subprocess
import sys

import nbformat

from autograder.classroom.reports.formgrader import add_notes
from autograder.judging.exercise import exercise_named
from support.class_notebooks import ASSIGNMENT, EXERCISES, FILE_NAME, StudentNotebook, rows
from support.notebooks import FLAGSHIP

POINTS = {each: exercise_named(each).max_score for each in EXERCISES}
FIRST, ALL = POINTS[FLAGSHIP], sum(POINTS.values())
CHECK = f"{FLAGSHIP}-check"


def nbgrader(*arguments):
    command = [sys.executable, "-m", "nbgrader", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def scores(course):
    return {student: (row["status"], row["auto_score"]) for student, row in rows(course).items()}


def mark(course, student, name, score, comment=None, extra_credit=None):
    """What the formgrader stores."""
    place = (FILE_NAME.removesuffix(".ipynb"), ASSIGNMENT, student)
    with course.gradebook() as gradebook:
        grade = gradebook.find_grade(name, *place)
        grade.manual_score, grade.needs_manual_grade = score, False
        grade.extra_credit = extra_credit or grade.extra_credit
        gradebook.find_comment(name.removesuffix("-check"), *place).manual_comment = comment
        gradebook.db.commit()


def marker_notes(course, student):
    """The HTML that the formgrader's page gains."""
    notebook = nbformat.v4.new_notebook()
    add_notes(notebook, course, student, ASSIGNMENT)
    return notebook.cells[0].source


def configure(course, *lines):
    course.config_file.write_text("\n".join([course.config_file.read_text(), *lines, ""]))


def first_solved():
    return StudentNotebook().solve(FLAGSHIP)
