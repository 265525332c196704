"""The name under which an LMS's bulk upload delivers a file to whoever handed the work in."""

from dataclasses import dataclass

from autograder.classroom.course import Course
from autograder.classroom.lms.filing import history_of
from autograder.classroom.lms.matching import Owner, owner_of
from autograder.classroom.lms.students import Students, is_canvas_user, number_in
from autograder.classroom.lms.tables import squashed


@dataclass(frozen=True)
class Address:
    prefix: str = ""
    """What the file's name must start with."""
    upload: str = ""
    """The same for all the members of a group."""
    addressee: str = ""
    """Set where the reader may not be this student alone, so the page must not show their id."""
    in_canvas: bool = False
    problem: str = ""


def address_of(course: Course, student: str, assignment: str, students: Students) -> Address | None:
    """None if none of their work came from an LMS. Today's roster decides whose an upload is."""
    history, address = history_of(course, student, assignment), None
    for filed in reversed(history):
        owner = owner_of(filed.path, students, course.notebook_name(assignment))
        if not owner.account:
            continue
        if student not in owner.students:
            shared = _address(owner, students).upload if owner.group or owner.other_name else ""
            problem = "the roster does not show that the upload is theirs"
            address = Address(upload=shared, problem=problem)
            if filed.by_hand:
                continue
            return address
        address = _address(owner, students)
        if address.addressee and filed is not history[-1]:
            problem = "the work was replaced, and its upload may have been shared with others"
            return Address(upload=address.upload, problem=problem)
        return address
    return address


def _address(owner: Owner, students: Students) -> Address:
    number = number_in(owner.account)
    addressee = owner.group or (owner.name if owner.by_name or owner.other_name else "")
    if is_canvas_user(owner.account):
        # Canvas takes the first two numbers between underscores as the user's and the file's ids.
        name = squashed(owner.name)
        name = f"student{name}" if name in ("", "anon") or name.isdigit() else name
        prefix = f"{name}_{number}_{owner.canvas_file_id}_"
        return Address(prefix, f"file {owner.canvas_file_id}", addressee, in_canvas=True)
    if not number:
        return Address(problem="Moodle's default group has no number to send a file to")
    if owner.group and students.having(owner.account):
        # Some versions export by the group's number, and import by the participant's.
        return Address(problem=f"Moodle may take {owner.group}'s number for a participant's")
    prefix = f"{owner.name.replace('_', ' ').lstrip('.~')}_{number}_assignsubmission_file_"
    return Address(prefix, owner.account, addressee)
