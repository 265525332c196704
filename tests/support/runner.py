"""Grading a made-up notebook in child processes."""

from autograder.notebooks.submission import read_submission
from autograder.runner import Limits
from autograder.runner.limits import MB
from support.notebooks import FLAGSHIP, RIGHT

SMALL = Limits(memory=400 * MB, written=60 * MB, files=300, threads=40)
IMPATIENT = Limits(statement_seconds=1, scenario_seconds=1.5)
# Sleeping spares the test machine. The loop outlasts every limit here, but it does end.
HANG = "for _ in range(6000): __import__('time').sleep(0.01)"


def graded(runner, notebook, folder, exercises=(FLAGSHIP,)):
    return runner.grade(read_submission(notebook.save(folder)), exercises)


def statuses(outcome):
    return [verdict.status for verdict in outcome.verdicts]


def answer_that_does(body):
    return f"{RIGHT}\ndef run_subagent(*_, **__):\n    " + body.replace("\n", "\n    ")


def right_but_first(body):
    """The right answer, except that `body` runs at the start of every run_subagent."""
    indented = body.replace("\n", "\n    ")
    return (
        f"{RIGHT}\ndef run_subagent(*args, run=run_subagent, **named):\n"
        f"    {indented}\n    return run(*args, **named)"
    )
