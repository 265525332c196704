"""Records one run's results, a submission at a time. It all happens on one thread."""

from pathlib import Path

from nbgrader.api import Gradebook

from autograder.classroom.course import Course
from autograder.classroom.feedback.class_report import Result
from autograder.classroom.gradebook.autograded import (
    autograded_path,
    build_autograded,
    read_autograded,
)
from autograder.classroom.gradebook.entries import Entry
from autograder.classroom.gradebook.formgrader import marks_for_other_answers
from autograder.classroom.gradebook.marks import save_scores
from autograder.classroom.gradebook.released import ReleasedAssignment
from autograder.classroom.gradebook.results import ResultWriter, withdraw_replaced
from autograder.classroom.gradebook.scoring import ScoredSubmission
from autograder.classroom.gradebook.status import status_of
from cleanwindow.messages import Json


class Recorder:
    def __init__(
        self,
        course: Course,
        gradebook: Gradebook,
        releases: dict[str, ReleasedAssignment],
        writer: ResultWriter,
    ) -> None:
        self._course, self._gradebook, self._releases = course, gradebook, releases
        self._writer = writer
        self._unchanged = withdraw_replaced(course, gradebook)
        self._enrolled = {student.id for student in gradebook.students}

    def reuse(self, folder: Path) -> Result | None:
        """The earlier result with today's marks, or None if the code must be run."""
        entry = self._unchanged.get((folder.parent.name, folder.name))
        if not entry or not entry.record or not status_of(folder, entry).has_scores:
            return None
        if entry.record.judged_by != self._releases[folder.name].digest:
            return None
        notebook = read_autograded(self._course, entry)
        return self._write(entry, notebook, [], ran=False) if notebook else None

    def save(self, folder: Path, scored: ScoredSubmission) -> Result:
        student, assignment = folder.parent.name, folder.name
        notebook = build_autograded(self._releases[assignment], scored)
        # Until the new one is written, a rerun sees that this submission is not finished.
        autograded_path(self._course, student, assignment).unlink(missing_ok=True)
        entry = save_scores(self._gradebook, student, assignment, scored)
        before = self._unchanged.get((student, assignment))
        remarks = _moved_score(before, entry) if before else _comments_left_out(entry)
        if student not in self._enrolled:
            self._enrolled.add(student)
            remarks.append("Not on the roster, and added to the gradebook.")
        return self._write(entry, notebook, remarks, ran=True)

    def _write(self, entry: Entry, notebook: Json, remarks: list[str], ran: bool) -> Result:
        return Result(
            entry.assignment,
            entry.student,
            status=self._writer.write(entry, notebook),
            failures=entry.record.failures if entry.record else {},
            ran=ran,
            remarks=remarks,
            awaits_marking=bool(entry.to_mark),
            cautions=self._releases[entry.assignment].cautions,
        )


def _moved_score(before: Entry, after: Entry) -> list[str]:
    earlier, now = _automatic_score(before), _automatic_score(after)
    if earlier is None or now is None or earlier == now:
        return []
    return [f"The same notebook now scores {now:g}, and scored {earlier:g}."]


def _automatic_score(entry: Entry) -> float | None:
    scores = [grade.auto_score for grade in entry.grades.values() if grade.is_code]
    return None if None in scores else sum(filter(None, scores))


def _comments_left_out(entry: Entry) -> list[str]:
    commented = {mark.name for mark in marks_for_other_answers(entry) if mark.comment}
    return [
        f"Your comment on {name} was about an earlier answer, so it is left out of the feedback."
        for name, comment in entry.comments.items()
        if name in commented and not comment.manual_comment
    ]
