"""Works out from its path in a download whose a file is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from autograder.classroom.lms.students import (
    TEST_STUDENT,
    Student,
    Students,
    canvas_user,
    named,
    participant,
    stand_in,
)
from autograder.classroom.lms.tables import squashed, tidy

# Neither LMS leaves `_<digits>_` inside a name. Moodle's default group has no number.
_MOODLE = re.compile(r"(?P<name>(?:(?!_\d+_).)+?)(?:_(?P<number>\d+))?_assignsubmission_")
_CANVAS_IDS = r"(?P<late>_(?:LATE|late))?_(?P<number>\d+)_(?:(?P<file>\d+)_|text\.|link\.)"
_CANVAS = re.compile(r"(?P<name>.*?)" + _CANVAS_IDS)
_CANVAS_NUMBERED_NAME = re.compile(r"(?P<name>(?:(?!_\d+_).)*?_\d+)" + _CANVAS_IDS)
_CANVAS_ANONYMOUS = re.compile(r"(LATE_)?anon_\w{5}_\d+_")
_EXTENSION = re.compile(r"\.(ipynb|zip)$", re.IGNORECASE)
_SEPARATORS = "_- "
_BLIND_NAME = "participant"


@dataclass(frozen=True)
class Owner:
    students: tuple[str, ...] = ()
    """One student, or the members of a group."""
    problem: str = ""
    """Why there is no student."""
    account: str = ""
    """The LMS's own key for whoever uploaded the file."""
    name: str = ""
    """What the LMS calls them."""
    group: str = ""
    """As the roster spells it."""
    canvas_file_id: int | None = None
    late: bool = False
    by_name: bool = False
    other_name: bool = False
    """Canvas's id is the student's, and its name is not. It may be an unknown group's."""


def owner_of(path: PurePosixPath, students: Students, notebook_name: str) -> Owner:
    """The outermost part of the path that says whose it is decides: students choose the rest."""
    parts = [tidy(part) for part in path.parts]
    exact = [students.called(_EXTENSION.sub("", part)) for part in parts]
    canvas = [_canvas_owner(part, students) for part in parts]
    for depth, part in enumerate(parts):
        if moodle := _MOODLE.match(part):
            owner = _moodle_owner(moodle, students)
            outer = _students_of(canvas[:depth]).union(*exact[:depth])
            agreed = not owner.students or outer.issubset(owner.students)
            return owner if agreed else _one_of(outer.union(owner.students))
    refusal = Owner(problem="no student's id is in its name")
    for depth, part in enumerate(parts):
        if exact[depth]:
            # A wrapping folder, such as 2026/ or 1/, may happen to be somebody's id.
            return _one_of(_students_of(canvas[depth + 1 :]).union(*exact[depth:]))
        if _CANVAS_ANONYMOUS.match(part):
            return Owner(problem="Canvas hid the student. Turn anonymous grading off to download")
        if (claim := canvas[depth]) and claim.students:
            return claim
        refusal = canvas[depth] or refusal
    loose = {each for part in parts for each in _loosely_in(part, students, notebook_name)}
    return _one_of(loose) if loose and not any(canvas) else refusal


def ids_in(paths: Sequence[PurePosixPath], notebook_name: str) -> Iterator[str]:
    """For a class with no roster: the names at the top of a download that is not from an LMS."""
    paths = [path for path in paths if _EXTENSION.search(path.name)]
    tops = {path.parts[0] for path in paths}
    inside = {part for path in paths for part in path.parts[1:2]}
    # A lone folder is a student's if it holds one thing, or something that the course named.
    wrapped = len(tops) == 1 and len(inside) > 1 and not inside & {notebook_name, "exercises"}
    for path in paths:
        parts = [tidy(part) for part in path.parts]
        patterns = (_MOODLE, _CANVAS, _CANVAS_ANONYMOUS)
        if not any(pattern.match(part) for pattern in patterns for part in parts):
            yield _without_notebook(parts[1 if wrapped else 0], notebook_name)


