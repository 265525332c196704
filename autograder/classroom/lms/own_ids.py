"""The ids from which a student may have drawn their case."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from autograder.classroom.course import Course
from autograder.classroom.lms.filing import history_of
from autograder.classroom.lms.students import Student, Students, grouped_for, label
from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import assignments


def own_ids(course: Course, folders: Sequence[Path]) -> dict[Path, list[str]]:
    """For each folder under submitted/ whose assignment has cases."""
    ids = {}
    for assignment in {folder.name for folder in folders}.intersection(course.assignment_ids):
        if any(exercise_named(each).cases for each in assignments()[assignment].exercise_ids):
            students = grouped_for(course, assignment, Students.of(course))
            for folder in (each for each in folders if each.name == assignment):
                authors = _authors(course, students, folder.parent.name, assignment)
                ids[folder] = [each for author in authors for each in _ids_of(author)]
    return ids


def _authors(course: Course, students: Students, own: str, assignment: str) -> Iterator[Student]:
    """The student, and those in their group for whom the same notebook was filed."""
    yield students.by_id.get(own, Student(own))
    if own in students.groups and (history := history_of(course, own, assignment)):
        for member in students.members_of(students.groups[own]):
            filed = (each.digest for each in history_of(course, member, assignment))
            if member != own and history[-1].digest in filed:
                yield students.by_id[member]


def _ids_of(student: Student) -> list[str]:
    prefix = label("")
    logins = sorted(
        each.removeprefix(prefix) for each in student.aliases if each.startswith(prefix)
    )
    return list(
        dict.fromkeys(filter(None, [student.id, *logins, student.email, student.canvas_id]))
    )
