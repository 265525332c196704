"""Puts chosen uploads under submitted/, and remembers enough to keep the newest there."""

import hashlib
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from autograder.classroom.course import Course, read_record, write_record
from autograder.classroom.gradebook.submitted import TIMESTAMP_FILE, fingerprint_of, notebooks_in
from autograder.classroom.lms.uploads import Upload, time_of
from cleanwindow.files import write_whole


@dataclass(frozen=True)
class Filed:
    original: str
    """The path under originals/<assignment>/."""
    digest: str
    canvas_file_id: int | None
    late: bool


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
    course: Course, assignment: str, upload: Upload, download: Path, *, insist: bool
) -> tuple[str, str]:
    """Returns what happened (new, replaced, unchanged or kept) and, for kept, why."""
    student, original = upload.owner.student, f"{download.name}/{upload.name}"
    notebook = course.submitted_notebook(student, assignment)
    timestamp_file = notebook.with_name(TIMESTAMP_FILE)
    history = history_of(course, student, assignment)
    present = notebooks_in(notebook.parent)
    same = present == [notebook] and notebook.read_bytes() == upload.content
    if present and not insist:
        newer = _is_newer(upload, history, timestamp_file)
        if newer is False or any(each.original == original for each in history):
            return ("unchanged", "") if same else ("kept", "what is filed is more recent")
        if not (newer or same) and any(each.digest == upload.digest for each in history):
            return "kept", "this very notebook was filed before, and was then replaced or edited"

    if present and not same:
        _set_aside(course, student, assignment)
        timestamp_file.unlink(missing_ok=True)  # It is the time of the work being replaced.
    if upload.timestamp:
        write_whole(timestamp_file, upload.timestamp)
    write_whole(notebook, upload.content)
    for other in set(present) - {notebook}:
        other.unlink()

    filed = Filed(original, upload.digest, upload.owner.canvas_file_id, upload.owner.late)
    record = {"filed": [asdict(each) for each in [*history, filed]]}
    write_record(_history_file(course, student, assignment), record)
    return "unchanged" if same else "replaced" if present else "new", ""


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
