"""Puts a learner's parts into the reference agent, in place of its own."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable

from autograder.course import SOLUTIONS
from autograder.learner.excerpt import excerpt_text, statements_in
from autograder.learner.kernel import Cell
from autograder.notebooks.starters import without_markers
from autograder.notebooks.statements import ANY_NAME, Statement
from cleanwindow.errors import UserError

REFERENCE = SOLUTIONS / "11-your-agent" / "agent.py"

_START, _END = "# ----- Your parts -----\n", "# ----- The command -----\n"
_COURSE = ("autograder", "cleanwindow")
_ALLOWED = {"anthropic", *sys.stdlib_module_names}


def agent_with(parts: str) -> str:
    """The file has its own version of each name that the parts may import from the course."""
    head, _, rest = REFERENCE.read_text(encoding="utf-8").partition(_START)
    tail = rest.partition(_END)[2]
    frame = ast.parse(head + tail).body
    taken = set().union(*(Statement(node).binds for node in frame))
    imported = {ast.unparse(each) for node in frame for each in _single_imports(node)}
    used = {node.id for node in ast.walk(ast.parse(parts)) if isinstance(node, ast.Name)}

    kept: dict[Statement, str] = {}
    for statement, text in statements_in([Cell(without_markers(parts))]).items():
        singles = _single_imports(statement.node)
        if not singles:
            kept[statement] = text
        for single in map(Statement, singles):
            line, from_course = ast.unparse(single.node), _package_of(single.node) in _COURSE
            is_there = line in imported or (from_course and single.binds <= taken)
            if single.binds & {*used, ANY_NAME} and not is_there:
                kept[single] = line
                imported.add(line)
    for statement in kept:
        _check(statement, taken)
    return f"{head}{_START}\n{excerpt_text(kept)}\n\n{_END}{tail}"


def defined_differently(parts: Iterable[str]) -> list[str]:
    """The names for which a later part would replace an earlier one's value with another."""
    meanings: defaultdict[str, set[str]] = defaultdict(set)
    for part in parts:
        own = (each for each in statements_in([Cell(part)]) if not _single_imports(each.node))
        last = {name: each.node for each in own for name in each.binds}
        for name, node in last.items():
            meanings[name].add(ast.dump(node))
    return sorted(name for name in meanings if len(meanings[name]) > 1)


def _check(statement: Statement, taken: set[str]) -> None:
    for node in ast.walk(statement.node):
        if _single_imports(node) and _package_of(node) not in _ALLOWED:
            raise UserError(
                f"Your parts need “{ast.unparse(node)}”, but agent.py imports only anthropic and "
                "the standard library. Change your code, run its cell, and try again."
            )
    if clashes := sorted(statement.binds & taken):
        raise UserError(
            f"agent.py has its own {clashes[0]}. Give yours another name, restart the kernel, run "
            "the cells again, and try again."
        )


def _single_imports(node: ast.AST) -> list[ast.stmt]:
    match node:
        case ast.Import(names):
            return [ast.Import([name]) for name in names]
        case ast.ImportFrom(module, names):
            return [ast.ImportFrom(module, [name], 0) for name in names]
    return []


def _package_of(node: ast.AST) -> str:
    return ast.unparse(node).split()[1].partition(".")[0].rstrip(",")
