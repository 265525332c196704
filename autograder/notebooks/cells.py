"""What one cell of a notebook is, whatever became of its metadata."""

import re
from functools import cache

from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import CHECK_SUFFIX, assignments, source_of
from cleanwindow.messages import Json

DEFINITION = re.compile(
    r"^(?:(?:async +def|def|class)[ \t]+(\w+)|(\w[\w, ]*)(?::[^=\n]*)?=(?!=))", re.MULTILINE
)
WATCHING_MAGIC = re.compile(r"\A(\s*)%%(?:time|capture)\b.*")
"""These two only watch their cell. Without them, its statements can be taken apart."""
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_CHECK_CALL = re.compile(
    r"""^[ \t]*(?:autograder\.)?check\(\s*(?:exercise_id=)?["']([\w-]+)["']""", re.MULTILINE
)


def is_code(cell: Json) -> bool:
    return bool(cell["cell_type"] == "code")


def grade_id_of(cell: Json) -> str:
    """The name that the course gave a cell. Its id stands in when metadata was stripped."""
    return str(cell["metadata"].get("nbgrader", {}).get("grade_id") or cell["id"])


def words_of(cell: Json) -> str:
    """Without the targets of links, since a handout drops those to files that it lacks."""
    source = source_of(cell)
    return " ".join((source if is_code(cell) else _LINK.sub(r"\1", source)).split())


def names_defined(source: str) -> set[str]:
    """Found by pattern, since the source may hold magics or a syntax error."""
    targets = (defined or assigned for defined, assigned in DEFINITION.findall(source))
    return {name.strip() for target in targets for name in target.split(",")}


def roles_of(cell: Json) -> list[str]:
    """The grade_ids of the course's cells that this one stands for.

    Its own comes first. Code that defines a name of an exercise stands for its answer cell, and
    code that calls `check` for its check cell.
    """
    roles = [grade_id_of(cell)]
    if is_code(cell):
        source, asked = source_of(cell), exercises_by_name()
        roles += sorted(asked[name] for name in names_defined(source) if name in asked)
        roles += [each + CHECK_SUFFIX for each in _CHECK_CALL.findall(source)]
    return list(dict.fromkeys(filter(None, roles)))


@cache
def exercises_by_name() -> dict[str, str]:
    """For each name that the course asks a learner to define, the exercise's id."""
    ids = (each for assignment in assignments().values() for each in assignment.exercise_ids)
    return {name: each for each in ids for name in exercise_named(each).names}
