"""The classes that nbgrader_config.py names, so that nbgrader's own commands use this grader."""

from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from nbconvert.exporters import Exporter
from nbgrader.converters import Autograde, NbGraderException

from autograder.classroom.course import Course
from autograder.classroom.feedback.class_report import class_report
from autograder.classroom.feedback.page import feedback_page
from autograder.classroom.gradebook.autograded import read_autograded
from autograder.classroom.gradebook.grader import ClassGrader, submission_folders
from autograder.classroom.gradebook.marks import accept_marks
from autograder.classroom.gradebook.status import status_of
from autograder.classroom.gradebook.submitted import fingerprint_of
from autograder.errors import UserError
from cleanwindow.messages import Json


class AutogradeExporter(Exporter):
    """Takes over the loop of `nbgrader autograde` and of the formgrader's Autograde button.

    A preprocessor would come too late. Before the first one runs, nbgrader has already rejected
    a renamed file or a BOM, or skipped a resubmission. Its converter builds the exporter just
    before it calls `convert_notebooks`, and the exporter's class is the one thing it lets us name.
    """

    def __init__(self, parent: Autograde, **options: Any) -> None:
        super().__init__(parent=parent, **options)  # type: ignore[no-untyped-call]
        parent.convert_notebooks = partial(_autograde, parent)


def _autograde(converter: Autograde) -> None:
    chosen = converter.coursedir
    course = Course(chosen.root)
    excluded = chosen.student_id_exclude.split(",")
    try:
        course.require_usable()
        names = [each for each in course.assignment_ids if fnmatchcase(each, chosen.assignment_id)]
        if not names:
            course.require_assignment(chosen.assignment_id)
        folders = submission_folders(course, names, chosen.student_id)
        folders = [folder for folder in folders if folder.parent.name not in excluded]
        grader, results = ClassGrader(parent=converter), []
        if grader.unconfined:
            converter.log.warning("Students' code runs unconfined.")
        for result in grader.grade(course, folders, converter.force):
            converter.log.info(
                "%s, %s: %s", result.assignment, result.student, result.record.status
            )
            results.append(result)
    except UserError as error:
        converter.log.error("%s", error)
        raise NbGraderException(str(error)) from error
    converter.log.info("\n%s", class_report(results))
    if unscored := [result.student for result in results if not result.record.standing.current]:
        raise NbGraderException(f"No score for {', '.join(unscored)}. The log has the cause.")


class FeedbackExporter(Exporter):
    """Makes `nbgrader generate_feedback` write the page that `autograder grade` writes."""

    def from_filename(  # type: ignore[override]
        self, filename: str, resources: Json
    ) -> tuple[str, Json]:
        converter: Any = self.parent
        course = Course(converter.coursedir.root)
        student, assignment = (resources["nbgrader"][key] for key in ("student", "assignment"))
        fingerprint = fingerprint_of(course.submitted / student / assignment)
        with course.gradebook() as gradebook:
            accept_marks(gradebook)
            page = feedback_page(
                gradebook.find_submission(assignment, student),
                status_of(course.root, gradebook, student, assignment),
                read_autograded(Path(filename), fingerprint),
            )
        return page, resources | {"output_extension": ".html"}
