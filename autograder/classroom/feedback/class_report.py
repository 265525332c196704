"""What `autograder grade` ends with: who needs a person, and which checks the class failed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from autograder.classroom.gradebook.status import WorkStatus
from autograder.judging.render import printable

_CHECKS_SHOWN = 10


@dataclass(frozen=True)
class Result:
    assignment: str
    student: str
    status: WorkStatus
    failures: Mapping[str, list[str]]
    ran: bool
    """False if the submission had not changed since it was last graded."""
    remarks: list[str]
    """What this run noticed, besides the problems in `status`."""
    awaits_marking: bool
    cautions: list[str]
    """About the assignment, so the same for each student."""


def class_report(results: Sequence[Result]) -> str:
    ordered = sorted(results, key=lambda result: (result.assignment, result.student))
    reports = (
        "\n".join(printable(" ".join(line.splitlines())) for line in _lines(list(group)))
        for _, group in groupby(ordered, lambda result: result.assignment)
    )
    return "\n\n".join(reports)


def _lines(results: Sequence[Result]) -> Iterator[str]:
    scored = [result for result in results if result.status.has_scores]
    held = sum(result.status.status == "held" for result in results)
    counts = {
        "graded": sum(result.ran for result in scored),
        "unchanged": sum(not result.ran for result in scored),
        "held": held,
        "without a score": len(results) - len(scored) - held,
    }
    tally = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    yield f"{results[0].assignment}: {tally}"

    repairs = [f"{each.student}: {repair}" for each in results for repair in each.status.repairs]
    yield from _listed("Repaired or noted", repairs)
    flags = [f"{each.student}: {flag}" for each in results for flag in each.status.flags]
    yield from _listed("Flagged, with no change to the score", flags)
    problems = [
        f"{each.student}{' (held)' if each.status.status == 'held' else ''}: {problem}"
        for each in results
        for problem in each.status.problems + each.remarks
    ]
    if waiting := sum(result.awaits_marking for result in scored):
        problems.append(f"Submissions with answers to mark in the formgrader: {waiting}")
    yield from _listed("Needs a person", results[0].cautions + problems)

    attempts = [result for result in scored if result.status.status != "blank"]
    failures = Counter(
        f"{exercise}: {title}"
        for result in attempts
        for exercise, titles in result.failures.items()
        for title in titles
    )
    width = len(str(len(attempts)))
    yield from _listed(
        "Checks that most students failed",
        [
            f"{count:>{width}} of {len(attempts)}  {check}"
            for check, count in failures.most_common(_CHECKS_SHOWN)
        ],
    )


def _listed(heading: str, lines: Sequence[str]) -> list[str]:
    return ["", heading, *(f"  {line}" for line in lines)] if lines else []
