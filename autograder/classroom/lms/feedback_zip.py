"""Packs an assignment's feedback pages for the bulk upload of Canvas or Moodle."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from nbgrader.api import Gradebook

from autograder.classroom.course import Course
from autograder.classroom.gradebook.entries import entry_of
from autograder.classroom.gradebook.results import page_of
from autograder.classroom.gradebook.table import GradeRow
from autograder.classroom.lms.addresses import Address, address_of
from autograder.classroom.lms.groups import grouped_for
from autograder.classroom.lms.students import Students
from autograder.files import write_whole

_NO_UPLOAD = Address(problem="their work did not come from Canvas or Moodle")
_MEMBER_LEFT_OUT = "a group gets one page, and another member is left out"
_MEMBERS_DIFFER = "a group gets one page, and its members' marks or comments differ"


def feedback_zip(course: Course, assignment: str) -> Path:
    return course.root / "returns" / f"{assignment}-feedback.zip"


def write_feedback_zip(
    course: Course, assignment: str, students: Students, grades: Sequence[GradeRow]
) -> list[str]:
    """Returns a report, which is empty for an assignment that no LMS collected."""
    path, students = feedback_zip(course, assignment), grouped_for(course, assignment, students)
    path.unlink(missing_ok=True)
    work = {
        each.student_id: each
        for each in grades
        if each.assignment == assignment and each.status != "missing"
    }
    found = {student: address_of(course, student, assignment, students) for student in work}
    if not any(found.values()):
        return []
    addresses = {student: address or _NO_UPLOAD for student, address in found.items()}
    readers = defaultdict(list)
    for student, address in addresses.items():
        readers[address.upload or (student,)].append(student)

    content, sent, left_out = io.BytesIO(), [], defaultdict(list)
    with course.gradebook() as gradebook, zipfile.ZipFile(content, "w") as archive:
        for members in readers.values():
            causes = [_why_no_page(course, work[e]) or addresses[e].problem for e in members]
            if any(causes) or not _are_marked_alike(gradebook, assignment, members):
                shared_cause = _MEMBER_LEFT_OUT if any(causes) else _MEMBERS_DIFFER
                for student, cause in zip(members, causes, strict=True):
                    left_out[cause or shared_cause].append(student)
                continue
            address = addresses[members[0]]
            if addressee := address.addressee or ("your group" if members[1:] else ""):
                page = page_of(course, gradebook, members[0], assignment, addressee).encode()
            else:
                page = _page_file(course, work[members[0]]).read_bytes()
            entry = zipfile.ZipInfo(f"{address.prefix}{assignment}-feedback.html")
            archive.writestr(entry, page, zipfile.ZIP_DEFLATED)
            sent += members

    report = [f"{assignment}: feedback for {len(sent)} of the {len(work)} students with work"]
    if sent:
        write_whole(path, content.getvalue())
        report.insert(0, f"Wrote {path}")
    if unmarked := sorted(student for student in sent if work[student].to_mark):
        report.append(f"  in it, with answers still to mark: {', '.join(unmarked)}")
    report += [f"  left out, as {why}: {', '.join(ids)}" for why, ids in sorted(left_out.items())]
    if any(addresses[student].in_canvas for student in sent):
        report.append(
            "  Canvas names each page like the upload. Tell students to save it as .html."
        )
    return report


def _page_file(course: Course, grade: GradeRow) -> Path:
    folder = course.feedback / grade.student_id / grade.assignment
    return (folder / course.notebook_name(grade.assignment)).with_suffix(".html")


def _why_no_page(course: Course, grade: GradeRow) -> str:
    if grade.to_mark is None:
        return f"the status is {grade.status}"
    return "" if _page_file(course, grade).is_file() else "`autograder grade` must remake the page"


def _are_marked_alike(gradebook: Gradebook, assignment: str, members: list[str]) -> bool:
    def marks(student: str) -> object:
        entry = entry_of(gradebook, student, assignment)
        scores = {name: (each.score, each.waiting) for name, each in entry.grades.items()}
        comments = {name: each.text or "" for name, each in entry.comments.items()}
        return scores, comments, entry.penalty or 0

    return all(marks(each) == marks(members[0]) for each in members[1:])
