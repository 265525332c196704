"""The class, and the ids and names by which an LMS may refer to each student in it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from autograder.classroom.course import Course, read_record, write_record
from autograder.classroom.lms.tables import folded, squashed, tidy

# An id becomes a folder's name, and part of nbgrader's globs, URLs and `+`-separated names.
SAFE_ID = re.compile(r"\w([\w.@-]{0,78}\w)?")
TEST_STUDENT = frozenset({"name:studenttest", "name:teststudent"})
"""The name keys of the student that Canvas makes up for its Student View."""


def label(text: str) -> str:
    """The key for an id, a login or an email address."""
    return f"label:{tidy(text).casefold()}"


def canvas_user(number: str) -> str:
    return f"canvas:{number}"


def participant(number: str) -> str:
    """Moodle gives a student a new number for every assignment, and never reuses one."""
    return f"moodle:{number}"


def is_canvas_user(key: str) -> bool:
    return key.startswith(canvas_user(""))


def number_in(key: str) -> str:
    """Of a Canvas user or a Moodle participant."""
    return key.partition(":")[2]


def stand_in(number: str) -> str:
    """The id of a Moodle participant of whom nothing else is known, as under blind marking."""
    return f"participant-{number}"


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
    group: str | None = None
    """Empty for a student in no group, and None where the roster does not say."""

    @property
    def is_test_student(self) -> bool:
        return bool(self.canvas_id and self.name_keys & TEST_STUDENT)

    @property
    def stand_ins(self) -> set[str]:
        numbers = (number_in(each) for each in self.aliases if each.startswith(participant("")))
        return set(map(stand_in, numbers))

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
        typed = {each.id: each.group for each in self.by_id.values() if each.group}
        spellings = {folded(group): group for group in sorted(typed.values())}
        self.groups = {member: spellings[folded(group)] for member, group in typed.items()}
        self._members: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for member, group in sorted(self.groups.items()):
            self._members[squashed(group)].setdefault(group, []).append(member)

    @classmethod
    def of(cls, course: Course) -> Self:
        if not course.gradebook_file.exists():
            return cls([])
        aliases, groups = read_record(course.aliases_file), read_record(groups_file(course))
        with course.gradebook() as gradebook:
            return cls(
                Student(
                    each.id,
                    each.first_name or "",
                    each.last_name or "",
                    each.email or "",
                    each.lms_user_id or "",
                    frozenset(aliases.get(each.id, ())),
                    groups.get(each.id),
                )
                for each in gradebook.students
            )

    def having(self, *keys: str) -> set[str]:
        """The ids of the students who have any of the keys."""
        return {student for key in keys for student in self._by_key.get(key, ())}

    def groups_called(self, name: str) -> set[str]:
        """An LMS drops punctuation from a name, so it may fit both `Lab 1.1` and `Lab 11`."""
        return set(self._members.get(squashed(name), ()))

    def members_of(self, group: str) -> tuple[str, ...]:
        return tuple(self._members[squashed(group)][group])

    def joined_by(self, ids: Iterable[str]) -> Self:
        new = (Student(each) for each in ids if SAFE_ID.fullmatch(each) and not self.called(each))
        return type(self)([*self.by_id.values(), *new])

    def called(self, text: str) -> set[str]:
        """Who has this id or, when nobody has, this login or email address."""
        found = self.having(label(text))
        return {each for each in found if label(each) == label(text)} or found


def groups_file(course: Course, assignment: str = "") -> Path:
    """The latest roster's groups, or those that an assignment was collected with."""
    return (course.originals / assignment if assignment else course.root) / "groups.json"


def grouped_for(course: Course, assignment: str, students: Students) -> Students:
    """The class in this assignment's groups or, before it has any, in the roster's."""
    if not (kept := read_record(groups_file(course, assignment))):
        return students
    return Students(replace(each, group=kept.get(each.id)) for each in students.by_id.values())


def has_roster(course: Course) -> bool:
    """Only a roster puts a student in the record of aliases."""
    return bool(read_record(course.aliases_file))


def save_students(course: Course, students: Sequence[Student]) -> None:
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
    if listed := {each.id: each.group for each in students if each.group is not None}:
        # A roster that names a group lists all of its members.
        renewed, before = set(listed.values()), read_record(groups_file(course))
        kept = {student: group for student, group in before.items() if group not in renewed}
        write_record(groups_file(course), kept | listed)
