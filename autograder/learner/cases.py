"""`draw_case` and `show_fix`, as a learner calls them in assignment 10."""

import ast
import difflib
import secrets
import sys
from typing import Any

from autograder.errors import UserError
from autograder.exercises.lesson10_leaks._cases import LEVELS, case_named, id_key
from autograder.notebooks.assignments import assignments

_HOW = 'In a class, run draw_case(student_id="your id"). On your own, run draw_case(level=1).'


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
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        print(source)
        return
    _replace_cell(shell, source)
    leaks = ("one leak", "two leaks", "three leaks")[len(case.leaks) - 1]
    print(f"This cell now holds the case “{case.id}”, which has {leaks}. Run the cell again.")


def show_fix() -> None:
    """Show a worked fix for the practice case whose cell you ran last."""
    case = case_named(str(sys._getframe(1).f_globals.get("CASE_ID")))
    if not case:
        raise UserError("Run the cell with your case first.")
    if case.student:
        raise UserError('A case for a class has no worked fix. Try hint("case-file").')
    fixed = case.source(()).splitlines()
    for number, leak in enumerate(case.leaks, 1):
        print(f"Leak {number}, {leak.path}. {leak.why}\n")
        _, _, *changes = difflib.unified_diff(case.source([leak]).splitlines(), fixed, n=1)
        print(*("  ..." if line.startswith("@@") else line for line in changes), "", sep="\n")


def _case_id(student_id: str | int | None, level: int | None, number: int | None) -> str:
    if student_id is not None and (level, number) == (None, None):
        typed = " ".join(str(student_id).split())
        if id_key(typed) in ("", "yourid"):
            raise UserError("Write your own student id between the quotes.")
        return f"student {typed}"
    if student_id is not None or level is None:
        raise UserError(_HOW)
    if type(level) is not int or level not in LEVELS:
        raise UserError("The levels are 1, 2 and 3.")
    if number is not None and (type(number) is not int or number < 0):
        raise UserError('For the case "practice 2-345", give level=2 and number=345.')
    return f"practice {level}-{secrets.randbelow(100_000) if number is None else number}"


def _replace_cell(shell: Any, source: str) -> None:
    if not _is_only_a_draw(shell.history_manager.input_hist_raw[-1]):
        raise UserError(
            "A case replaces its cell, and this cell holds more than the call. "
            "Nothing was changed. Run draw_case in a cell of its own."
        )
    # What ipykernel's set_next_input sends. JupyterLite's kernel passes it on too, but its own
    # set_next_input sends nothing.
    payload = {"source": "set_next_input", "text": source, "replace": True}
    shell.payload_manager.write_payload(payload)


def _is_only_a_draw(cell: str) -> bool:
    """The starter's comment may go. A learner's own comments are work."""
    given = assignments()["10-leaks"].starter("case-file").splitlines()
    rest = "\n".join(line for line in cell.splitlines() if line.strip() not in given).strip()
    try:
        call = ast.parse(rest, mode="eval").body
    except SyntaxError:
        return False
    match call:
        case ast.Call(func=ast.Name(id="draw_case") | ast.Attribute(attr="draw_case")):
            return ast.get_source_segment(rest, call) == rest
    return False
