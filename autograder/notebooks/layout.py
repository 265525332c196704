"""Where an exercise's cells are in a notebook that a learner may have rearranged."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import CHECK_SUFFIX, assignments, source_of
from autograder.notebooks.starters import starter_of
from cleanwindow.messages import Json

_DEFINITION = re.compile(
    r"^(?:(?:async +def|def|class)[ \t]+(\w+)|(\w[\w, ]*)(?::[^=\n]*)?=(?!=))", re.MULTILINE
)
_COMMENT = re.compile(r"#.*")
_CHECK_CALL = re.compile(r"""^(?:autograder\.)?check\(\s*["']([\w-]+)["']""", re.MULTILINE)

HandedOut = Sequence[Json] | None
"""The cells that a class was given, which an edit or an upgrade can part from those installed."""


@dataclass(frozen=True)
class Place:
    """Positions in a list of cells."""

    answers: list[int]
    """The exercise's answer cell, and any other that defines one of its names."""
    check: int | None
    untouched: bool
    """The last of the answers above the check is the starter."""
    complete: bool
    """All of the exercise's names seem to be defined above the check."""


def grade_id_of(cell: Json) -> str:
    """The name that the course gave a cell. Its id stands in when metadata was stripped."""
    return str(cell["metadata"].get("nbgrader", {}).get("grade_id") or cell["id"])


def names_defined(source: str) -> set[str]:
    """Found by pattern, since the source may hold magics or a syntax error."""
    targets = (defined or assigned for defined, assigned in _DEFINITION.findall(source))
    return {name.strip() for target in targets for name in target.split(",")}


def places_in(
    cells: Sequence[Json], assignment_id: str, handed_out: HandedOut = None
) -> dict[str, Place]:
    """The place of each of the assignment's exercises that has left a trace in the cells."""
    assignment = assignments()[assignment_id]
    code = {index: cell for index, cell in enumerate(cells) if cell["cell_type"] == "code"}
    defined = {index: names_defined(cell["source"]) for index, cell in code.items()}
    given = [*_installed(assignment_id), *(handed_out or [])]
    places = {}
    for each in assignment.exercise_ids:
        names = set(exercise_named(each).names)
        answers = [i for i, cell in code.items() if grade_id_of(cell) == each or names & defined[i]]
        checks = [i for i, cell in code.items() if grade_id_of(cell) == each + CHECK_SUFFIX] or [
            i for i, cell in code.items() if each in _CHECK_CALL.findall(cell["source"])
        ]
        check = max(checks, default=None)
        above = [i for i in answers if check is None or i <= check]
        starters = (starter_of(source_of(cell)) for cell in given if grade_id_of(cell) == each)
        untouched = bool(above) and _words(code[above[-1]]["source"]) in map(_words, starters)
        complete = names <= {name for i in above for name in defined[i]}
        if answers or checks:
            places[each] = Place(answers, check, untouched, complete)
    return places


def setup_missing_from(
    cells: Sequence[Json], assignment_id: str, handed_out: HandedOut = None
) -> dict[str, str]:
    """The given code that the cells do not hold as it was released, by cell id."""
    present = {cell["source"].strip() for cell in cells if cell["cell_type"] == "code"}
    given = {grade_id_of(cell): source_of(cell) for cell in handed_out or _installed(assignment_id)}
    setup = {name: source for name, source in given.items() if name.endswith("setup")}
    return {name: source for name, source in setup.items() if source.strip() not in present}


def rearrangements(
    cells: Sequence[Json], assignment_id: str, handed_out: HandedOut
) -> Iterator[str]:
    """A sentence for each change to the notebook that grading works around."""
    names = Counter(filter(None, map(grade_id_of, cells)))
    if not any("nbgrader" in cell["metadata"] for cell in cells):
        yield "The cells have no nbgrader metadata, so they were found by their ids and text."
    for name in setup_missing_from(cells, assignment_id, handed_out):
        change = "changed" if name in names else "deleted"
        yield f"The cell {name} was {change}. The original ran before the other cells."
    places = places_in(cells, assignment_id, handed_out)
    for each in assignments()[assignment_id].exercise_ids:
        for name in (each, each + CHECK_SUFFIX):
            if names[name] > 1:
                yield f"The cell {name} was duplicated. All copies ran, and the last one counts."
        place = places.get(each)
        if not place or not place.answers:
            continue
        if place.check is None:
            yield f"The check cell of {each} was deleted. It was checked at the notebook's end."
        elif place.answers[-1] > place.check:
            if place.untouched or not place.complete:
                yield f"The answer to {each} is below its check. It was checked at the end."
            else:
                yield f"{each} has definitions above and below its check. Those above count."


def reworded_tasks(assignment_id: str, handed_out: Sequence[Json]) -> list[str]:
    """The exercises whose installed checks go with another statement than the one handed out."""
    theirs, ours = (
        {grade_id_of(cell): source_of(cell).split() for cell in cells}
        for cells in (handed_out, _installed(assignment_id))
    )
    return [
        each
        for each in assignments()[assignment_id].exercise_ids
        if each in theirs and theirs.get(f"{each}-task") != ours.get(f"{each}-task")
    ]


def _words(source: str) -> list[str]:
    return _COMMENT.sub("", source).split()


@cache
def _installed(assignment_id: str) -> list[Json]:
    return list(json.loads(assignments()[assignment_id].notebook.read_bytes())["cells"])
