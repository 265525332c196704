"""Where a student's work stands: whether it has scores and, if not, what it waits for."""

from dataclasses import dataclass, field
from pathlib import Path

from autograder.classroom.course import fingerprint_of
from autograder.classroom.gradebook.entries import Entry, Grade
from autograder.classroom.gradebook.records import Status
from autograder.notebooks.assignments import CHECK_SUFFIX


@dataclass(frozen=True)
class WorkStatus:
    status: Status
    problems: list[str]
    """The cause of the status, and whatever else the instructor should look at."""
    repairs: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)

    @property
    def has_scores(self) -> bool:
        return self.status in ("graded", "blank")

    @property
    def needs_grading(self) -> bool:
        """Whether nothing in the gradebook is about the files now in submitted/."""
        return self.status in ("not-graded", "missing")


def status_of(folder: Path, entry: Entry | None) -> WorkStatus:
    """`folder` is the submission's, under submitted/."""
    if not folder.is_dir():
        return WorkStatus("missing", ["Nothing was handed in."])
    if not entry or not (record := entry.record):
        return WorkStatus("not-graded", ["Not graded yet. Run `autograder grade`."])
    if record.fingerprint != fingerprint_of(folder):
        return WorkStatus("not-graded", ["Changed since it was graded. Run `autograder grade`."])

    problems = [*map(_about_outdated, entry.outdated.values()), *record.problems]
    status = record.status
    if waiting := [each for each in entry.grades.values() if each.is_code and each.waiting]:
        status = "unreadable" if status == "unreadable" else "held"
        problems = record.causes + problems + _how_to_settle(waiting, entry)
    elif status in ("held", "unreadable"):
        return WorkStatus("graded", problems, [*record.repairs, "Marked by hand."], record.flags)
    return WorkStatus(status, problems, record.repairs, record.flags)


def _about_outdated(grade: Grade) -> str:
    if not grade.is_code:
        return f"{grade.name} changed after it was marked. Mark it again, or click Resolve."
    name = grade.name.removesuffix(CHECK_SUFFIX)
    given = f"{grade.score:g}"
    if grade.manual_score is None:
        given = f"{grade.extra_credit:g} in extra credit"
    new = "has no score" if grade.auto_score is None else f"scores {grade.auto_score:g}"
    return (
        f"{name}: you gave the earlier code {given}, and the new code {new}. "
        "In the formgrader, clear or change your points, or click Resolve to keep them."
    )


def _how_to_settle(waiting: list[Grade], entry: Entry) -> list[str]:
    names = [each.name for each in waiting if each.name not in entry.outdated]
    exercises = ", ".join(sorted(name.removesuffix(CHECK_SUFFIX) for name in names))
    return [f"To settle it, mark {exercises} in the formgrader."] if names else []
