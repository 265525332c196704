"""Mutates each solution, and lists the mutants that still earn full marks.

A survivor is a hole in the judge, unless the exercise's answer bank explains it under
[[equivalent]], with `why` and a list of `mutants`. Exits with 1 if any is unexplained, or if an
explanation is left over.
"""

import argparse
import ast
import contextlib
import copy
import io
import multiprocessing
import sys
from collections import Counter

from support.bank import EXERCISE_IDS, bank_of, grade, solution_of

from autograder.judging.render import verdict_text

TIME_LIMIT = 10

FLIPPED = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
}
DROPPABLE = (
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return, ast.Raise, ast.Delete),
    *(ast.Break, ast.Continue, ast.If, ast.For, ast.While, ast.Assert),
)


def changed(node, **fields):
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def replacements(node):
    """Each node that may stand in this one's place."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, DROPPABLE) and not is_docstring:
        yield ast.Pass()
    match node:
        case ast.If() | ast.While() | ast.IfExp():
            yield changed(node, test=ast.UnaryOp(ast.Not(), node.test))
        case ast.comprehension(ifs=[_, *_]):
            yield changed(node, ifs=[])
        case ast.Compare():
            for index, op in enumerate(node.ops):
                ops = [*node.ops[:index], FLIPPED[type(op)](), *node.ops[index + 1 :]]
                yield changed(node, ops=ops)
        case ast.BoolOp() | ast.BinOp() if type(node.op) in FLIPPED:
            yield changed(node, op=FLIPPED[type(node.op)]())
        case ast.Constant(value=bool()):
            yield ast.Constant(not node.value)
        case ast.Constant(value=int()):
            yield from (ast.Constant(node.value + step) for step in (-1, 1))
        case ast.Call(func=ast.Name(id="range"), args=[*start, stop]):
            for op in (ast.Add(), ast.Sub()):
                yield changed(node, args=[*start, ast.BinOp(stop, op, ast.Constant(1))])


class Swap(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


def first_line(node):
    return ast.unparse(node).strip().splitlines()[0][:70].strip()


def mutants_of(source):
    """The source of each mutant, by a name that outlasts edits to other lines."""
    mutants, seen = {}, Counter()
    for position, node in enumerate(ast.walk(ast.parse(source))):
        for choice, _ in enumerate(replacements(node)):
            tree = ast.parse(source)
            old = list(ast.walk(tree))[position]
            new = list(replacements(old))[choice]
            name = f"{first_line(old)} => {first_line(new)}"
            seen[name] += 1
            suffix = f" #{seen[name]}" if seen[name] > 1 else ""
            mutants[name + suffix] = ast.unparse(Swap(old, new).visit(tree))
    return mutants


def survives(exercise_id, source):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        try:
            return grade(exercise_id, source, time_limit=TIME_LIMIT).passed
        except Exception:
            return False  # The cell itself failed, which no judge would pass.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exercises", nargs="*", default=EXERCISE_IDS)
    totals = Counter()
    for exercise_id in parser.parse_args().exercises:
        verdict = grade(exercise_id, solution_of(exercise_id))
        assert verdict.passed, verdict_text(verdict)
        mutants = mutants_of(solution_of(exercise_id))
        # A process for each mutant, since one may leave threads spinning.
        with multiprocessing.Pool(maxtasksperchild=1) as pool:
            jobs = [(exercise_id, source) for source in mutants.values()]
            alive = dict(zip(mutants, pool.starmap(survives, jobs, chunksize=1), strict=True))
        survivors = {name for name in mutants if alive[name]}
        groups = bank_of(exercise_id).get("equivalent", [])
        explained = {name for group in groups for name in group["mutants"]}
        print(f"{exercise_id}: {len(mutants)} mutants, {len(survivors)} earn full marks")
        for name in sorted(survivors ^ explained):
            print(f"  {'unexplained' if name in survivors else 'explained but absent'}: {name}")
        totals.update(
            mutants=len(mutants),
            caught=len(mutants) - len(survivors),
            equivalent=len(survivors & explained),
            unsettled=len(survivors ^ explained),
        )
    print(", ".join(f"{count} {name}" for name, count in totals.items()))
    return bool(totals["unsettled"])


if __name__ == "__main__":
    sys.exit(main())
