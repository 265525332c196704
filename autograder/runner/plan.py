"""The order in which a submission's cells run and its exercises are observed."""

from collections.abc import Sequence

from autograder.notebooks.assignments import assignments
from autograder.notebooks.layout import places_in, setup_missing_from
from autograder.notebooks.submission import Submission
from autograder.runner.protocol import Observe, RunCell


def steps_for(submission: Submission, exercise_ids: Sequence[str]) -> list[RunCell | Observe]:
    cells, handed_out = submission.cells, submission.handed_out
    involved = [each.id for each in assignments().values() if each.solutions.keys() & exercise_ids]
    places = {
        name: place
        for each in involved
        for name, place in places_in(cells, each, handed_out).items()
    }
    steps: list[RunCell | Observe] = [
        RunCell(label="The course's set-up", source=source)
        for each in involved
        for source in setup_missing_from(cells, each, handed_out).values()
    ]
    for index, cell in enumerate(cells):
        if cell["cell_type"] == "code":
            label = "The file" if submission.is_script else f"Cell {index + 1}"
            answers = [name for name, place in places.items() if index in place.answers]
            steps.append(RunCell(label=label, source=cell["source"], answers=answers))
        steps += [
            Observe(exercise=name, last_chance=False)
            for name, place in places.items()
            if place.check == index and not place.untouched
        ]
    return steps + [Observe(exercise=name, last_chance=True) for name in exercise_ids]
