"""The changes to a notebook that grading works around, and a sentence on each."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from autograder.notebooks.assignments import CHECK_SUFFIX, assignments, source_of
from autograder.notebooks.cells import (
    exercises_by_name,
    grade_id_of,
    is_code,
    names_defined,
    roles_of,
    words_of,
)
from cleanwindow.messages import Json

HandedOut = Sequence[Json] | None
"""The cells that a class was given, which an edit or an upgrade can part from those installed."""

_FENCED = re.compile(r"^```\w*[ \t]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
_STARTS_AS_CODE = re.compile(r"(?:\s|#.*+)*+(?:(?:async def|def|class|from|import) |@|\w+ ?=)")
_IMPORT = re.compile(r"^(?:from [\w.]+ )?import (\([^()]*\)|.*)", re.MULTILINE)
_HEADING = re.compile(r"\A#{1,6} (?=(?:async def|def|class) \w+\(|import \w+\n|[A-Z_]+ = )")
"""Jupyter's keys 1 to 6 make a cell Markdown, and its first line a heading."""


def setup_missing_from(
    cells: Sequence[Json], assignment_id: str, handed_out: HandedOut = None
) -> dict[str, str]:
    """The given code that the cells do not hold as it was released, by cell id."""
    present = {cell["source"].strip() for cell in cells if is_code(cell)}
    given = handed_out or assignments()[assignment_id].cells
    setup = {grade_id_of(c): source_of(c) for c in given if grade_id_of(c).endswith("setup")}
    return {name: source for name, source in setup.items() if source.strip() not in present}


def code_in_text_cells(cells: Sequence[Json], given: Sequence[Json]) -> dict[int, str]:
    """By position, the code of each cell that a stray key seems to have turned into text.

    It must define something that is needed, and that none of the student's code cells defines:
    otherwise it may be an earlier attempt, switched off on purpose.
    """
    unchanged = set(map(words_of, given))
    kinds = {grade_id_of(cell): cell["cell_type"] for cell in given}
    code = "\n".join(c["source"] for c in cells if is_code(c) and words_of(c) not in unchanged)
    needed = {*exercises_by_name(), *re.findall(r"\w+", code)} - _names_bound(code)
    found = {}
    for index, cell in enumerate(cells):
        source, was = cell["source"], kinds.get(grade_id_of(cell))
        if is_code(cell) or words_of(cell) in unchanged:
            continue
        if was == "code":
            source = "\n".join(_FENCED.findall(source)) or _HEADING.sub("", source)
        elif was or not _STARTS_AS_CODE.match(source):
            continue
        if needed & _names_bound(source):
            found[index] = source
    return found


def _names_bound(source: str) -> set[str]:
    imported = set(re.findall(r"\w+", " ".join(_IMPORT.findall(source))))
    return names_defined(source) | imported


def rearrangements(
    cells: Sequence[Json], assignment_id: str, handed_out: HandedOut
) -> Iterator[str]:
    names = Counter(filter(None, map(grade_id_of, cells)))
    if not any("nbgrader" in cell["metadata"] for cell in cells):
        yield "The cells have no nbgrader metadata, so they were found by their ids and text."
    for name in setup_missing_from(cells, assignment_id, handed_out):
        change = "changed" if name in names else "deleted"
        yield f"The cell {name} was {change}. The original ran before the other cells."
    last = {role: index for index, cell in enumerate(cells) for role in roles_of(cell)}
    for each in assignments()[assignment_id].exercise_ids:
        check = each + CHECK_SUFFIX
        for name in (each, check):
            if names[name] > 1:
                yield f"The cell {name} was duplicated. All copies ran."
        if each in last and check not in last:
            yield f"The check cell of {each} was deleted. It was checked at the notebook's end."
        elif each in last and last[each] > last[check]:
            yield f"{each} has a definition below its check. The better result counts."


def reworded_tasks(assignment_id: str, handed_out: Sequence[Json]) -> list[str]:
    """The exercises whose installed checks go with another statement than the one handed out."""
    assignment = assignments()[assignment_id]
    theirs, ours = (
        {grade_id_of(cell): words_of(cell) for cell in cells}
        for cells in (handed_out, assignment.cells)
    )
    return [
        each
        for each in assignment.exercise_ids
        if each in theirs and theirs.get(f"{each}-task") != ours.get(f"{each}-task")
    ]
