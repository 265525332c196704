"""Picks, from all the cells that ran, the statements that an answer needs."""

import ast
import symtable
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import ModuleType

from autograder.judging.runs import Namespace
from autograder.learner.kernel import Cell

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_CONSTANTS = (str, bytes, int, float, tuple, frozenset, type(None), ModuleType)


@dataclass
class Statement:
    node: ast.stmt
    text: str
    """As it was typed, with the comments above it."""
    binds: set[str] = field(default_factory=set)
    alters: set[str] = field(default_factory=set)
    """The `x` of `x.a = 1`, `x[0] = 1` and `global x`."""
    reads: set[str] = field(default_factory=set)
    reads_later: set[str] = field(default_factory=set)
    """What its functions read when they are called."""


def excerpt(cells: Sequence[Cell], names: Sequence[str], namespace: Namespace) -> str:
    """A program that defines the names as the cells left them. Empty if no cell defined them."""
    statements = statements_in(cells)
    end = len(statements)
    touched = _with_sharers(_touched(statements, names, namespace), statements, namespace)
    kept: set[int] = set()
    wanted, seen = [(name, end) for name in names], set()
    while wanted:
        if (want := wanted.pop()) in seen:
            continue
        seen.add(want)
        for index in _sources(*want, statements, touched, namespace):
            kept.add(index)
            wanted += [(name, index) for name in statements[index].reads]
            wanted += [(name, end) for name in statements[index].reads_later]
            if {"eval", "globals"} & statements[index].reads_later:  # It may read any name.
                wanted += [(name, end) for name in namespace]
    return _program([statements[index] for index in sorted(kept)])


def statements_in(cells: Sequence[Cell]) -> list[Statement]:
    statements = []
    for cell in cells:
        try:
            nodes = ast.parse(cell.python).body
        except (SyntaxError, ValueError):
            continue
        lines, start = cell.python.split("\n"), 0
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            last = node.end_lineno or node.lineno
            if last >= cell.reached:
                break
            shares_a_line = node.lineno <= start or (following and following.lineno == last)
            text = ast.unparse(node) if shares_a_line else "\n".join(lines[start:last])
            statements.append(Statement(node, text.strip("\n")))
            _note_names(node, statements[-1])
            start = last
    return statements


def _sources(
    name: str,
    before: int,
    statements: Sequence[Statement],
    touched: Sequence[set[str]],
    namespace: Namespace,
) -> Iterator[int]:
    """The last statement that bound the name, and those that may have changed its value since."""
    for index in reversed(range(before)):
        statement = statements[index]
        if name in statement.binds or name in touched[index]:
            yield index
        if name in statement.binds and _replaces(statement.node):
            return
    if name in namespace and not any(name in each.binds for each in statements[:before]):
        yield from (index for index in range(before) if _binds_unseen(statements[index]))


def _replaces(node: ast.stmt) -> bool:
    """A branch or a loop may bind nothing, and `import a.b` only adds to `a`."""
    match node:
        case ast.Import(names=aliases):
            return not any("." in alias.name for alias in aliases)
        case ast.AnnAssign(value=None):
            return False
    return isinstance(node, _DEFINITIONS) or not hasattr(node, "body")


def _touched(
    statements: Sequence[Statement], names: Sequence[str], namespace: Namespace
) -> list[set[str]]:
    """For each statement, the names whose values it, or a function that it called, may change."""
    binders: dict[str, Statement] = {}
    touched: list[set[str]] = []
    for statement in statements:
        read, queue = set(statement.reads), list(statement.reads)
        altered = set() if isinstance(statement.node, _DEFINITIONS) else set(statement.alters)
        while queue:
            if called := binders.get(queue.pop()):
                queue += called.reads_later - read
                read |= called.reads_later
                altered |= called.alters if isinstance(called.node, _DEFINITIONS) else set()
        if any(callable(namespace.get(name)) for name in read.intersection(names) - altered):
            touched.append(set())  # It only tries the answer out.
        else:
            # Settings of a module, such as os.environ, may hold a key and are no part of an answer.
            touched.append(
                {name for name in altered if not isinstance(namespace.get(name), ModuleType)}
                | {name for name in read if _may_change(statement, name, namespace.get(name))}
            )
        binders |= dict.fromkeys(statement.binds, statement)
    return touched


