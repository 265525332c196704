"""The classes that a course folder's settings name, so that nbgrader's commands use this grader."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NoReturn

from jupyter_server.serverapp import ServerApp
from nbconvert.exporters import Exporter
from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from nbgrader.converters import Autograde, BaseConverter, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import ExchangeCollect
from nbgrader.preprocessors import NbGraderPreprocessor
from traitlets.config import Application

from autograder.classroom.course import Course
from autograder.classroom.grading.grader import ClassGrader, submission_folders
from autograder.classroom.reports import formgrader
from autograder.classroom.reports.results import grade_class, refresh
from autograder.classroom.reports.summary import class_report
from cleanwindow.errors import UserError


@contextmanager
def working_in(root: str, plugin: Any) -> Iterator[Course]:
    """Holds the course's lock, and ends a command at an error as `autograder` does."""
    course = Course(root)
    try:
        course.require_usable()
        with course.locked():
            yield course
    except (UserError, OSError) as error:
        plugin.log.error("%s", error)
        if isinstance(plugin.parent, Application):
            plugin.parent.exit(2)
        raise NbGraderException(str(error)) from error  # The formgrader shows the log.


def _refuse(*_: object, **__: object) -> NoReturn:
    raise NbGraderException(
        "This version of nbgrader does not hand its work to Clean Window, which alone confines "
        "students' code. Nothing was run. Use `autograder grade`."
    )


class Refuse(NbGraderPreprocessor):  # type: ignore[misc]
    """Stands in for nbgrader's own steps, one of which would run students' code unconfined."""

    __call__ = preprocess = _refuse


class _TakeOver(Exporter):
    """Replaces a converter's loop over the submissions with `run`.

    A preprocessor would come too late. Before the first one runs, nbgrader has already rejected
    a renamed file or a BOM, or skipped a resubmission. Its converter builds the exporter just
    before it calls `convert_notebooks`, and the exporter's class is the one thing it lets us name.
    """

    def __init__(self, parent: BaseConverter, **options: Any) -> None:
        super().__init__(parent=parent, **options)  # type: ignore[no-untyped-call]
        parent.convert_notebooks = partial(self.run, parent)

    def run(self, converter: BaseConverter) -> None:
        raise NotImplementedError

    # Reached only if nbgrader's own loop runs after all.
    from_filename = from_file = from_notebook_node = _refuse


class AutogradeExporter(_TakeOver):
    """For `nbgrader autograde` and the formgrader's Autograde button."""

    def run(self, converter: Autograde) -> None:
        chosen, works = converter.coursedir, []
        excluded = chosen.student_id_exclude.split(",")
        with working_in(chosen.root, converter) as course:
            names = [
                each for each in course.assignment_ids if fnmatchcase(each, chosen.assignment_id)
            ]
            if not names:
                course.require_assignment(chosen.assignment_id)
            folders = submission_folders(course, names, chosen.student_id)
            folders = [folder for folder in folders if folder.parent.name not in excluded]
            grader = ClassGrader(parent=converter)
            if grader.unconfined:
                converter.log.warning("Students' code runs unconfined.")
            for work in grade_class(course, grader, folders, converter.force):
                converter.log.info("%s, %s: %s", work.assignment, work.student_id, work.status)
                works.append(work)
        converter.log.info("\n%s", class_report(works, grader))
        if unscored := [work.student_id for work in works if not work.has_scores]:
            raise NbGraderException(f"No score for {', '.join(unscored)}. The log has the cause.")


class FeedbackExporter(_TakeOver):
    """Makes `nbgrader generate_feedback` write the pages that `autograder grade` writes."""

    def run(self, converter: BaseConverter) -> None:
        with working_in(converter.coursedir.root, converter) as course:
            refresh(course, converter.config)
        converter.log.info("The pages in feedback/ are up to date.")


class Collect(ExchangeCollect):  # type: ignore[misc]
    """Makes `nbgrader collect` withdraw the results of the work that it replaces."""

    def copy_files(self) -> None:
        with working_in(self.coursedir.root, self) as course:
            try:
                super().copy_files()
            finally:
                refresh(course)


class Formgrader(Preprocessor):
    """Puts the marker's notes into the formgrader's page, and `formgrader.Api` into its server.

    The formgrader has no plugins. But as it starts, it builds the exporter that renders its pages,
    with the preprocessors that the settings name.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._course = Course(CourseDirectory(config=self.config).root)
        if ServerApp.initialized():
            formgrader.serve(ServerApp.instance().web_app, self._course)

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        assignment = resources.get("assignment_id")
        # A page without this key is not the formgrader's, and may be for a student.
        if "submission_id" in resources and assignment in self._course.assignment_ids:
            formgrader.add_notes(nb, self._course, resources["student"], assignment)
        return nb, resources
