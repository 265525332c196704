"""The order in which a submission's cells run and its exercises are observed."""

from collections.abc import Sequence

from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import CHECK_SUFFIX, assignments
from autograder.notebooks.cells import exercises_by_name, grade_id_of, is_code, roles_of
from autograder.notebooks.repairs import setup_missing_from
from autograder.notebooks.submission import Submission
from autograder.runner.protocol import Observe, RunAgain, RunCell, Step
from cleanwindow.messages import Json

_MOST_EXTRA_CHECKS = 3
_MOST_CASES = 10


def steps_for(submission: Submission, exercise_ids: Sequence[str]) -> list[Step]:
    """An exercise is observed where the notebook checks it, before the next one, and at the end."""
    cells = submission.cells
    involved = [each.id for each in assignments().values() if each.solutions.keys() & exercise_ids]
    steps: list[Step] = [
        RunCell(label="The course's set-up", source=source)
        for each in involved
        for source in setup_missing_from(cells, each, submission.handed_out).values()
    ]
    roles = [roles_of(cell) for cell in cells]
    chances = {each: _chances_of(each, cells, roles) for each in exercise_ids}
    for index in sorted(range(len(cells)), key=lambda index: _place(index, cells[index], roles)):
        if is_code(cell := cells[index]):
            label = "The file" if submission.is_script else f"Cell {index + 1}"
            steps.append(RunCell(label=label, source=cell["source"], roles=roles[index]))
        if due := [Observe(exercise=each) for each in exercise_ids if index in chances[each]]:
            steps += [RunAgain(), *due]
    return [*steps, RunAgain(), *(Observe(exercise=each) for each in exercise_ids)]


def _chances_of(exercise_id: str, cells: Sequence[Json], roles: Sequence[list[str]]) -> set[int]:
    """The cells after which it is observed."""
    check, others = exercise_id + CHECK_SUFFIX, set(exercises_by_name().values()) - {exercise_id}
    calls = [index for index, each in enumerate(roles) if check in each]
    given = [index for index in calls if grade_id_of(cells[index]) == check]
    # The next answer may reuse the name of a helper that stands below this one's check.
    start = max(calls, default=len(cells))
    before_next = [i for i in range(start, len(cells) - 1) if others.intersection(roles[i + 1])]
    chances = {*given[-1:], *calls[-_MOST_EXTRA_CHECKS:], *before_next[:1]}
    if exercise_named(exercise_id).cases:  # The next case replaces this one's definitions.
        answers = [index for index, each in enumerate(roles) if exercise_id in each]
        chances |= {index - 1 for index in answers[1:_MOST_CASES]}
    return chances


def _place(index: int, cell: Json, roles: Sequence[list[str]]) -> float:
    """An untouched starter must not replace an answer that was written above it."""
    for assignment in assignments().values():
        for name in assignment.solutions.keys() & roles[index]:
            if cell["source"].strip() == assignment.starter(name).strip():
                return next(place for place, each in enumerate(roles) if name in each) - 0.5
    return index
