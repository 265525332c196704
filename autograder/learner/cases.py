"""`draw_case` and `show_fix`, as a learner calls them in assignment 10."""

import difflib
import secrets

from autograder.exercises.lesson10_leaks._cases import LEVELS, case_named, id_key
from autograder.judging.runs import Namespace
from autograder.learner.calls import callers_names, usage
from autograder.learner.kernel import current_shell, replace_cell
from autograder.notebooks.assignments import assignment_with
from cleanwindow.errors import UserError

_HOW = 'In a class, run draw_case(student_id="your id"). On your own, run draw_case(level=1).'

_drawn: list[str] = []


@usage(_HOW)
def draw_case(
    *, student_id: str | int | None = None, level: int | None = None, number: int | None = None
) -> None:
    """Replace this call's cell with a harness that leaks. Outside a notebook, print the harness.

    In a class, give your `student_id`. To practise, give a `level`: 1, 2 or 3 leaks. Each call then
    draws a new case, unless you give the `number` of an earlier one.
    """
    case = case_named(_case_id(student_id, level, number))
    assert case
    source = case.source(case.leaks)
    if not hasattr(current_shell(), "kernel"):
        print(source)
        return
    assignment = assignment_with("case-file")
    replace_cell("draw_case", source, given=assignment.starter("case-file") if assignment else "")
    _drawn.append(case.id)
    leaks = ("one leak", "two leaks", "three leaks")[len(case.leaks) - 1]
    print(f"This cell now holds the case “{case.id}”, which has {leaks}. Run the cell again.")


@usage("Run show_fix() with nothing between the brackets.")
def show_fix() -> None:
    """Show a worked fix for the practice case whose cell you ran last."""
    namespace = callers_names()
    case = case_named(str(namespace.get("CASE_ID")))
    if not case:
        raise UserError("Run the cell with your case first.")
    if case.student:
        raise UserError('A case for a class has no worked fix. Try hint("case-file").')
    say_which_case(namespace)
    fixed = case.source(()).splitlines()
    for number, leak in enumerate(case.leaks, 1):
        print(f"Leak {number}, {leak.path}. {leak.why}\n")
        _, _, *changes = difflib.unified_diff(case.source([leak]).splitlines(), fixed, n=1)
        print(*("  ..." if line.startswith("@@") else line for line in changes), "", sep="\n")


def say_which_case(namespace: Namespace) -> None:
    """A notebook may hold several cases, and drawing one does not run it."""
    in_use = namespace.get("CASE_ID")
    if in_use:
        print(f"This is about the case “{in_use}”, whose cell you ran last.")
    if _drawn and _drawn[-1] != in_use:
        print(f"To use “{_drawn[-1]}”, which you drew last, run its cell first.")


def _case_id(student_id: str | int | None, level: int | None, number: int | None) -> str:
    if student_id is not None and (level, number) == (None, None):
        typed = " ".join(str(student_id).split())
        if id_key(typed) in ("", "yourid"):
            raise UserError("Write your own student id between the quotes.")
        return f"student {typed}"
    if student_id is not None or level is None:
        raise UserError(_HOW)
    if level not in LEVELS:
        raise UserError("The levels are 1, 2 and 3.")
    if number is not None and number < 0:
        raise UserError('For the case "practice 2-345", give level=2 and number=345.')
    return f"practice {level}-{secrets.randbelow(100_000) if number is None else number}"
