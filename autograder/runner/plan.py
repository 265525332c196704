"""The order in which a submission's cells run and its exercises are observed."""

from collections.abc import Sequence

from autograder.notebooks.assignments import CHECK_SUFFIX, assignments
from autograder.notebooks.cells import grade_id_of, is_code, roles_of
from autograder.notebooks.repairs import setup_missing_from
from autograder.notebooks.submission import Submission
from autograder.runner.protocol import Observe, RunAgain, RunCell, Step
from cleanwindow.messages import Json

_MOST_EXTRA_CHECKS = 3


def steps_for(submission: Submission, exercise_ids: Sequence[str]) -> list[Step]:
    """An exercise is observed where the notebook checks it, and at the end."""
    cells = submission.cells
    involved = [each.id for each in assignments().values() if each.solutions.keys() & exercise_ids]
    steps: list[Step] = [
        RunCell(label="The course's set-up", source=source)
        for each in involved
        for source in setup_missing_from(cells, each, submission.handed_out).values()
    ]
    roles, checks = [roles_of(cell) for cell in cells], {}
    for each in exercise_ids:
        name = each + CHECK_SUFFIX
        calls = [index for index in range(len(cells)) if name in roles[index]]
        given = [index for index in calls if grade_id_of(cells[index]) == name]
        checks[each] = {*given[-1:], *calls[-_MOST_EXTRA_CHECKS:]}
    for index in sorted(range(len(cells)), key=lambda index: _place(index, cells[index], roles)):
        if is_code(cell := cells[index]):
            label = "The file" if submission.is_script else f"Cell {index + 1}"
            steps.append(RunCell(label=label, source=cell["source"], roles=roles[index]))
        steps += [Observe(exercise=each) for each in exercise_ids if index in checks[each]]
    return [*steps, RunAgain(), *(Observe(exercise=each) for each in exercise_ids)]


def _place(index: int, cell: Json, roles: Sequence[list[str]]) -> float:
    """An untouched starter must not replace an answer that was written in a new cell above it."""
    name = grade_id_of(cell)
    starters = (each.starter(name) for each in assignments().values() if name in each.solutions)
    if cell["source"].strip() not in map(str.strip, starters):
        return index
    return next(place for place, each in enumerate(roles) if name in each) - 0.5
