"""Works out from its path in a download whose a file is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from autograder.classroom.lms.students import Students, canvas_user, named, participant
from autograder.classroom.lms.tables import tidy

_MOODLE = re.compile(r"(?P<name>.+)_(?P<number>\d+)_assignsubmission_")
_CANVAS = re.compile(
    r"(?P<name>.*?)(?P<late>_(?:LATE|late))?_(?P<number>\d+)_(?:(?P<file>\d+)_|text\.|link\.)"
)
_CANVAS_ANONYMOUS = re.compile(r"(LATE_)?anon_\w{5}_\d+_")
_EXTENSION = re.compile(r"\.(ipynb|zip)$", re.IGNORECASE)
_SEPARATORS = "_- "


@dataclass(frozen=True)
class Owner:
    student: str = ""
    problem: str = ""
    """Why there is no student."""
    account: str = ""
    """The LMS's own key for whoever uploaded the file."""
    canvas_file_id: int | None = None
    late: bool = False
    by_name: bool = False


def owner_of(path: PurePosixPath, students: Students, notebook_name: str) -> Owner:
    """The outermost part of the path that says whose it is decides: students choose the rest."""
    parts = [tidy(part) for part in path.parts]
    if moodle := next(filter(None, map(_MOODLE.match, parts)), None):
        return _moodle_owner(moodle, students)
    exact = [students.called(_EXTENSION.sub("", part)) for part in parts]
    canvas = [_canvas_owner(part, students) for part in parts]
    refusal = Owner(problem="no student's id is in its name")
    for depth, part in enumerate(parts):
        if exact[depth]:
            # A wrapping folder, such as 2026/ or 1/, may happen to be somebody's id.
            inner = {owner.student for owner in canvas[depth + 1 :] if owner and owner.student}
            return _one_of(inner.union(*exact[depth:]))
        if _CANVAS_ANONYMOUS.match(part):
            return Owner(problem="Canvas hid the student. Turn anonymous grading off to download")
        if (owner := canvas[depth]) and owner.student:
            return owner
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
    account = participant(match["number"])
    owner = _one_of(students.having(account) or students.having(named(match["name"])))
    if not owner.student:
        advice = "Give this assignment's grading worksheet to `autograder init --roster`"
        return Owner(problem=f"{owner.problem}. {advice}")
    return replace(owner, account=account, by_name=not students.having(account))


def _canvas_owner(part: str, students: Students) -> Owner | None:
    if not (match := _CANVAS.match(part)):
        return None
    account = canvas_user(match["number"])
    found = students.having(account)
    if not found:
        by_name, by_id = students.having(named(match["name"])), students.called(match["number"])
        found = by_name & by_id or by_name | by_id or students.called(match["name"])
        found = {each for each in found if not students.by_id[each].canvas_id}
    owner = _one_of(found)
    if not owner.student:
        advice = "Give Canvas's gradebook export to `autograder init --roster`"
        return Owner(problem=f"{owner.problem}. {advice}")
    return replace(
        owner,
        account=account,
        canvas_file_id=int(match["file"]) if match["file"] else None,
        late=bool(match["late"]),
        by_name=owner.student not in students.having(account) | students.called(match["number"]),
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


def _one_of(students: set[str]) -> Owner:
    if len(students) == 1:
        return Owner(next(iter(students)))
    if students:
        return Owner(problem=f"it could be from {' or '.join(sorted(students))}")
    return Owner(problem="nobody on the roster matches")
