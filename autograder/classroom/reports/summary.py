"""What the instructor reads: who needs a person, why, and which checks the class failed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from autograder.classroom.grading.grader import ClassGrader
from autograder.classroom.grading.work import Mark, Work
from autograder.judging.render import printable
from autograder.notebooks.assignments import CHECK_SUFFIX

_CHECKS_SHOWN = 10


def problems_of(work: Work) -> list[str]:
    """The cause of the status, and whatever else the instructor should look at."""
    if work.status == "missing":
        return ["Nothing was handed in."]
    if work.status == "not-graded":
        return ["Not graded yet. Run `autograder grade`."]
    review = work.to_review
    problems = [] if work.has_scores else list(work.record.causes)
    problems += [*(_about_review(work, mark) for mark in review.values()), *work.record.problems]
    unscored = [name for name in work.waiting if work.questions[name].is_code]
    if exercises := sorted(name.removesuffix(CHECK_SUFFIX) for name in unscored - review.keys()):
        problems.append(f"To settle it, mark {', '.join(exercises)} in the formgrader.")
    return problems


def repairs_of(work: Work) -> list[str]:
    by_hand = work.has_scores and work.record.status in ("held", "unreadable")
    repairs = work.record.repairs if work.is_current else []
    return repairs + (["Marked by hand."] if by_hand else [])


def points_given(mark: Mark) -> str:
    score = [] if mark.score is None else [f"{mark.score:g}"]
    extra = [f"{mark.extra_credit:g} in extra credit"] if mark.extra_credit else []
    return " and ".join(score + extra)


def _about_review(work: Work, mark: Mark) -> str:
    if not work.questions[mark.name].is_code:
        return f"{mark.name} changed after it was marked. Mark it again."
    new = f"scores {work.scores[mark.name]:g}" if mark.name in work.scores else "has no score"
    return (
        f"{mark.name.removesuffix(CHECK_SUFFIX)}: you gave the earlier code {points_given(mark)}, "
        f"and the new code {new}. Choose the points in the formgrader."
    )


def class_report(works: Sequence[Work], grader: ClassGrader) -> str:
    """On the works that this grader has just yielded."""
    ordered = sorted(works, key=lambda work: (work.assignment, work.student_id))
    reports = (
        "\n".join(printable(" ".join(line.splitlines())) for line in _lines(list(group), grader))
        for _, group in groupby(ordered, lambda work: work.assignment)
    )
    return "\n\n".join(reports)


def _lines(works: Sequence[Work], grader: ClassGrader) -> Iterator[str]:
    assignment, scored = works[0].assignment, [work for work in works if work.has_scores]
    held = sum(work.status == "held" for work in works)
    counts = {
        "graded": sum(bool(work.notebook) for work in scored),
        "unchanged": sum(not work.notebook for work in scored),
        "held": held,
        "without a score": len(works) - len(scored) - held,
    }
    yield f"{assignment}: " + ", ".join(f"{n} {what}" for what, n in counts.items() if n)
    if older := sum(work.record.judged_by not in ("", grader.version) for work in works):
        yield (
            f"The checks or their settings have changed since {older} of these were graded. "
            "Those scores stay, unless you add --force."
        )

    repairs = [f"{work.student_id}: {each}" for work in works for each in repairs_of(work)]
    yield from _listed("Repaired or noted", repairs)
    flags = [f"{work.student_id}: {each}" for work in works for each in work.record.flags]
    yield from _listed("Flagged, with no change to the score", flags)
    problems = [
        f"{work.student_id}{' (held)' if work.status == 'held' else ''}: {each}"
        for work in works
        for each in (*problems_of(work), *work.remarks)
    ]
    if waiting := sum(bool(work.to_mark) for work in works):
        problems.append(f"Submissions with answers to mark in the formgrader: {waiting}")
    yield from _listed("Needs a person", grader.cautions[assignment] + problems)

    attempts = [work for work in scored if work.status != "blank"]
    failures = Counter(
        f"{exercise}: {title}"
        for work in attempts
        for exercise, titles in work.record.failures.items()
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