def _moodle_owner(match: re.Match[str], students: Students) -> Owner:
    """The number is a participant's or a group's, and the two can be equal. The name tells."""
    name, number = match["name"], match["number"] or ""
    account = participant(number)
    holders, namesakes = students.having(account), students.having(named(name))
    groups = students.groups_called(name)
    if groups and not holders & namesakes:
        groups = groups & {name} or groups
        owner = _one_of(namesakes | groups) if namesakes else _group(groups, students)
    elif not (holders or namesakes):
        owner = Owner(problem=f"nobody on the roster, and no group, is called {name!r}")
    elif not holders:
        owner = replace(_one_of(namesakes), by_name=True)
    elif any(_fits(name, students.by_id[each]) for each in holders):
        owner = _one_of(holders & {stand_in(number)} or holders)
    else:
        whose = " or ".join(sorted(holders))
        owner = Owner(problem=f"participant {number} is {whose}, so {name!r} may be a group")
    advice = "Give this assignment's grading worksheet to `autograder init --roster`"
    return replace(_advised(owner, advice), account=account, name=name)


def _fits(name: str, student: Student) -> bool:
    """Moodle may add a middle name or, up to version 4.0, a group's name in front."""

    def words(text: str) -> set[str]:
        return set(map(squashed, re.split(r"[\s_-]", text))) - {""}

    own = words(f"{student.first_name} {student.last_name}")
    if squashed(name).endswith(_BLIND_NAME) or named(name) in student.name_keys:
        return True
    return len(own & words(name)) >= (1 if len(own) < 2 else 2)


def _canvas_owner(part: str, students: Students) -> Owner | None:
    """`team_3_104_6003_a` is user 104 of team_3, or else user 3 with a file named `6003_a`."""
    matches = filter(None, (each.match(part) for each in (_CANVAS, _CANVAS_NUMBERED_NAME)))
    readings = list({match["name"]: match for match in matches}.values())
    if not readings:
        return None
    known_name = [
        each
        for each in readings
        if students.having(named(each["name"])) or students.groups_called(each["name"])
    ]
    readings = known_name or readings
    readings = [e for e in readings if students.having(canvas_user(e["number"]))] or readings
    owners = [_canvas_reading(each, students) for each in readings]
    found = [owner for owner in owners if owner.students] or owners[:1]
    owner = found[0] if len(found) == 1 else _one_of(_students_of(found))
    if owner.problem and named(owner.name) in TEST_STUDENT:
        return replace(owner, problem="it is from Canvas's test student")
    advice = "Give Canvas's gradebook or its list of groups to `autograder init --roster`"
    return _advised(owner, advice)


def _canvas_reading(match: re.Match[str], students: Students) -> Owner:
    name, number = match["name"], match["number"]
    account = canvas_user(number)
    found, by_name = students.having(account), students.having(named(name))
    by_id = found or students.called(number)
    if (groups := students.groups_called(name)) and not by_name:
        # The id is that of one member, who stands for the group.
        theirs = {students.groups.get(each, "") for each in found}
        owner = _group(groups & theirs or groups, students)
        if found and not groups & theirs:
            owner = Owner(problem=f"the roster does not have {min(found)} in {min(groups)}")
    elif found:
        owner = replace(_one_of(found), other_name=not found & by_name)
    else:
        found = by_name & by_id or by_name | by_id or students.called(name)
        found = {each for each in found if not students.by_id[each].canvas_id}
        owner = replace(_one_of(found), by_name=not found & by_id, other_name=not found & by_name)
    return replace(
        owner,
        account=account,
        name=name,
        canvas_file_id=int(match["file"]) if match["file"] else None,
        late=bool(match["late"]),
    )


def _loosely_in(part: str, students: Students, notebook_name: str) -> set[str]:
    """`<id>_anything`, or an id on either side of the notebook's own name."""
    rest = _without_notebook(part, notebook_name)
    # Not at a hyphen: ann-marie, who is not on the roster, must not be taken for ann.
    prefixes = [rest[: gap.start()] for gap in re.finditer(r"[_ ]", rest)]
    return students.called(rest) or set().union(*map(students.called, prefixes))


def _without_notebook(part: str, notebook_name: str) -> str:
    rest = _EXTENSION.sub("", part).replace(_EXTENSION.sub("", notebook_name), "")
    return rest.strip(_SEPARATORS)


def _students_of(owners: Sequence[Owner | None]) -> set[str]:
    return {student for owner in owners if owner for student in owner.students}


def _group(names: set[str], students: Students) -> Owner:
    if len(names) > 1:
        return _one_of(names)
    (name,) = names
    return Owner(students.members_of(name), group=name)


def _one_of(students: set[str]) -> Owner:
    if len(students) == 1:
        return Owner(tuple(students))
    if students:
        return Owner(problem=f"it could be from {' or '.join(sorted(students))}")
    return Owner(problem="nobody on the roster matches")


def _advised(owner: Owner, advice: str) -> Owner:
    return replace(owner, problem=f"{owner.problem}. {advice}") if owner.problem else owner
