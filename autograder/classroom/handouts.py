"""Puts the assignments into a course folder: source, gradebook, release and a zip to hand out."""

import tempfile
import zipfile
from pathlib import Path

from nbformat import ValidationError
from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from autograder.classroom.course import Course
from autograder.classroom.handout_zip import handout_zip
from autograder.course import COURSE, Lesson, lessons
from autograder.files import write_whole
from autograder.manual import manual_for
from autograder.notebooks.assignments import Assignment, assignments
from autograder.release import RELEASE_PREPROCESSORS
from cleanwindow.errors import UserError

_CHECKPOINTS = ".ipynb_checkpoints"


def add_assignments(course: Course) -> list[str]:
    """Makes whatever is missing, replaces no file, and returns the ids that got a new handout."""
    with course.gradebook() as gradebook:
        in_gradebook = {each.name for each in gradebook.assignments if each.notebooks}
        graded = {each.name for each in gradebook.assignments if each.num_submissions}
    new = [each for each in assignments() if not course.handout(each).exists()]
    for assignment in assignments().values():
        # A program beside the notebook is a solution too, and all of source/ is released.
        _copy_missing(assignment.notebook.parent, course.source / assignment.id, but=".py")
        if assignment.id not in new:
            _restore_release(course, assignment)
        # The handout is written last, so without it the gradebook's entry may be unfinished.
        settled = assignment.id in graded or assignment.id in in_gradebook.difference(new)
        if not (settled and course.released_notebook(assignment.id).exists()):
            _release(course, assignment, into_gradebook=not settled)
        if assignment.id in new:
            _write_handout(course, assignment)
    return new


def _release(course: Course, assignment: Assignment, into_gradebook: bool) -> None:
    # nbgrader skips a release folder that exists, and deletes it on failure: give it a scratch one.
    with tempfile.TemporaryDirectory() as scratch:
        _copy_missing(course.source / assignment.id, Path(scratch, "source", assignment.id))
        config = Config()
        config.GenerateAssignment.preprocessors = RELEASE_PREPROCESSORS
        config.GenerateAssignment.no_database = not into_gradebook
        config.SaveCells.enabled = into_gradebook
        folders = CourseDirectory(root=scratch, assignment_id=assignment.id, db_url=course.db_url)
        try:
            GenerateAssignment(coursedir=folders, config=config).start()
        except NbGraderException as error:
            raise UserError(
                f"nbgrader cannot release {course.source / assignment.id}. "
                f"`nbgrader generate_assignment {assignment.id}` shows why."
            ) from error
        _copy_missing(Path(scratch, "release", assignment.id), course.release / assignment.id)


def _restore_release(course: Course, assignment: Assignment) -> None:
    """The handout is what students really got, whatever the source has become since."""
    released = course.released_notebook(assignment.id)
    if not released.exists():
        with zipfile.ZipFile(course.handout(assignment.id)) as handout:
            write_whole(released, handout.read(_lesson_of(assignment).assignment))


def _write_handout(course: Course, assignment: Assignment) -> None:
    lesson, released = _lesson_of(assignment), course.released_notebook(assignment.id)
    files = {lesson.notebook: (COURSE / lesson.notebook).read_bytes()}
    for file in _files_in(released.parent):
        name = Path(lesson.assignment).parent / file.relative_to(released.parent)
        files[name.as_posix()] = file.read_bytes()
    files |= manual_for(COURSE, files)
    try:
        content = handout_zip(lesson.id, lesson.notebook, lesson.assignment, files)
    except (ValueError, ValidationError) as error:
        raise UserError(f"{released} is not a notebook. Delete it, and run this again.") from error
    write_whole(course.handout(assignment.id), content)


def _lesson_of(assignment: Assignment) -> Lesson:
    return next(lesson for lesson in lessons() if lesson.id == assignment.id)


def _copy_missing(source: Path, target: Path, but: str | None = None) -> None:
    for file in _files_in(source):
        if file.suffix != but and not (copy := target / file.relative_to(source)).exists():
            write_whole(copy, file.read_bytes())


def _files_in(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.rglob("*") if path.is_file() and _CHECKPOINTS not in path.parts
    )
