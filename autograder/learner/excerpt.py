"""An answer as a program of its own, cut from all the cells that ran."""

import ast
from collections.abc import Mapping, Sequence

from autograder.judging.runs import Namespace
from autograder.learner.kernel import Cell
from autograder.notebooks.statements import DEFINITIONS, Statement, needed

_IMPORTS = (ast.Import, ast.ImportFrom)


def excerpt(cells: Sequence[Cell], names: Sequence[str], namespace: Namespace) -> str:
    """A program that defines the names as the cells left them. Empty if no cell defined them."""
    texts = statements_in(cells)
    return excerpt_text({each: texts[each] for each in needed(list(texts), names, namespace)})


def excerpt_text(texts: Mapping[Statement, str]) -> str:
    program, above = "", None
    for statement, text in texts.items():
        program += _gap(above.node, statement.node) if above else ""
        program, above = f"{program}{text}\n", statement
    return program


def statements_in(cells: Sequence[Cell]) -> dict[Statement, str]:
    """Each statement that ran, and its text as it was typed, with the comments above it."""
    texts = {}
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
            texts[Statement(node)] = text.strip("\n")
            start = last
    return texts


def _gap(above: ast.AST, below: ast.AST) -> str:
    if isinstance(above, DEFINITIONS) or isinstance(below, DEFINITIONS):
        return "\n\n"
    return "" if isinstance(above, _IMPORTS) == isinstance(below, _IMPORTS) else "\n"
