"""The stored copy of the work, with its diagnoses: the notebook that the formgrader shows.

It is built afresh from the released notebook, which has no solutions. Of the student's file it
takes only the text of cells: no outputs, no metadata, and no Markdown that could become HTML.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from markupsafe import Markup

from autograder.classroom.course import Course
from autograder.classroom.grading.work import Work
from autograder.files import write_whole
from autograder.judging.render import printable, verdict_html
from autograder.judging.verdict import Verdict
from autograder.notebooks.alignment import Slot
from autograder.notebooks.assignments import CHECK_SUFFIX, source_of
from autograder.notebooks.cells import is_code
from cleanwindow.messages import Json

OWN_CELL_PREFIX = "student-cell-"

_UNSCORED = "The autograder gave this no score."
_NOT_RUN: Json = {"execution_count": None}

# Markdown passes a <pre> through untouched, and MathJax skips it.
_AS_TEXT = Markup(
    '<pre style="white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere; '
    'font: inherit; margin: 0; padding: 0; border: 0; background: none">{}</pre>'
)


def read_autograded(course: Course, work: Work) -> Json | None:
    """None unless it was built here, from the files that are in submitted/ now."""
    with suppress(OSError, ValueError, KeyError):
        notebook: Json = work.notebook or json.loads(_path(course, work).read_bytes())
        if notebook["metadata"]["graded_from"] == work.fingerprint:
            return notebook
    return None


def write_autograded(course: Course, work: Work) -> None:
    if work.notebook:
        write_whole(_path(course, work), json.dumps(work.notebook).encode())


def remove_autograded(course: Course, work: Work) -> None:
    """The whole folder, since the formgrader lists the work as graded while that exists."""
    with suppress(FileNotFoundError):
        shutil.rmtree(_path(course, work).parent)


def _path(course: Course, work: Work) -> Path:
    folder = course.autograded / work.student_id / work.assignment
    return folder / course.notebook_name(work.assignment)


def build_autograded(
    released: Json, work: Work, slots: Sequence[Slot], verdicts: Mapping[str, Verdict]
) -> Json:
    """`verdicts` go by the name of the check cell."""
    cells = [cell for slot in slots for cell in _cells_of(slot, work, verdicts.get(slot.name))]
    for number, cell in enumerate(cells):
        cell.setdefault("id", f"{OWN_CELL_PREFIX}{number}")
    metadata = released["metadata"] | {"graded_from": work.fingerprint}
    return released | {"cells": cells, "metadata": metadata}


def _cells_of(slot: Slot, work: Work, verdict: Verdict | None) -> Iterator[Json]:
    cell = dict(slot.released)
    if slot.answer:
        cell["source"] = _clean(slot.text) if slot.takes_code else _as_text(slot.text)
    elif slot.grading.get("solution") and not work.record.judged_by:
        cell["source"] = ""  # The file could not be read, which is not the same as no answer.
    if slot.name.endswith(CHECK_SUFFIX):
        cell["outputs"] = list(_outputs(verdict, work.scores.get(slot.name)))
    yield cell
    for extra in slot.extras:
        if is_code(extra):
            code = {"cell_type": "code", "source": _clean(source_of(extra)), "outputs": []}
            yield code | _NOT_RUN | {"metadata": {}}
        else:
            text = _as_text(f"From the student:\n{source_of(extra)}")
            yield {"cell_type": "markdown", "source": text, "metadata": {}}


def _outputs(verdict: Verdict | None, score: float | None) -> Iterator[Json]:
    """To nbgrader, a number is the score, and anything on stderr is a failure."""
    if score is None:
        yield {"output_type": "stream", "name": "stderr", "text": _UNSCORED}
    if verdict:
        shown = {"text/html": str(verdict_html(verdict))}
        yield {"output_type": "display_data", "data": shown, "metadata": {}}
    if score is not None:
        result = {"text/plain": repr(score)}
        yield {"output_type": "execute_result", "data": result, "metadata": {}} | _NOT_RUN


def _as_text(text: str) -> str:
    return str(_AS_TEXT.format(_clean(text))).replace("\n", "&#10;")


def _clean(text: str) -> str:
    return printable("\n".join(text.splitlines()))
