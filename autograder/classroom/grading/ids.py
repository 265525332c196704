"""The ids from which a student may have drawn their case."""

from autograder.classroom.course import Course
from autograder.classroom.lms.filing import history_of
from autograder.classroom.lms.students import Student, Students, grouped_for, label
from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import assignments


class CaseIds:
    """There are none for an assignment without cases."""

    def __init__(self, course: Course, assignment: str) -> None:
        self._course, self._assignment = course, assignment
        exercises = map(exercise_named, assignments()[assignment].exercise_ids)
        self._has_cases = any(exercise.cases for exercise in exercises)
        enrolled = Students.of(course) if self._has_cases else Students([])
        self._students = grouped_for(course, assignment, enrolled)
        handed_in = (folder.parent.name for folder in course.submitted.glob(f"*/{assignment}/"))
        everyone = enrolled.joined_by(handed_in if self._has_cases else ()).by_id.values()
        self.of_class = [each for student in everyone for each in _ids_of(student)]

    def of(self, own: str) -> list[str]:
        """The student's, and those of group members for whom the same notebook was filed."""
        course, assignment, students = self._course, self._assignment, self._students
        authors = [students.by_id.get(own, Student(own))] if self._has_cases else []
        if own in students.groups and (history := history_of(course, own, assignment)):
            for member in students.members_of(students.groups[own]):
                filed = (each.digest for each in history_of(course, member, assignment))
                if member != own and history[-1].digest in filed:
                    authors.append(students.by_id[member])
        return [each for author in authors for each in _ids_of(author)]


def _ids_of(student: Student) -> list[str]:
    prefix = label("")
    logins = sorted(e.removeprefix(prefix) for e in student.aliases if e.startswith(prefix))
    ids = [student.id, *logins, student.email, student.canvas_id]
    return list(dict.fromkeys(filter(None, ids)))
