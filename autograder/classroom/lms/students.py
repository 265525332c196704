"""The class, and the ids and names by which an LMS may refer to each student in it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from autograder.classroom.course import Course, read_record, write_record
from autograder.classroom.lms.tables import squashed, tidy

# An id becomes a folder's name, and part of nbgrader's globs, URLs and `+`-separated names.
SAFE_ID = re.compile(r"\w([\w.@-]{0,78}\w)?")


def label(text: str) -> str:
    """The key for an id, a login or an email address."""
    return f"label:{tidy(text).casefold()}"


def canvas_user(number: str) -> str:
    return f"canvas:{number}"


def participant(number: str) -> str:
    """Moodle gives a student a new number for every assignment, and never reuses one."""
    return f"moodle:{number}"


def named(name: str) -> str:
    return f"name:{squashed(name)}"


@dataclass(frozen=True)
class Student:
    id: str
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    canvas_id: str = ""
    aliases: frozenset[str] = frozenset()

    @property
    def id_keys(self) -> set[str]:
        keys = {label(self.id), *self.aliases}
        if "@" in self.email:
            keys.add(label(self.email))
        if self.canvas_id:
            keys.add(canvas_user(self.canvas_id))
        return keys

    @property
    def name_keys(self) -> set[str]:
        orders = (self.first_name + self.last_name, self.last_name + self.first_name)
        return {named(name) for name in orders if squashed(name)}


class Students:
    def __init__(self, students: Iterable[Student]) -> None:
        self.by_id = {student.id: student for student in students}
        self._by_key: dict[str, set[str]] = defaultdict(set)
        for student in self.by_id.values():
            for key in student.id_keys | student.name_keys:
                self._by_key[key].add(student.id)

    @classmethod
    def of(cls, course: Course) -> Self:
        if not course.gradebook_file.exists():
            return cls([])
        aliases = read_record(course.aliases_file)
        with course.gradebook() as gradebook:
            return cls(
                Student(
                    each.id,
                    each.first_name or "",
                    each.last_name or "",
                    each.email or "",
                    each.lms_user_id or "",
                    frozenset(aliases.get(each.id, ())),
                )
                for each in gradebook.students
            )

    def having(self, *keys: str) -> set[str]:
        """The ids of the students who have any of the keys."""
        return {student for key in keys for student in self._by_key.get(key, ())}

    def joined_by(self, ids: Iterable[str]) -> Self:
        new = (Student(each) for each in ids if SAFE_ID.fullmatch(each) and not self.called(each))
        return type(self)([*self.by_id.values(), *new])

    def called(self, text: str) -> set[str]:
        """Who has this id or, when nobody has, this login or email address."""
        found = self.having(label(text))
        return {each for each in found if label(each) == label(text)} or found


def has_roster(course: Course) -> bool:
    """Only a roster puts a student in the record of aliases."""
    return bool(read_record(course.aliases_file))


def save_students(course: Course, students: Iterable[Student]) -> None:
    aliases = dict(read_record(course.aliases_file))
    with course.gradebook() as gradebook:
        for student in students:
            aliases[student.id] = sorted(student.aliases)
            gradebook.update_or_create_student(
                student.id,
                first_name=student.first_name or None,
                last_name=student.last_name or None,
                email=student.email or None,
                lms_user_id=student.canvas_id or None,
            )
    write_record(course.aliases_file, aliases)
