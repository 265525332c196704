"""Grades a class. `autograder grade`, `nbgrader autograde` and the formgrader all come here."""

import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from traitlets import Bool, Float
from traitlets.config import Configurable

from autograder.classroom.course import Course
from autograder.classroom.feedback.class_report import Result
from autograder.classroom.gradebook.recorder import Recorder
from autograder.classroom.gradebook.released import ReleasedAssignment
from autograder.classroom.gradebook.results import ResultWriter
from autograder.classroom.gradebook.scoring import ScoredSubmission, score_submission
from autograder.classroom.gradebook.settings import update_guard
from autograder.classroom.lms.own_ids import own_ids
from autograder.errors import UserError
from autograder.runner import Limits, Runner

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
        """Grade what changed or is held, or with `force` everything. The caller holds the lock."""
        update_guard(course)
        ids = own_ids(course, folders)
        with course.gradebook() as gradebook:
            releases = {
                name: ReleasedAssignment.of(course, gradebook, name, self.time_limit)
                for name in {folder.name for folder in folders}
            }
            writer = ResultWriter(course, gradebook, self.config)
            recorder = Recorder(course, gradebook, releases, writer)
            try:
                changed = []
                for folder in folders:
                    if not force and (result := recorder.reuse(folder)):
                        yield result
                    else:
                        changed.append(folder)
                for folder, scored in self._score(course, changed, releases, ids):
                    yield recorder.save(folder, scored)
            except BaseException:
                with suppress(UserError, OSError):  # The first error is the one to report.
                    gradebook.db.rollback()
                    writer.write_table()
                raise
            try:
                writer.write_table()
            except PermissionError as error:
                raise UserError(f"The scores are saved, but grades.csv is not: {error}") from error

    def _score(
        self,
        course: Course,
        folders: Sequence[Path],
        releases: dict[str, ReleasedAssignment],
        ids: dict[Path, list[str]],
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
                work = folder, releases[folder.name], runner, ids.get(folder, [])
                queue.append((folder, pool.submit(score_submission, *work)))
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
