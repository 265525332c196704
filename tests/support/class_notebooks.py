"""Students' notebooks, made from the released 02-isolation and filed in a course folder."""

import csv

from autograder.notebooks.assignments import assignments
from support.bank import solution_of
from support.notebooks import ASSIGNMENT, Notebook
from support.released import released_notebook

EXERCISES = assignments()[ASSIGNMENT].exercise_ids
FILE_NAME = assignments()[ASSIGNMENT].notebook.name
WRITTEN = "isolation-written"
PROSE = "The whole history crossed back."


def prose(source):
    return {"cell_type": "markdown", "metadata": {}, "source": source}


class StudentNotebook(Notebook):
    """As it was handed out, until it is edited."""

    def __init__(self):
        self.json = released_notebook(ASSIGNMENT)
        self.cells = self.json["cells"]

    def solve(self, *exercises):
        for exercise in exercises or EXERCISES:
            self.write(exercise, solution_of(exercise))
        return self.write(WRITTEN, PROSE)

    def add_prose_below(self, name, source):
        self.cells.insert(self.index(name) + 1, prose(source))
        return self

    def submit(self, course, student, name=FILE_NAME, encoding="utf-8"):
        return self.save(course.submitted / student / ASSIGNMENT, name, encoding)


def rows(course):
    with course.grades_file.open(encoding="utf-8-sig", newline="") as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}


def feedback(course, student):
    path = course.feedback / student / ASSIGNMENT / FILE_NAME
    return path.with_suffix(".html").read_text(encoding="utf-8")
