"""`autograder check`: grades notebooks, folders of them, or a .py file."""

import argparse
import json
import sys
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from autograder.judging.exercise import exercise_named
from autograder.judging.render import printable, verdict_text
from autograder.judging.verdict import Verdict
from autograder.notebooks.submission import Submission, Unreadable, submissions_in
from autograder.runner import Runner
from cleanwindow.messages import Json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a notebook, a folder or a .py file"
    )
    parser.add_argument("--exercise", metavar="ID", help="grade only this exercise")
    parser.add_argument("--seed", type=int, metavar="N", help="repeat an earlier scenario")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    parser.add_argument(
        "--unconfined", action="store_true", help="run the code with all of your rights"
    )


def run(options: argparse.Namespace) -> int:
    only = [exercise_named(options.exercise).id] if options.exercise else None
    graded: list[tuple[Path, Verdict]] = []
    found = list(_read(options.paths, options.exercise))
    submissions = [each for each in found if isinstance(each, Submission)]
    unreadable = [each for each in found if isinstance(each, Unreadable)]
    for error in unreadable:
        print(printable(f"autograder: {error}"), file=sys.stderr)
    with Runner.for_files(submissions, options.unconfined) as runner:
        if submissions and not runner.confined:
            print(f"autograder: {runner.warning}", file=sys.stderr)
        commentary = sys.stderr if options.json else sys.stdout
        for number, submission in enumerate(submissions, 1):
            heading = f"[{number}/{len(submissions)}] {submission.path}"
            print(printable(heading), file=commentary, flush=True)
            outcome = runner.grade(submission, only, options.seed)
            graded += [(submission.path, verdict) for verdict in outcome.verdicts]
            shown = "" if options.json else "".join(each.message for each in outcome.verdicts)
            for note in (*submission.repairs, *outcome.notes, *outcome.flags):
                if note not in shown:
                    print(printable(textwrap.indent(f"Note: {note}", "  ")), file=commentary)
            if not options.json:
                print(*map(verdict_text, outcome.verdicts), sep="\n\n", end="\n\n", flush=True)

    if options.json:
        print(json.dumps({"results": [_result(path, verdict) for path, verdict in graded]}))
    elif graded:
        print(_total([verdict for _, verdict in graded]))
    held = [f"{path}: {each.exercise}: {each.message}" for path, each in graded if each.held]
    for line in held:
        print(printable(f"autograder: {' '.join(line.splitlines())}"), file=sys.stderr)
    return 2 if unreadable or held else 0 if all(verdict.passed for _, verdict in graded) else 1


def _read(paths: Sequence[Path], exercise_id: str | None) -> Iterator[Submission | Unreadable]:
    for given in dict.fromkeys(paths):
        found = list(submissions_in(given))
        wanted = [
            each
            for each in found
            if isinstance(each, Unreadable) or exercise_id in (None, *each.exercise_ids)
        ]
        yield from wanted or [Unreadable(given, f"the exercise {exercise_id} is not in it")]


def _result(path: Path, verdict: Verdict) -> Json:
    return {
        "file": str(path),
        "exercise": verdict.exercise,
        "status": verdict.status,
        "score": None if verdict.held else verdict.score,
        "max_score": verdict.max_score,
        "checks": [
            {"id": each.id, "passed": each.passed, "points": each.points, "message": each.message}
            for each in verdict.checks
        ],
    }


def _total(verdicts: Sequence[Verdict]) -> str:
    passed = sum(verdict.passed for verdict in verdicts)
    score = sum(verdict.score for verdict in verdicts)
    most = sum(verdict.max_score for verdict in verdicts if not verdict.held)
    total = f"Total: {score} of {most} points. Exercises passed: {passed} of {len(verdicts)}."
    held = sum(verdict.held for verdict in verdicts)
    return f"{total} Held, and left out of the total: {held}." if held else total
