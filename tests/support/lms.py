"""Grades without a grading run, and the files that `autograder export` makes of them."""

import csv
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from nbgrader.plugins import BasePlugin
from traitlets import Float

from autograder.classroom.grading.store import open_store
from autograder.classroom.grading.work import Record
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
    if penalty:
        with course.gradebook() as gradebook:
            gradebook.update_or_create_assignment(ASSIGNMENT, duedate="2026-03-01")
        plugin = 'c.AssignLatePenalties.plugin_class = "support.lms.FixedPenalty"'
        configure(course, plugin, f"c.FixedPenalty.points = {penalty}")
    with open_store(course) as store:
        (work,) = store.read(student, ASSIGNMENT)
        code = {name: each.points for name, each in work.questions.items() if each.is_code}
        scores, late = code if status == "graded" else {}, datetime(2026, 3, 2) if penalty else None
        record = Record(work.fingerprint, status)
        store.save(replace(work, record=record, scores=scores, timestamp=late))
    with course.gradebook() as gradebook:
        for grade in gradebook.find_submission(ASSIGNMENT, student).notebooks[0].grades:
            if grade.name not in code and written is not None and status == "graded":
                grade.manual_score, grade.extra_credit = written, extra
        gradebook.db.commit()
    return sum(code.values()), work.max_score


def exported(course, *columns):
    assert autograder("export") == 0
    with course.grades_file.open(encoding="utf-8", newline="") as file:
        return {row["student_id"]: [row[name] for name in columns] for row in csv.DictReader(file)}


def fill(text, *options):
    Path("../sheet.csv").write_bytes(text.encode())
    status = autograder("export", "--fill", "../sheet.csv", *options)
    assert Path("../sheet.csv").read_bytes() == text.encode()
    return Path("filled/sheet.csv").read_bytes().decode() if status == 0 else None
