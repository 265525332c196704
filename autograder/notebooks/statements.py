"""Which of a notebook's top-level statements an answer needs, told from the names in them."""

import ast
import symtable
from collections.abc import Iterator, Sequence
from types import ModuleType

from autograder.judging.runs import Namespace

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
ANY_NAME = "*"
_CONSTANTS = (str, bytes, int, float, tuple, frozenset, type(None), ModuleType)


class Statement:
    def __init__(self, node: ast.AST) -> None:
        self.node = node
        self.failed = False
        self.binds: set[str] = set()
        self.alters: set[str] = set()
        """The `x` of `x.a = 1`, `x[0] = 1`, `global x` and a line that is only `x.f()`."""
        self.reads: set[str] = set()
        self.reads_later: set[str] = set()
        """What its functions read when they are called."""
        self.dotted: set[str] = set()
        """The `x` of `x.a`."""
        self._note(node)

    @property
    def replaces(self) -> bool:
        """A branch or a loop may bind nothing, and `import a.b` only adds to `a`."""
        match self.node:
            case _ if self.failed:
                return False
            case ast.Import(names=aliases):
                return not any("." in alias.name for alias in aliases)
            case ast.AnnAssign(value=None):
                return False
        return isinstance(self.node, DEFINITIONS) or not hasattr(self.node, "body")

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Store()) | ast.ClassDef(name):
                self.binds.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.binds.add(name)
            case ast.alias(name, alias):
                self.binds.add(alias or name.partition(".")[0])
            case ast.Call(ast.Name("exec" | "globals")):
                self.binds.add(ANY_NAME)
            case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant("run" | "store"), *_]):
                self.binds.add(ANY_NAME)
            case ast.Name(name) | ast.AugAssign(ast.Name(name)):
                self.reads.add(name)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
                self.alters.add(name)
            case ast.Attribute(ast.Name(name)):
                self.dotted.add(name)
        self.alters.update(_altered_by(node))
        for child in ast.iter_child_nodes(node):
            if isinstance(node, ast.ClassDef | ast.comprehension):  # What it binds is its own.
                inner = Statement(child)
                self.reads |= inner.reads
                self.reads_later |= inner.reads_later
                self.dotted |= inner.dotted
            elif not (isinstance(node, FUNCTIONS) and child in node.body):
                self._note(child)
        if isinstance(node, (*FUNCTIONS, ast.Lambda)):
            self.reads_later |= _globals_of(node)
            self.alters.update(*map(_altered_by, ast.walk(node)))


def needed(
    statements: Sequence[Statement], names: Sequence[str], namespace: Namespace
) -> list[Statement]:
    """Those that gave the names their values in `namespace`, or failed to, in their order."""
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
            statement = statements[index]
            wanted += [(name, index) for name in statement.reads]
            wanted += [(name, end) for name in statement.reads_later]
            if statement.failed:  # In its author's kernel, it may have run after the cells below.
                wanted += [(name, end) for name in statement.reads]
            if {"eval", "globals"} & statement.reads_later:  # It may read any name.
                wanted += [(name, end) for name in namespace]
    return [statements[index] for index in sorted(kept)]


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
        might_have = statement.failed and ANY_NAME in statement.binds
        if name in statement.binds or name in touched[index] or might_have:
            yield index
        if name in statement.binds and statement.replaces:
            return
    if name in namespace and not any(name in each.binds for each in statements[:before]):
        yield from (index for index in range(before) if ANY_NAME in statements[index].binds)


def _touched(
    statements: Sequence[Statement], names: Sequence[str], namespace: Namespace
) -> list[set[str]]:
    """For each statement, the names whose values it, or a function that it called, may change.

    One that only tries the answer out, or shows a value, is taken to change nothing.
    """
    binders: dict[str, Statement] = {}
    touched: list[set[str]] = []
    for statement in statements:
        read, queue = set(statement.reads), list(statement.reads)
        altered = set() if isinstance(statement.node, DEFINITIONS) else set(statement.alters)
        while queue:
            if called := binders.get(queue.pop()):
                queue += called.reads_later - read
                read |= called.reads_later
                altered |= called.alters if isinstance(called.node, DEFINITIONS) else set()
        tries = any(callable(namespace.get(name)) for name in read.intersection(names) - altered)
        if tries or (_shows_a_value(statement.node) and read == statement.reads):
            touched.append(set())
        else:
            # Settings of a module, such as os.environ, may hold a key and are no part of an answer.
            touched.append(
                {name for name in altered if not isinstance(namespace.get(name), ModuleType)}
                | {name for name in read if _may_change(statement, name, namespace.get(name))}
            )
        binders |= dict.fromkeys(statement.binds, statement)
    return touched


def _shows_a_value(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name(function))):
            return function in ("print", "pprint", "display")
        case ast.Expr(ast.Name() | ast.Attribute() | ast.Subscript()):
            return True
    return False


def _may_change(statement: Statement, name: str, value: object) -> bool:
    """A call leaves a function or a class as it was, but `f.register` may not."""
    return name in statement.dotted if callable(value) else not isinstance(value, _CONSTANTS)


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


def _altered_by(node: ast.AST) -> Sequence[str]:
    match node:
        case ast.Global(names):
            return names
        case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store()):
            return [each.id for each in ast.walk(node.value) if isinstance(each, ast.Name)]
    return ()


def _globals_of(function: ast.AST) -> set[str]:
    def within(table: symtable.SymbolTable) -> set[str]:
        own = {each.get_name() for each in table.get_symbols() if each.is_global()}
        return own.union(*map(within, table.get_children()))

    try:
        scopes = symtable.symtable(ast.unparse(function), "<cell>", "exec").get_children()
    except (SyntaxError, ValueError):  # Python 3.11 cannot write every f-string back.
        return {each.id for each in ast.walk(function) if isinstance(each, ast.Name)}
    return set().union(*map(within, scopes))
