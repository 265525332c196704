"""`my_parts`, `write_agent` and `load_agent`, as a learner calls them in lesson 11."""

import sys
import types
from pathlib import Path

from autograder.files import write_whole
from autograder.judging.exercise import exercise_named
from autograder.learner import answers
from autograder.learner.assembly import REFERENCE, agent_with, defined_differently
from autograder.learner.calls import callers_names, usage
from autograder.learner.checks import verdict_on
from autograder.learner.excerpt import excerpt
from autograder.learner.kernel import Cell, replace_cell, watched_kernel
from autograder.learner.progress import course_folder
from cleanwindow.errors import UserError

_PARTS = {"agent_loop": "agent-loop", "run_subagent": "fake-isolation"}
_FILE = "agent.py"


@usage("Run my_parts() with nothing between the brackets.")
def my_parts() -> None:
    """Replace this call's cell with the loop and the subagent that you wrote and passed."""
    found = []
    for name, exercise_id in _PARTS.items():
        if answer := answers.latest(_home(), exercise_id):
            part = excerpt([Cell(answers.text_of(answer))], [name], {})
            found.append(f"# Your answer to {exercise_id}\n{part}")
            print(f"{name}: yours, from {answers.FOLDER}/{answer.name}.")
        else:
            print(f"{name}: the given one, since you have not passed {exercise_id} here.")
    if found and watched_kernel:
        replace_cell("my_parts", "\n\n".join(found).rstrip())
        print("This cell now holds your code. Run it again, to use that code.")
        for name in defined_differently(found):
            print(f"Each part has its own {name}. First give one of the two another name.")


@usage("Run write_agent() with nothing between the brackets.")
def write_agent() -> None:
    """Write agent.py around your parts, at the top of your course. Your edits to it are safe."""
    exercise, namespace = exercise_named("your-agent"), callers_names()
    if not (watched_kernel and verdict_on(exercise, namespace, seed=0).passed):
        raise UserError('No file was written. First pass check("your-agent") in this notebook.')
    program = agent_with(excerpt(watched_kernel.cells(), [*exercise.names, *_PARTS], namespace))
    home = _home()
    try:
        present = answers.text_of(home / _FILE) if (home / _FILE).exists() else None
        if present != program:
            answers.keep(home, "agent", program)  # So a file that is none of these was edited.
            if present is not None and not answers.holding(home, "agent", present):
                print(f"{_FILE} has your own changes, so it stays as it is.")
                print(f"The new version is {answers.holding(home, 'agent', program)}.")
                return
            write_whole(home / _FILE, program.encode(errors="replace"))
    except OSError as error:
        raise UserError(f"Cannot write {error.filename}: {error.strerror}.") from None
    print(f"Your agent has {len(program.splitlines())} lines. It is in {home / _FILE}.")


def load_agent() -> types.ModuleType:
    """Your agent.py as it is now. Until you have written one, this gives the course's own."""
    path = _home() / _FILE
    if path.exists():
        print("This is your own agent.py.")
    else:
        print("You have no agent.py yet, so this is the course's own.")
        path = REFERENCE
    module = sys.modules["agent"] = types.ModuleType("agent")  # A dataclass looks it up.
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def _home() -> Path:
    return course_folder() or Path.cwd()
