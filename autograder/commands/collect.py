"""`autograder collect ASSIGNMENT ZIP_OR_FOLDER [--student ID] [--regroup]`"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path, PurePosixPath

from autograder.classroom.course import Course
from autograder.classroom.gradebook.results import mark_ungraded
from autograder.classroom.lms.collect_report import Report
from autograder.classroom.lms.downloads import unpack
from autograder.classroom.lms.feedback_zip import feedback_zip
from autograder.classroom.lms.filing import file_upload, keep_originals
from autograder.classroom.lms.groups import grouped_for, keep_groups
from autograder.classroom.lms.matching import Owner, ids_in, owner_of
from autograder.classroom.lms.students import Students, has_roster
from autograder.classroom.lms.uploads import Files, choose
from autograder.errors import UserError
from autograder.judging.render import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignment", metavar="ASSIGNMENT", help="such as 02-isolation")
    parser.add_argument(
        "download",
        type=Path,
        metavar="ZIP_OR_FOLDER",
        help="a Canvas or Moodle download, or files and folders named by student id",
    )
    parser.add_argument(
        "--student",
        metavar="ID",
        help="file one notebook, zip or folder as this student's, in place of what is there",
    )
    parser.add_argument(
        "--regroup",
        action="store_true",
        help="use the roster's groups, not those that this assignment was first collected with",
    )


def run(options: argparse.Namespace) -> int:
    course = Course.here()
    course.require_assignment(options.assignment)
    with course.locked():
        report = _collect(course, options)
    for line in report.lines():
        print(printable(line))
    return 0 if report.outcomes else 1


def _collect(course: Course, options: argparse.Namespace) -> Report:
    assignment, notebook_name = options.assignment, course.notebook_name(options.assignment)
    students = enrolled = Students.of(course)
    if options.student and not has_roster(course):
        students = enrolled.joined_by([options.student])
    if options.student and options.student not in students.by_id:
        raise UserError(f"No student has the id {options.student!r}.")

    originals, links = _unpack(course, assignment, options.download)
    report = Report(assignment, originals.relative_to(course.root))
    report.not_filed += [f"{link}: it is a link, and links are not followed" for link in links]
    paths = sorted(path for path in originals.rglob("*") if path.is_file())
    names = [PurePosixPath(*path.relative_to(originals).parts) for path in paths]
    if not options.student and not has_roster(course):
        students = enrolled.joined_by(ids_in(names, notebook_name))

    as_collected = grouped_for(course, assignment, students)
    moved = {student for student, _ in students.groups.items() ^ as_collected.groups.items()}
    if not options.regroup:
        students = as_collected
        if moved and not options.student:
            report.remarks.append(
                f"the roster now has other groups for {', '.join(sorted(moved))}. This assignment "
                "keeps those that it was first collected with, unless you add --regroup"
            )

    files = _sort_by_student(names, students, notebook_name, options.student, report)
    try:
        _file_each(
            course, files, bool(options.student), moved if options.regroup else set(), report
        )
        if report.groups:
            keep_groups(course, assignment, students)
        filed = {each for each in students.by_id if (course.submitted / each / assignment).exists()}
        report.enrolled = sorted(filed - enrolled.by_id.keys())
        report.absent = sorted(enrolled.by_id.keys() - filed)
        with course.gradebook() as gradebook:
            for student in report.enrolled:
                gradebook.add_student(student)
    finally:
        if report.outcomes["replaced"]:
            feedback_zip(course, assignment).unlink(missing_ok=True)
        mark_ungraded(course)
    return report


def _unpack(course: Course, assignment: str, download: Path) -> tuple[Path, list[PurePosixPath]]:
    """The download's folder under originals/, and the links that were left out of it."""
    if course.root.is_relative_to(download.resolve()):
        raise UserError(f"{download} holds the course itself. Name the download's own folder.")
    with tempfile.TemporaryDirectory(prefix=".collect-", dir=course.root) as scratch:
        unpacked = Path(scratch, "files")
        links = unpack(download, unpacked)
        if not unpacked.exists():
            raise UserError(f"{download} holds no files.")
        return keep_originals(course, assignment, unpacked), links


def _sort_by_student(
    names: list[PurePosixPath],
    students: Students,
    notebook_name: str,
    all_from: str | None,
    report: Report,
) -> dict[str, Files]:
    files_by_student: dict[str, Files] = defaultdict(dict)
    for name in names:
        owner = owner_of(name, students, notebook_name)
        if all_from:
            # Numbers that match nobody may not be an LMS's, as in work_2_3_final.ipynb.
            account, file_id = (
                (owner.account, owner.canvas_file_id) if owner.students else ("", None)
            )
            owner = Owner((all_from,), account=account, canvas_file_id=file_id, late=owner.late)
        for student in owner.students:
            files_by_student[student][name] = owner
        if not owner.students:
            report.not_filed.append(f"{name}: {owner.problem}")
    return files_by_student


def _file_each(
    course: Course, files: dict[str, Files], by_hand: bool, regrouped: set[str], report: Report
) -> None:
    assignment, originals = report.assignment, course.root / report.originals
    starter = course.released_notebook(assignment).read_bytes()
    for student, own in sorted(files.items()):
        try:
            upload, on_choice = choose(originals, own, assignment, starter)
            outcome, remarks = file_upload(
                course,
                student,
                assignment,
                upload,
                originals,
                by_hand=by_hand,
                regrouped=student in regrouped,
            )
        except UserError as error:
            earlier = course.submitted_notebook(student, assignment).exists()
            stays = " (their earlier submission stays)" if earlier else ""
            report.not_filed.append(f"{student}{stays}: {error}")
        else:
            remarks = remarks if outcome == "kept" else on_choice + remarks
            report.add(student, upload.owner, outcome, remarks)
