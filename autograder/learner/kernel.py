"""Watches a notebook's kernel: remembers the code that ran, and lets Run All pass unsolved work."""

import ast
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from autograder.judging.exercise import exercise_ids
from autograder.notebooks.cells import WATCHING_MAGIC
from cleanwindow.errors import NoTraceback, UserError


class CheckFailed(NoTraceback, AssertionError):
    pass


@dataclass(frozen=True)
class Cell:
    python: str
    reached: int = sys.maxsize
    """The line at which it stopped or is still running."""


def cell_from(source: str, reached: int = sys.maxsize) -> Cell:
    """A notebook's cell, with its magics turned into Python."""
    from IPython.core.inputtransformer2 import TransformerManager

    source, wrapped = WATCHING_MAGIC.subn("", source)
    try:
        python = TransformerManager().transform_cell(source)  # type: ignore[no-untyped-call]
    except SyntaxError:
        return Cell("")
    return Cell(python) if wrapped else Cell(python, reached)


class Kernel:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._ran = [(source, sys.maxsize) for source in self._history()[:-1]]
        self._in_assignment = False
        shell.events.register("post_run_cell", self._after_cell)

    def cells(self) -> list[Cell]:
        """All that ran, in order, and last the cell that is running."""
        running = self._line_in(reversed(list(traceback.walk_stack(sys._getframe()))))
        return [cell_from(*each) for each in [*self._ran, (self._history()[-1], running)]]

    def _history(self) -> list[str]:
        return list(self._shell.history_manager.input_hist_raw)

    def _line_in(self, frames: Iterable[tuple[FrameType, int]]) -> int:
        lines = (line for frame, line in frames if frame.f_globals is self._shell.user_global_ns)
        return next(lines, sys.maxsize)

    def _after_cell(self, result: Any) -> None:
        if result is None or result.info is None:  # The cell was cancelled.
            return
        error = result.error_before_exec or result.error_in_exec
        if result.error_before_exec:  # IPython compiles a statement only when its turn comes.
            self._ran.append((result.info.raw_cell, getattr(error, "lineno", None) or 0))
        else:
            frames = traceback.walk_tb(error.__traceback__) if error else []
            self._ran.append((result.info.raw_cell, self._line_in(frames)))

        # A notebook's editor names the cell that it runs. nbgrader and nbconvert do not, so they
        # get every failure. In the editor the error is shown, but the cells that wait still run.
        self._in_assignment |= result.info.cell_id in exercise_ids()
        unsolved = isinstance(error, CheckFailed) or self._in_assignment
        if result.info.cell_id and unsolved and isinstance(error, Exception):
            result.error_before_exec = result.error_in_exec = None


def current_shell() -> Any:
    """None in a script, which has not loaded IPython and should not wait for it."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def replace_cell(function: str, source: str, given: str = "") -> None:
    """Puts `source` in place of the running cell, if that holds only a call and `given` lines."""
    shell, lines = current_shell(), given.splitlines()
    cell = shell.history_manager.input_hist_raw[-1]
    rest = "\n".join(line for line in cell.splitlines() if line.strip() not in lines).strip()
    if not _is_only_a_call(function, rest):
        raise UserError(
            f"{function} replaces its cell, and this cell holds more than the call. "
            f"Nothing was changed. Run {function} in a cell of its own."
        )
    # What ipykernel's set_next_input sends. JupyterLite's kernel passes it on too, but its own
    # set_next_input sends nothing.
    payload = {"source": "set_next_input", "text": source, "replace": True}
    shell.payload_manager.write_payload(payload)


def _is_only_a_call(function: str, code: str) -> bool:
    """A comment beside it is the learner's work."""
    try:
        call = ast.parse(code, mode="eval").body
    except SyntaxError:
        return False
    match call:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name == function:
            return ast.get_source_segment(code, call) == code
    return False


watched_kernel = Kernel(current_shell()) if current_shell() else None
