"""Runs cells as Jupyter would, but one top-level statement at a time."""

import ast
import asyncio
import inspect
import linecache
import re
import sys
from types import CodeType
from typing import Any, NoReturn

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import autograder
from autograder.learner import cases, checks

# These two only watch the cell. Without them, its statements can be run apart.
_WATCHING_MAGIC = re.compile(r"\A(\s*)%%(?:time|capture)\b.*")
_WANTS_OWN_LOOP = re.compile(r"from a running event loop|loop is (already )?running")


class Shell:
    def __init__(self) -> None:
        config = Config({"HistoryManager": {"enabled": False}})
        ipython = InteractiveShell.instance(config=config)
        vars(ipython).update(system=_refuse_command, getoutput=_refuse_command, ask_exit=sys.exit)
        self._ipython: Any = ipython
        self._event_loop = asyncio.Runner()
        self.namespace: dict[str, Any] = self._ipython.user_ns
        for module in (autograder, checks):
            vars(module).update(check=_do_nothing, hint=_do_nothing)
        for module in (autograder, cases):
            vars(module).update(draw_case=_do_nothing, show_fix=_do_nothing)
        sys.breakpointhook = _do_nothing

    def become_module(self, name: str) -> None:
        """From now on, code runs as if imported under that name."""
        self.namespace.update(__name__=name, __file__=f"{name}.py")
        sys.modules[name] = self._ipython.user_module

    def statements_in(self, source: str, filename: str) -> list[ast.stmt]:
        source = _WATCHING_MAGIC.sub(r"\1", source)
        linecache.cache[filename] = (len(source), None, source.split("\n"), filename)
        try:
            return ast.parse(source, filename).body
        except SyntaxError:
            # IPython drops blank lines at the start, which would shift every line number.
            blank_lines = source[: len(source) - len(source.lstrip())].count("\n")
            python: str = "\n" * blank_lines + self._ipython.transform_cell(source)
            return ast.parse(python, filename).body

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


def _do_nothing(*_: object, **__: object) -> None:
    pass


def _refuse_command(*_: object, **__: object) -> NoReturn:
    raise PermissionError("Shell commands are not run while grading.")