def _with_sharers(
    touched: Sequence[set[str]], statements: Sequence[Statement], namespace: Namespace
) -> list[set[str]]:
    """A change through one name also changes each value that shares a list or a dict with it."""
    bound = {name for statement in statements for name in statement.binds}
    parts = {name: _parts_of(namespace.get(name)) for name in bound}
    sharers = {
        name: {other for other in bound if not parts[name].isdisjoint(parts[other])}
        for name in bound.intersection(set().union(*touched))
    }
    return [names.union(*(sharers.get(name, ()) for name in names)) for names in touched]


def _parts_of(value: object) -> set[int]:
    parts, queue = set(), [value]
    while queue:
        part = queue.pop()
        if id(part) not in parts and not isinstance(part, _CONSTANTS) and not callable(part):
            parts.add(id(part))
            if isinstance(part, (dict, list)):
                queue += part.values() if isinstance(part, dict) else part
    return parts


def _may_change(statement: Statement, name: str, value: object) -> bool:
    """A call leaves a function or a class as it was, but `f.register` may not."""
    return f"{name}." in statement.text if callable(value) else not isinstance(value, _CONSTANTS)


def _binds_unseen(statement: Statement) -> bool:
    return bool("*" in statement.binds or {"exec", "globals"} & statement.reads) or (
        "run_line_magic('run'" in statement.text
    )


def _note_names(node: ast.AST, statement: Statement) -> None:
    """Notes what the node does at the top level of its cell."""
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.ClassDef(name=name):
            statement.binds.add(name)
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            statement.binds.add(name)
        case ast.alias(name=name, asname=alias):
            statement.binds.add(alias or name.partition(".")[0])
        case ast.Name(id=name) | ast.AugAssign(target=ast.Name(id=name)):
            statement.reads.add(name)
    statement.alters |= _altered_by(node)
    for child in ast.iter_child_nodes(node):
        if isinstance(node, _FUNCTIONS) and child in node.body:
            continue
        if isinstance(node, (ast.ClassDef, ast.comprehension)):
            inner = Statement(statement.node, "")
            _note_names(child, inner)
            statement.reads |= inner.reads
            statement.reads_later |= inner.reads_later
        else:
            _note_names(child, statement)
    if isinstance(node, (*_FUNCTIONS, ast.Lambda)):
        statement.reads_later |= _globals_of(node)
        statement.alters |= {name for each in ast.walk(node) for name in _altered_by(each)}


def _altered_by(node: ast.AST) -> set[str]:
    match node:
        case ast.Global(names=names):
            return set(names)
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store()):
            return {each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)}
    return set()


def _globals_of(function: ast.AST) -> set[str]:
    def within(table: symtable.SymbolTable) -> set[str]:
        own = {each.get_name() for each in table.get_symbols() if each.is_global()}
        return own.union(*map(within, table.get_children()))

    try:
        scopes = symtable.symtable(ast.unparse(function), "<cell>", "exec").get_children()
    except SyntaxError:  # It parses but does not compile, so it never ran.
        return set()
    return set().union(*map(within, scopes))


def _program(statements: Sequence[Statement]) -> str:
    text, above = "", None
    for statement in statements:
        if above:
            pair = (above.node, statement.node)
            spaced = any(isinstance(node, _DEFINITIONS) for node in pair)
            same_kind = isinstance(pair[0], _IMPORTS) == isinstance(pair[1], _IMPORTS)
            text += "\n\n" if spaced else "" if same_kind else "\n"
        text, above = f"{text}{statement.text}\n", statement
    return text
