"""Runs cells as Jupyter would, but one top-level statement at a time."""

import ast
import asyncio
import builtins
import inspect
import linecache
import re
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, NoReturn

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from autograder.notebooks.cells import WATCHING_MAGIC
from autograder.notebooks.statements import FUNCTIONS

_WANTS_OWN_LOOP = re.compile(r"from a running event loop|loop is (already )?running")
_REPORT = "__report_error__"


class CommandRefused(PermissionError):
    pass


class Shell:
    def __init__(self) -> None:
        config = Config({"HistoryManager": {"enabled": False}})
        ipython = InteractiveShell.instance(config=config)
        vars(ipython).update(system=_refuse_command, getoutput=_refuse_command, ask_exit=sys.exit)
        self._ipython: Any = ipython
        self._event_loop = asyncio.Runner()
        self.namespace: dict[str, Any] = self._ipython.user_ns
        package = sys.modules["autograder"]
        for name in package.__all__:  # `check` and the others that a notebook calls.
            for module in (inspect.getmodule(getattr(package, name)), package):
                setattr(module, name, _do_nothing)
        sys.breakpointhook = _do_nothing

    def become_module(self, name: str) -> None:
        """From now on, code runs as if imported under that name."""
        self.namespace.update(__name__=name, __file__=f"{name}.py")
        sys.modules[name] = self._ipython.user_module

    def watch_errors(self, watcher: Callable[[Any], None]) -> None:
        """It is shown each error in the cells' functions, even one that they go on to hide."""
        setattr(builtins, _REPORT, lambda: watcher(sys.exception()))

    def statements_in(self, source: str, filename: str) -> list[ast.stmt]:
        source = WATCHING_MAGIC.sub(r"\1", source)
        lines = [f"{line}\n" for line in source.split("\n")]
        linecache.cache[filename] = (len(source), None, lines, filename)
        try:
            cell = ast.parse(source, filename)
        except SyntaxError:
            # IPython drops blank lines at the start, which would shift every line number.
            blank_lines = source[: len(source) - len(source.lstrip())].count("\n")
            cell = ast.parse("\n" * blank_lines + self._ipython.transform_cell(source), filename)
        _report_errors_in(cell)
        return cell.body

    def run(self, statement: ast.stmt, filename: str) -> None:
        """Inside a running event loop, as in Jupyter, unless the statement starts its own."""
        compiler = self._ipython.compile  # It remembers `from __future__` imports.
        with compiler.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            code = compiler(ast.Module([statement], []), filename, "exec")
        error = self._event_loop.run(self._error_of(code))
        if isinstance(error, RuntimeError) and _WANTS_OWN_LOOP.search(str(error)):
            exec(code, self.namespace)
        elif error:
            raise error

    async def _error_of(self, code: CodeType) -> BaseException | None:
        try:
            result = eval(code, self.namespace)
            if code.co_flags & inspect.CO_COROUTINE:
                await result
        except BaseException as error:
            return error
        return None


def _report_errors_in(cell: ast.Module) -> None:
    """Reports what leaves a function, and what a handler catches but does not expect.

    Tracing would do it too, but slows all the code. These additions cost nothing until an error.
    """
    report = ast.Expr(ast.Call(ast.Name(_REPORT, ast.Load()), [], []))
    handlers = [
        # On a full stack there is no room for a call.
        ast.ExceptHandler(ast.Name("RecursionError", ast.Load()), None, [ast.Raise()]),
        ast.ExceptHandler(None, None, [report, ast.Raise()]),
    ]
    for node in list(ast.walk(cell)):
        if isinstance(node, FUNCTIONS):
            start = 0 if ast.get_docstring(node, clean=False) is None else 1
            if body := node.body[start:]:
                node.body[start:] = [ast.Try(body, handlers, [], [])]
        elif isinstance(node, ast.ExceptHandler):
            expected = node.type and not node.name and "Exception" not in ast.unparse(node.type)
            node.body[:0] = [] if expected else [report]
    ast.fix_missing_locations(cell)


def _do_nothing(*_: object, **__: object) -> None:
    pass


def _refuse_command(*_: object, **__: object) -> NoReturn:
    raise CommandRefused("Shell commands are not run while grading.")
