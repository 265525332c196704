"""The notebook that the formgrader shows and that feedback is made from.

It is built afresh from the released notebook, which has no solutions. Of the student's file it
takes only the text of cells: no outputs, no metadata, and no Markdown that could become HTML.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from autograder.classroom.course import Course
from autograder.classroom.gradebook.entries import Entry
from autograder.classroom.gradebook.formgrader import SCRIPT_CELL
from autograder.classroom.gradebook.released import ReleasedAssignment
from autograder.classroom.gradebook.scoring import ScoredSubmission
from autograder.judging.render import printable, verdict_html
from autograder.notebooks.alignment import Slot
from autograder.notebooks.assignments import CHECK_SUFFIX, source_of
from autograder.notebooks.cells import is_code
from cleanwindow.messages import Json

OWN_CELL_PREFIX = "student-cell-"
NOTES_CELL = "grading-notes"

_UNSCORED = "The autograder gave this no score."
_NOT_RUN: Json = {"execution_count": None}

# Markdown passes a <pre> through untouched, and MathJax skips it.
_AS_TEXT = Markup(
    '<pre style="white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere; '
    'font: inherit; margin: 0; padding: 0; border: 0; background: none">{}</pre>'
)


def autograded_path(course: Course, student: str, assignment: str) -> Path:
    return course.autograded / student / assignment / course.notebook_name(assignment)


def read_autograded(course: Course, entry: Entry) -> Json | None:
    """None unless it was built here, from the files that the entry's scores are for."""
    path = autograded_path(course, entry.student, entry.assignment)
    try:
        notebook: Json = json.loads(path.read_bytes())
        graded_from = notebook["metadata"]["graded_from"]
        return notebook if entry.record and graded_from == entry.record.fingerprint else None
    except (OSError, ValueError, KeyError):
        return None


def build_autograded(release: ReleasedAssignment, scored: ScoredSubmission) -> Json:
    record = scored.record
    cells = [cell for slot in scored.slots for cell in _cells_of(slot, scored)]
    if notes := record.problems + record.repairs:
        text = "\n".join(["From the autograder:", *(f"• {note}" for note in notes)])
        cells.insert(0, _prose_cell(text) | {"id": NOTES_CELL})
    for number, cell in enumerate(cells):
        cell.setdefault("id", f"{OWN_CELL_PREFIX}{number}")
    metadata = release.notebook["metadata"] | {"graded_from": record.fingerprint}
    return release.notebook | {"cells": [*cells, SCRIPT_CELL], "metadata": metadata}


def _cells_of(slot: Slot, scored: ScoredSubmission) -> Iterator[Json]:
    cell = dict(slot.released)
    if slot.answer:
        cell["source"] = _clean(slot.text) if slot.takes_code else _as_text(slot.text)
    elif slot.grading.get("solution") and not scored.record.judged_by:
        cell["source"] = ""  # The file could not be read, which is not the same as no answer.
    if (verdict := scored.verdicts.get(slot.name)) is not None:
        shown = {"text/html": str(verdict_html(verdict))}
        score = {"text/plain": repr(scored.scores[slot.name])}
        cell["outputs"] = [
            {"output_type": "display_data", "data": shown, "metadata": {}},
            {"output_type": "execute_result", "data": score, "metadata": {}} | _NOT_RUN,
        ]
    elif slot.name.endswith(CHECK_SUFFIX):
        cell["outputs"] = [{"output_type": "stream", "name": "stderr", "text": _UNSCORED}]
    yield cell
    for extra in slot.extras:
        text = source_of(extra)
        yield _code_cell(text) if is_code(extra) else _prose_cell(f"From the student:\n{text}")


def _code_cell(text: str) -> Json:
    return {"cell_type": "code", "metadata": {}, "source": _clean(text), "outputs": []} | _NOT_RUN


def _prose_cell(text: str) -> Json:
    return {"cell_type": "markdown", "metadata": {}, "source": _as_text(text)}


def _as_text(text: str) -> str:
    return str(_AS_TEXT.format(_clean(text))).replace("\n", "&#10;")


def _clean(text: str) -> str:
    return printable("\n".join(text.splitlines()))
