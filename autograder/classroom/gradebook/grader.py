"""Grades a class. `autograder grade`, `nbgrader autograde` and the formgrader all come here."""

import json
import os
import secrets
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from nbgrader.api import Gradebook, MissingEntry, Student, SubmittedAssignment
from traitlets import Bool, Float
from traitlets.config import Config, Configurable

from autograder.classroom.course import Course
from autograder.classroom.feedback.class_report import Result
from autograder.classroom.feedback.page import feedback_page
from autograder.classroom.gradebook.autograded import (
    autograded_path,
    build_autograded,
    read_autograded,
)
from autograder.classroom.gradebook.marks import (
    accept_marks,
    assign_late_penalty,
    changed_since_marked,
    save_scores,
)
from autograder.classroom.gradebook.scoring import (
    ReleasedAssignment,
    ScoredSubmission,
    score_submission,
)
from autograder.classroom.gradebook.status import Record, record_of
from autograder.classroom.gradebook.submitted import TIMESTAMP_FILE, fingerprint_of
from autograder.classroom.grades import write_grades
from autograder.errors import UserError
from autograder.runner import Limits, Runner
from cleanwindow.files import write_whole
from cleanwindow.messages import Json

_SECRET_FILE = "submission_secret.txt"
_QUEUED_FOR_EACH_WORKER = 8


def submission_folders(course: Course, assignments: Sequence[str], student: str) -> list[Path]:
    """`student` is a glob pattern, as it is for nbgrader."""
    return [
        folder
        for assignment in assignments
        for folder in sorted(course.submitted.glob(f"{student}/{assignment}/"))
        if not folder.parent.name.startswith(".")
    ]


class ClassGrader(Configurable):
    unconfined = Bool(False, help="Run students' code with all of your rights.").tag(config=True)
    time_limit = Float(
        Limits.scenario_seconds,
        min=1,
        help="Seconds for one exercise's check. A top-level statement gets half as many.",
    ).tag(config=True)

    def grade(self, course: Course, folders: Sequence[Path], force: bool) -> Iterator[Result]:
        """Grade what changed, or with `force` everything, and write feedback and grades.csv."""
        try:
            with course.gradebook() as gradebook:
                names = {folder.name for folder in folders}
                releases = {name: ReleasedAssignment.of(course, gradebook, name) for name in names}
                accept_marks(gradebook)
                writer = _Writer(course, gradebook, releases, self.config)
                changed = []
                for folder in folders:
                    if not force and (result := writer.refresh(folder)):
                        yield result
                    else:
                        changed.append(folder)
                for folder, scored in self._score(course, changed, releases):
                    yield writer.file(folder, scored)
        finally:
            write_grades(course)

    def _score(
        self, course: Course, folders: Sequence[Path], releases: dict[str, ReleasedAssignment]
    ) -> Iterator[tuple[Path, ScoredSubmission]]:
        if not folders:
            return
        workers = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        queue: deque[tuple[Path, Future[ScoredSubmission]]] = deque()
        with ExitStack() as stack:
            # On an interruption the runner closes first, so that no thread waits for a hung answer.
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            runner = stack.enter_context(self._runner(course))
            for number, folder in enumerate(folders, 1):
                queue.append(
                    (folder, pool.submit(score_submission, folder, releases[folder.name], runner))
                )
                ahead = workers * _QUEUED_FOR_EACH_WORKER if number < len(folders) else 0
                while len(queue) > ahead:
                    oldest, future = queue.popleft()
                    yield oldest, future.result()

    def _runner(self, course: Course) -> Runner:
        limits = Limits(statement_seconds=self.time_limit / 2, scenario_seconds=self.time_limit)
        try:
            return Runner("off" if self.unconfined else "required", [course.root], limits)
        except UserError as error:
            raise UserError(
                f"{error} On a disposable machine, `autograder grade --unconfined` does without."
            ) from error


@dataclass
class _Writer:
    """All the writing, which stays on one thread."""

    course: Course
    gradebook: Gradebook
    releases: dict[str, ReleasedAssignment]
    config: Config

    def refresh(self, folder: Path) -> Result | None:
        """Bring penalty and feedback up to date, or return None if the code must be run."""
        student, assignment = folder.parent.name, folder.name
        try:
            submission = self.gradebook.find_submission(assignment, student)
        except MissingEntry:
            return None
        record = record_of(self.gradebook, submission)
        if not record or record.paper != self.releases[assignment].digest:
            return None
        path = autograded_path(self.course, student, assignment)
        notebook = read_autograded(path, record.fingerprint)
        if not notebook or record.fingerprint != fingerprint_of(folder):
            return None
        return self._hand_back(folder, submission, record, notebook, ran=False)

    def file(self, folder: Path, scored: ScoredSubmission) -> Result:
        student, assignment = folder.parent.name, folder.name
        if stranger := self.gradebook.db.get(Student, student) is None:
            self.gradebook.add_student(student)
        with self.gradebook.db.no_autoflush:  # Or SQLAlchemy warns about nbgrader's new rows.
            submission = self.gradebook.update_or_create_submission(assignment, student)
        notebook = build_autograded(self.releases[assignment], scored)
        # Until the new one is written, a rerun sees that this submission is not finished.
        path = autograded_path(self.course, student, assignment)
        path.unlink(missing_ok=True)
        before, earlier = record_of(self.gradebook, submission), _automatic_score(submission)
        record = save_scores(self.gradebook, submission, scored)
        write_whole(path, json.dumps(notebook, indent=1).encode())
        result = self._hand_back(folder, submission, record, notebook, ran=True)
        rerun = before and before.standing.current and before.fingerprint == record.fingerprint
        if rerun and record.standing.current and (now := _automatic_score(submission)) != earlier:
            result.problems.append(f"The same notebook now scores {now:g}, and scored {earlier:g}.")
        if stranger:
            result.problems.append("Not on the roster, and added to the gradebook.")
        return result

    def _hand_back(
        self,
        folder: Path,
        submission: SubmittedAssignment,
        record: Record,
        notebook: Json,
        ran: bool,
    ) -> Result:
        student, assignment = folder.parent.name, folder.name
        assign_late_penalty(self.gradebook, submission, self.config)
        page = feedback_page(submission, record.standing, notebook)
        name = Path(self.course.notebook_name(assignment)).with_suffix(".html")
        returned = self.course.feedback / student / assignment
        write_whole(returned / name, page.encode())
        # `nbgrader generate_feedback` copies them from autograded/.
        _pass_on_exchange_files(folder, [returned, self.course.autograded / student / assignment])

        grades = submission.notebooks[0].grades
        problems = record.problems + [
            f"{grade.name} changed after it was marked. Mark it again, or click Resolve."
            for grade in grades
            if record.standing.current and changed_since_marked(grade)
        ]
        waiting = any(grade.needs_manual_grade for grade in grades)
        cautions = self.releases[assignment].cautions
        return Result(assignment, student, record, ran, problems, waiting, cautions)


def _automatic_score(submission: SubmittedAssignment) -> float:
    return float(sum(grade.auto_score or 0 for grade in submission.notebooks[0].grades))


def _pass_on_exchange_files(submitted: Path, destinations: Sequence[Path]) -> None:
    """`nbgrader release_feedback` stops at the first folder that lacks either of these."""
    for name, substitute in ((TIMESTAMP_FILE, ""), (_SECRET_FILE, secrets.token_hex())):
        original = submitted / name
        content = original.read_bytes() if original.is_file() else substitute.encode()
        for destination in destinations:
            write_whole(destination / name, content)
