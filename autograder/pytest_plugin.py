"""`pytest -p autograder.pytest_plugin FOLDER`: one test for each check of a learner's exercises."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from autograder.judging.exercise import exercise_named
from autograder.judging.render import printable
from autograder.notebooks.submission import Submission, Unreadable, submissions_in
from autograder.runner import Outcome, Runner
from autograder.terminal import write_utf8
from cleanwindow.errors import UserError

_RUNNER = pytest.StashKey[Runner]()
_FILES = pytest.StashKey[dict[Path, Submission | Unreadable]]()


def pytest_configure() -> None:
    write_utf8()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--seed", type=int, metavar="N", help="repeat an earlier scenario")
    parser.addoption(
        "--unconfined", action="store_true", help="run the code with all of your rights"
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Any:
    config = session.config
    given = [(config.invocation_params.dir / each.split("::")[0]) for each in config.args]
    files = {each.path.resolve(): each for path in given for each in submissions_in(path)}
    for path, each in files.items():
        if path.is_dir():
            raise pytest.UsageError(str(each))
    submissions = [each for each in files.values() if isinstance(each, Submission)]
    try:
        runner = Runner.for_files(submissions, config.option.unconfined)
    except UserError as error:
        raise pytest.UsageError(str(error)) from None
    config.stash[_FILES], config.stash[_RUNNER] = files, runner.__enter__()
    config.add_cleanup(runner.__exit__)
    return (yield)


def pytest_report_collectionfinish(config: pytest.Config) -> list[str]:
    runner = config.stash[_RUNNER]
    return [] if runner.confined else [runner.warning]


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool:
    place = collection_path.resolve()
    return not any(path.is_relative_to(place) for path in config.stash[_FILES])


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix == ".py" or file_path.resolve() not in parent.config.stash[_FILES]:
        return None
    return SubmittedFile.from_parent(parent, path=file_path)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Collector:
    """Left to itself, pytest would import a .py answer into its own process."""
    return SubmittedFile.from_parent(parent, path=module_path)


class SubmittedFile(pytest.File):
    @cached_property
    def submission(self) -> Submission | Unreadable:
        return self.config.stash[_FILES][self.path.resolve()]

    @cached_property
    def outcome(self) -> Outcome:
        if isinstance(self.submission, Unreadable):
            raise self.submission
        return self.config.stash[_RUNNER].grade(self.submission, seed=self.config.option.seed)

    def collect(self) -> Iterator[pytest.Item]:
        if isinstance(self.submission, Unreadable):
            yield CheckItem.from_parent(self, name="readable")
            return
        for exercise_id in self.submission.exercise_ids:
            for check in exercise_named(exercise_id).checks:
                yield CheckItem.from_parent(self, name=f"{exercise_id}[{check.id}]")


class CheckItem(pytest.Item):
    parent: SubmittedFile

    def runtest(self) -> None:
        try:
            outcome = self.parent.outcome
        except Unreadable as error:
            raise _failure(str(error)) from None
        verdict, check = next(
            (verdict, check)
            for verdict in outcome.verdicts
            for check in verdict.checks
            if self.name == f"{verdict.exercise}[{check.id}]"
        )
        if not check.passed:
            notes = [f"Note: {note}" for note in outcome.notes if note not in check.message]
            raise _failure(check.message, f"{check.title} (seed {verdict.seed})", *notes)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _failure(*lines: str) -> BaseException:
    return pytest.fail.Exception(printable("\n".join(lines)), pytrace=False)
