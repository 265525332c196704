"""The runner: a submission in, verdicts out."""

import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from autograder.judging.verdict import Verdict, fresh_seed
from autograder.notebooks.flags import flags_for
from autograder.notebooks.submission import Submission
from autograder.runner.confinement import HOW_TO_GET_IT, obstacle
from autograder.runner.launchers import Forker, Spawner
from autograder.runner.limits import Limits
from autograder.runner.supervisor import Supervisor
from autograder.runner.turns import Turns
from autograder.runner.watch import Child, remove
from cleanwindow.errors import UserError

CAN_FORK = sys.platform == "linux"


@dataclass(frozen=True)
class Outcome:
    verdicts: list[Verdict]
    notes: list[str]
    """What failed outside the scenarios: top-level statements that raised, hung or crashed."""
    flags: Sequence[str] = ()
    """What the instructor should know about the notebook. It changes no score."""


class Runner:
    """A context manager. Inside it, several threads may call `grade` at once."""

    def __init__(
        self,
        confinement: Literal["required", "if-available", "off"] = "required",
        hidden: Iterable[Path | str] = (),
        limits: Limits | None = None,
    ) -> None:
        """`hidden` folders stay unreadable even if they lie inside the Python installation."""
        self._obstacle = reason = "confinement is off" if confinement == "off" else obstacle()
        if reason and confinement not in ("if-available", "off"):
            raise UserError(f"Students' code cannot be confined, as {reason}. {HOW_TO_GET_IT}")
        self._hidden = [Path(each).expanduser().resolve() for each in (*hidden, "~")]
        self._limits = limits or Limits()
        self._turns = Turns()

    @classmethod
    def for_files(cls, submissions: Iterable[Submission], unconfined: bool) -> "Runner":
        """A user's own files run unconfined where they must. Those of a class only if asked."""
        courses = {folder for each in submissions if (folder := each.course_folder)}
        try:
            return cls("off" if unconfined else "required" if courses else "if-available", courses)
        except UserError as error:
            raise UserError(
                f"{min(courses)} is a course folder. {error} "
                "On a disposable machine, `--unconfined` does without."
            ) from error

    @property
    def confined(self) -> bool:
        return CAN_FORK and not self._obstacle

    @property
    def warning(self) -> str:
        """What to tell the user when the runner is not confined."""
        return (
            f"Running unconfined, as {self._obstacle}: code can reach your files and the network."
        )

    def __enter__(self) -> "Runner":
        folder = Path(tempfile.mkdtemp(prefix="clean-window-")).resolve()
        self._launcher = (
            Forker(folder, self._limits, self.confined, [*self._hidden, folder])
            if CAN_FORK
            else Spawner(folder)
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._launcher.close()
        remove(self._launcher.folder)

    def grade(
        self,
        submission: Submission,
        exercise_ids: Sequence[str] | None = None,
        seed: int | None = None,
    ) -> Outcome:
        """Whatever the machine may have spoilt is run once more, with nothing beside it."""
        wanted = submission.exercise_ids if exercise_ids is None else exercise_ids
        seeds = {each: fresh_seed() if seed is None else seed for each in wanted}
        with self._turns.shared():
            run = self._run(submission, seeds)
        verdicts = {each: run.results[each].verdict for each in wanted}
        if doubtful := {each: seeds[each] for each in wanted if run.results[each].doubtful}:
            with self._turns.alone():
                rerun = self._run(submission, doubtful)
            verdicts |= {each: result.verdict for each, result in rerun.results.items()}
        final = list(verdicts.values())
        flags = flags_for(replace(submission, exercise_ids=list(wanted)), final)
        return Outcome(final, run.notes, flags)

    def _run(self, submission: Submission, seeds: dict[str, int]) -> Supervisor:
        start = partial(Child, self._launcher, limits=self._limits, alone=self.confined)
        supervisor = Supervisor(submission, seeds, self._limits, start)
        supervisor.run()
        return supervisor
