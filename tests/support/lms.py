"""Grades without a grading run, and the files that `autograder export` makes of them."""

import csv
from datetime import datetime
from pathlib import Path

from nbgrader.plugins import BasePlugin
from traitlets import Float

from autograder.classroom.course import fingerprint_of
from autograder.classroom.gradebook.records import Record, store
from support.course_folder import ASSIGNMENT, autograder, collect
from support.marking import configure


class FixedPenalty(BasePlugin):
    points = Float().tag(config=True)

    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return self.points


def record_grades(course, student, written=None, extra=None, penalty=None, status="graded"):
    """Full marks for the code, as a grading would leave them. Returns the two maxima."""
    if not course.submitted_notebook(student, ASSIGNMENT).exists():
        collect({f"{student}.ipynb": b"work"})
    with course.gradebook() as gradebook, gradebook.db.no_autoflush:
        submission = gradebook.add_submission(ASSIGNMENT, student)
        (notebook,) = submission.notebooks
        if penalty:
            submission.assignment.duedate = datetime(2026, 3, 1)
            submission.timestamp = datetime(2026, 3, 2)
            plugin = 'c.AssignLatePenalties.plugin_class = "support.lms.FixedPenalty"'
            configure(course, plugin, f"c.FixedPenalty.points = {penalty}")
        for grade in notebook.grades if status == "graded" else []:
            if grade.cell_type == "code":
                grade.auto_score, grade.needs_manual_grade = grade.max_score, False
            elif written is not None:
                grade.manual_score, grade.extra_credit = written, extra
                grade.needs_manual_grade = False
        folder = course.submitted / student / ASSIGNMENT
        store(gradebook, submission.id, Record(fingerprint_of(folder), status))
        gradebook.db.commit()
        return submission.max_code_score, submission.max_score


def exported(course, *columns):
    assert autograder("export") == 0
    with course.grades_file.open(encoding="utf-8", newline="") as file:
        return {row["student_id"]: [row[name] for name in columns] for row in csv.DictReader(file)}


def fill(text, *options):
    Path("../sheet.csv").write_bytes(text.encode())
    status = autograder("export", "--fill", "../sheet.csv", *options)
    assert Path("../sheet.csv").read_bytes() == text.encode()
    return Path("filled/sheet.csv").read_bytes().decode() if status == 0 else None
