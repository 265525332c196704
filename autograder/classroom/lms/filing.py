"""Puts chosen uploads under submitted/, and remembers enough to keep the newest there."""

import hashlib
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from autograder.classroom.course import (
    TIMESTAMP_FILE,
    Course,
    fingerprint_of,
    notebooks_in,
    read_record,
    write_record,
)
from autograder.classroom.lms.uploads import Upload, time_of
from autograder.files import write_whole


@dataclass(frozen=True)
class Filed:
    original: str
    """The path under originals/<assignment>/."""
    digest: str
    canvas_file_id: int | None
    late: bool
    by_hand: bool = False
    """Whether the instructor said whose it is."""

    @property
    def path(self) -> PurePosixPath:
        """In its download."""
        return PurePosixPath(self.original.partition("/")[2])


def history_of(course: Course, student: str, assignment: str) -> list[Filed]:
    """Every upload that has stood in submitted/, the present one last."""
    record = read_record(_history_file(course, student, assignment))
    return [Filed(**each) for each in record.get("filed", [])]


def keep_originals(course: Course, assignment: str, unpacked: Path) -> Path:
    """Moves a download to a folder named after its content, so a rerun adds no second copy."""
    digest = hashlib.sha256()
    for path in sorted(path for path in unpacked.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            digest.update(bytes(path.relative_to(unpacked)))
            digest.update(hashlib.file_digest(file, "sha256").digest())
    folder = course.originals / assignment / f"download-{digest.hexdigest()[:12]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        unpacked.rename(folder)
    return folder


def file_upload(
    course: Course,
    student: str,
    assignment: str,
    upload: Upload,
    download: Path,
    *,
    by_hand: bool,
    regrouped: bool,
) -> tuple[str, list[str]]:
    """Returns what happened (new, replaced, unchanged or kept), and remarks on it."""
    original, owner = f"{download.name}/{upload.name}", upload.owner
    notebook = course.submitted_notebook(student, assignment)
    timestamp_file = notebook.with_name(TIMESTAMP_FILE)
    history = history_of(course, student, assignment)
    present = notebooks_in(notebook.parent)
    same = present == [notebook] and notebook.read_bytes() == upload.content
    if present and not (by_hand or regrouped):
        newer, passed_over = (
            _is_newer(upload, history, timestamp_file),
            f"passed over {upload.name}",
        )
        if newer is False or any(each.original == original for each in history):
            why = f"{passed_over}: what is filed is more recent"
            return ("unchanged", []) if same else ("kept", [why])
        if not (newer or same) and any(each.digest == upload.digest for each in history):
            why = "this very notebook was filed before, and was then replaced or edited"
            return "kept", [f"{passed_over}: {why}"]
        if upload.untouched and not same:
            return "kept", [f"{passed_over}: it is the untouched starter"]

    # Later work is at least as late, so only a new time or Canvas itself can end lateness.
    remarks = []
    was_late = bool(history) and history[-1].late
    late = owner.late or (was_late and not owner.canvas_file_id)
    if was_late and not late:
        remarks.append("Canvas marked their earlier upload LATE, but not this one")
    if present and not same:
        _set_aside(course, student, assignment)
        if timestamp_file.exists() and not upload.timestamp:
            remarks.append(
                f"the new work has no time, so the earlier {TIMESTAMP_FILE} and any late penalty "
                f"stay. To change that, edit {timestamp_file.relative_to(course.root)}"
            )
    if upload.timestamp:
        write_whole(timestamp_file, upload.timestamp)
    write_whole(notebook, upload.content)
    for other in set(present) - {notebook}:
        other.unlink()

    # A fresh download of the work that the instructor chose leaves it their choice.
    by_hand |= same and bool(history) and history[-1].by_hand
    filed = Filed(original, upload.digest, owner.canvas_file_id, late, by_hand)
    record = {"filed": [asdict(each) for each in [*history, filed]]}
    write_record(_history_file(course, student, assignment), record)
    return "unchanged" if same else "replaced" if present else "new", remarks


def _is_newer(upload: Upload, history: list[Filed], timestamp_file: Path) -> bool | None:
    """None when nothing tells."""
    file_id = upload.owner.canvas_file_id
    last_id = max((each.canvas_file_id or 0 for each in history), default=0)
    if file_id and last_id and file_id != last_id:
        return file_id > last_id
    if upload.timestamp and timestamp_file.exists():
        uploaded, present = time_of(upload.timestamp), time_of(timestamp_file.read_bytes())
        if uploaded != present:
            return uploaded > present
    return None


def _set_aside(course: Course, student: str, assignment: str) -> None:
    folder = course.submitted / student / assignment
    copy = course.originals / assignment / "replaced" / student / fingerprint_of(folder)[:12]
    if not copy.exists():
        shutil.copytree(folder, copy, symlinks=True)


def _history_file(course: Course, student: str, assignment: str) -> Path:
    return course.originals / assignment / "history" / f"{student}.json"
