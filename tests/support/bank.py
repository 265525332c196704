"""The answer bank: tests/answers/<exercise>.toml, all of it model-written.

Each [right.NAME] or [wrong.NAME] starts from the solution, or from the right answer named in
`base` ("" for nothing). `edits` then replaces text, and `code` is added at the end.
A wrong answer names the check that catches it in `caught_by`, and may give words that its
diagnosis must hold in `says`, and what it must earn in `score`.
"""

import json
import sys
import tomllib
import types
from dataclasses import dataclass
from pathlib import Path

from autograder.judging.exercise import exercise_named
from autograder.judging.observe import TIME_LIMIT, observe
from autograder.judging.verdict import judge
from autograder.notebooks.assignments import assignments, source_of
from autograder.notebooks.cells import grade_id_of
from autograder.notebooks.starters import without_markers

ANSWERS = Path(__file__).parents[1] / "answers"
EXERCISE_IDS = [each for assignment in assignments().values() for each in assignment.exercise_ids]


@dataclass(frozen=True)
class Answer:
    exercise: str
    name: str
    source: str
    caught_by: str | None
    says: str
    score: int | None

    def __str__(self):
        return f"{self.exercise}/{self.name}"


def assignment_with(exercise_id):
    return next(each for each in assignments().values() if exercise_id in each.solutions)


def solution_of(exercise_id):
    return without_markers(assignment_with(exercise_id).solutions[exercise_id]).removesuffix("\n")


def bank_of(exercise_id):
    path = ANSWERS / f"{exercise_id}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def answers_to(exercise_id, kind):
    bank = bank_of(exercise_id)

    def source(entry):
        base = entry.get("base", "solution")
        text = (
            solution_of(exercise_id) if base == "solution" else base and source(bank["right"][base])
        )
        for old, new in entry.get("edits", []):
            assert old in text, f"{exercise_id}: nothing to edit at {old!r}"
            text = text.replace(old, new)
        return f"{text}\n{entry.get('code', '')}"

    return [
        Answer(
            exercise_id,
            name,
            source(entry),
            entry.get("caught_by"),
            entry.get("says", ""),
            entry.get("score"),
        )
        for name, entry in bank.get(kind, {}).items()
    ]


def setup_of(exercise_id):
    """The code that the notebook gives the learner, which every answer may use."""
    cells = json.loads(assignment_with(exercise_id).notebook.read_bytes())["cells"]
    return "\n".join(source_of(cell) for cell in cells if grade_id_of(cell).endswith("setup"))


def grade(exercise_id, source, seed=0, time_limit=TIME_LIMIT):
    module = types.ModuleType("answer")
    exercise = exercise_named(exercise_id)
    sys.modules["answer"] = module  # dataclasses and pydantic look a class's module up.
    exec(compile(setup_of(exercise_id), "<setup>", "exec"), vars(module))
    exec(compile(source, "<answer>", "exec"), vars(module))
    return judge(exercise, seed, observe(exercise, vars(module), seed, time_limit))
