"""Works out who a roster's rows are, so that a second roster never enrols anybody twice."""

from dataclasses import replace

from autograder.classroom.lms.roster import Entry, Roster
from autograder.classroom.lms.students import SAFE_ID, Student, Students, label


def enrol(roster: Roster, enrolled: Students) -> list[Student]:
    """The roster's students, under the ids that they already have in the class."""
    entries = _distinct(roster)
    listed = {label(entry.student.id) for entry in entries}
    unpadded = {each.id.lstrip("0"): each for each in enrolled.by_id.values()}
    students: dict[str, Entry] = {}
    for entry in entries:
        student = entry.student
        matches = {each for each in enrolled.called(student.id) if label(each) == label(student.id)}
        matches = matches or {
            each for each in enrolled.having(*student.id_keys) if label(each) not in listed
        }
        matches = matches - student.stand_ins or matches
        if len(matches) > 1:
            raise roster.table.error(entry.row, f"this could be {' or '.join(sorted(matches))}.")
        if matches:
            student = _updated(enrolled.by_id[matches.pop()], student)
        elif not SAFE_ID.fullmatch(student.id):
            raise roster.table.error(
                entry.row,
                f"{student.id!r} cannot be an id, which names a folder. In a column headed "
                "student_id, use up to 80 letters, digits and _ . @ -, with no . @ - at an end.",
            )
        elif (twin := unpadded.get(student.id.lstrip("0"))) and label(twin.id) not in listed:
            raise roster.table.error(
                entry.row,
                f"the class has {twin.id}, and this row has {student.id}. "
                "A spreadsheet may have dropped leading zeros: format the column as text.",
            )
        if earlier := students.get(student.id):
            raise roster.table.error(
                entry.row, f"this row and line {earlier.row.line} are both {student.id}."
            )
        students[student.id] = Entry(entry.row, student)
    return [entry.student for entry in students.values()]


def _distinct(roster: Roster) -> list[Entry]:
    """A student who is in two sections may be listed twice, with the same details."""
    seen: dict[str, Entry] = {}
    for entry in roster.entries:
        key = label(entry.student.id)
        earlier = seen.setdefault(key, entry)
        if earlier.student != replace(entry.student, group=earlier.student.group):
            raise roster.table.error(
                entry.row,
                f"id {entry.student.id} is on line {earlier.row.line} too, with other details.",
            )
        if earlier.student.group != entry.student.group:  # As in Moodle, two groups count as none.
            seen[key] = Entry(earlier.row, replace(earlier.student, group=""))
    return list(seen.values())


def _updated(old: Student, new: Student) -> Student:
    # A single name column is split by guesswork, which must not undo a roster that knew better.
    name = new if new.name_keys and not new.name_keys & old.name_keys else old
    return replace(
        name,
        id=old.id,
        email=new.email or old.email,
        canvas_id=new.canvas_id or old.canvas_id,
        aliases=old.aliases | new.aliases,
        group=new.group,
    )
