"""`autograder collect ASSIGNMENT ZIP_OR_FOLDER [--student ID]`"""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from autograder.classroom.course import Course
from autograder.classroom.lms.downloads import unpack
from autograder.classroom.lms.filing import file_upload, keep_originals
from autograder.classroom.lms.matching import ids_in, owner_of
from autograder.classroom.lms.students import Students, has_roster
from autograder.classroom.lms.uploads import Files, choose
from autograder.errors import UserError
from autograder.judging.render import printable

_OUTCOMES = ("new", "replaced", "unchanged", "kept")


@dataclass
class _Report:
    outcomes: Counter[str] = field(default_factory=Counter)
    enrolled: list[str] = field(default_factory=list)
    late: list[str] = field(default_factory=list)
    by_name: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    not_filed: list[str] = field(default_factory=list)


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


def run(options: argparse.Namespace) -> int:
    course, assignment, download = Course.here(), options.assignment, options.download
    course.require_assignment(assignment)
    students = enrolled = Students.of(course)
    if options.student and not has_roster(course):
        students = enrolled.joined_by([options.student])
    if options.student and options.student not in students.by_id:
        raise UserError(f"No student has the id {options.student!r}.")
    if course.root.is_relative_to(download.resolve()):
        raise UserError(f"{download} holds the course itself. Name the download's own folder.")

    report = _Report()
    with tempfile.TemporaryDirectory(prefix=".collect-", dir=course.root) as scratch:
        unpacked = Path(scratch, "files")
        links = unpack(download, unpacked)
        if not unpacked.exists():
            raise UserError(f"{download} holds no files.")
        originals = keep_originals(course, assignment, unpacked)
    report.not_filed += [f"{link}: it is a link, and links are not followed" for link in links]

    notebook_name = course.notebook_name(assignment)
    paths = sorted(path for path in originals.rglob("*") if path.is_file())
    names = [PurePosixPath(*path.relative_to(originals).parts) for path in paths]
    if not options.student and not has_roster(course):
        students = enrolled.joined_by(ids_in(names, notebook_name))
    files = _sort_by_student(names, students, notebook_name, options.student, report)
    _file_each(course, assignment, originals, files, bool(options.student), report)

    filed = {each for each in students.by_id if (course.submitted / each / assignment).exists()}
    report.enrolled = sorted(filed - enrolled.by_id.keys())
    with course.gradebook() as gradebook:
        for student in report.enrolled:
            gradebook.add_student(student)
    absent = enrolled.by_id.keys() - filed
    for line in _lines(report, assignment, sorted(absent), originals.relative_to(course.root)):
        print(printable(line))
    return 0 if report.outcomes else 1


def _sort_by_student(
    names: list[PurePosixPath],
    students: Students,
    notebook_name: str,
    all_from: str | None,
    report: _Report,
) -> dict[str, Files]:
    files_by_student: dict[str, Files] = defaultdict(dict)
    for name in names:
        owner = owner_of(name, students, notebook_name)
        if all_from:
            owner = replace(owner, student=all_from)
        if owner.student:
            files_by_student[owner.student][name] = owner
        else:
            report.not_filed.append(f"{name}: {owner.problem}")
    return files_by_student


def _file_each(
    course: Course,
    assignment: str,
    originals: Path,
    files_by_student: dict[str, Files],
    insist: bool,
    report: _Report,
) -> None:
    starter = course.released_notebook(assignment).read_bytes()
    for student, files in sorted(files_by_student.items()):
        try:
            upload, remarks = choose(originals, files, assignment, starter)
            outcome, why = file_upload(course, assignment, upload, originals, insist=insist)
        except UserError as error:
            earlier = course.submitted_notebook(student, assignment).exists()
            stays = " (their earlier submission stays)" if earlier else ""
            report.not_filed.append(f"{student}{stays}: {error}")
            continue
        report.outcomes[outcome] += 1
        if why:
            remarks = [f"passed over {upload.name}: {why}"]
        elif upload.owner.late:
            report.late.append(student)
        if upload.owner.by_name:
            report.by_name.append(student)
        report.remarks += [f"{student}: {remark}" for remark in remarks]


def _lines(report: _Report, assignment: str, absent: list[str], originals: Path) -> list[str]:
    counts = ", ".join(f"{report.outcomes[each]} {each}" for each in _OUTCOMES)
    lines = [f"{assignment}: {counts}. The originals are in {originals}."]
    if report.enrolled:
        lines.append(f"There is no roster, so these ids were added: {', '.join(report.enrolled)}")
    if report.late:
        lines.append(f"Marked LATE by Canvas (no penalty is applied): {', '.join(report.late)}")
    if report.by_name:
        lines.append(f"Matched by name alone: {', '.join(report.by_name)}")
    if absent:
        lines.append(f"No submission: {', '.join(absent)}")
    if report.remarks:
        lines += ["Worth a look:", *(f"  {remark}" for remark in report.remarks)]
    if report.not_filed:
        lines += ["Not filed:", *(f"  {problem}" for problem in report.not_filed)]
        lines.append(f"To file one yourself: autograder collect {assignment} FILE --student ID")
    return lines
