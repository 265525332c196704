"""Which top-level statements an answer depends on, told from the names in them."""

import ast
import symtable
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from autograder.runner.protocol import Began

_ANY_NAME = "*"
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass
class Statement:
    at: Began
    sets: set[str]
    """The names that it binds, or whose objects it seems to change."""
    reads: set[str]
    only_defines: bool = False
    calls: bool = False
    """It assigns what a call returns, and the call may change anything."""
    failed: bool = False

    @classmethod
    def of(cls, node: ast.stmt, at: Began) -> "Statement":
        names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
        reads = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        if isinstance(node, _DEFINITIONS):  # Its local `reply` is not the `reply` of a trial run.
            reads &= set(_globals_in(symtable.symtable(ast.unparse(node), "", "exec")))
        calls = isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Call)
        return cls(at, set(_names_set(node)), reads, _only_defines(node), calls)


class Dependencies:
    def __init__(self) -> None:
        self.changes = 0
        """Goes up with each statement that could change what earlier code does."""
        self._setters: dict[str, list[Statement]] = defaultdict(list)
        self._mentioned: set[str] = set()

    def add(self, statement: Statement) -> None:
        if statement.calls or not statement.only_defines or statement.sets & self._mentioned:
            self.changes += 1
        self._mentioned |= statement.sets | statement.reads
        for name in statement.sets:
            self._setters[name].append(statement)

    def is_replaced(self, statement: Statement) -> bool:
        return bool(statement.sets) and not any(
            statement in self._failed_setters(name) for name in statement.sets
        )

    def failures_behind(self, names: Iterable[str]) -> list[Began]:
        """The failed statements that these names need, directly or through others."""
        needed, pending = set(), [*names, _ANY_NAME]
        while pending:
            if (name := pending.pop()) not in needed:
                needed.add(name)
                pending += (read for each in self._setters[name] for read in each.reads)
        failed = {each.at for name in needed for each in self._failed_setters(name)}
        return sorted(failed, key=lambda at: (at.step, at.statement))

    def _failed_setters(self, name: str) -> Iterator[Statement]:
        """Those since the name was last defined."""
        for statement in reversed(self._setters[name]):
            if statement.failed:
                yield statement
            elif statement.only_defines and name != _ANY_NAME:
                return


def _globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (
        scope.get_globals() if isinstance(scope, symtable.Function) else scope.get_identifiers()
    )
    for inner in scope.get_children():
        yield from _globals_in(inner)


def _names_set(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
            return
        case ast.alias(name, alias):
            yield alias or name.partition(".")[0]
        case ast.Name(name, ast.Store() | ast.Del()):
            yield name
        case ast.Call(ast.Attribute(attr="run_line_magic"), [ast.Constant("run" | "store"), *_]):
            yield _ANY_NAME
        case (
            ast.Attribute(ast.Name(name), ctx=ast.Store())
            | ast.Subscript(ast.Name(name), ctx=ast.Store())
            | ast.Expr(ast.Call(ast.Attribute(ast.Name(name))))
        ):
            yield name
    for child in ast.iter_child_nodes(node):
        yield from _names_set(child)


def _only_defines(node: ast.stmt) -> bool:
    match node:
        case ast.ImportFrom(names=[ast.alias("*")]):
            return False
        case ast.Import() | ast.ImportFrom() | ast.Assign([ast.Name()]) | ast.AnnAssign(ast.Name()):
            return True
        case ast.Expr(ast.Constant() | ast.Call(ast.Name("check" | "hint"))):
            return True
    return isinstance(node, _DEFINITIONS) and not node.decorator_list
