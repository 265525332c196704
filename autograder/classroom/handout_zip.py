"""What a student gets: instructions, one lesson and its exercises, with no link to the rest."""

import io
import zipfile
from collections.abc import Collection, Mapping

import nbformat
from nbgrader.utils import compute_checksum

from autograder.course import START_PAGE
from autograder.manual import without_dead_links

_INSTRUCTIONS = """\
# Start here: {assignment}

This is one assignment from Clean Window, a JupyterLab course. You need no API key.

## Open it

1. Install Clean Window, once. Your instructor tells you where to get it. You need Python 3.11 or
   newer. In a terminal, in the Clean Window folder that holds `pyproject.toml`, run:

   ```sh
   python3 -m venv .venv && .venv/bin/pip install .
   ```

2. Unpack the whole zip into a folder of its own.
3. In the same Clean Window folder, run the command below. For `FOLDER`, write the full path of the
   folder that holds this page. JupyterLab opens in your browser. Do this each time you come back.

   ```sh
   .venv/bin/cleanwindow "FOLDER"
   ```

On Windows, use Command Prompt, with `py -3` for `python3` and `.venv\\Scripts\\` for `.venv/bin/`.

## Work on it

1. Read and run [the lesson]({lesson}). Shift+Enter runs a cell.
2. Do [the exercises]({exercises}). Write each answer in the cell that is there for it.
   The `check(...)` cell under an exercise shows your score, and you can run it as often as you
   like. `hint("name-of-the-exercise")` gives a hint. A person marks the written answers.

Do not unpack the zip again in the same place: that would replace your answers.

## Hand it in

Save the exercises notebook. Then hand in this one file, in the way that your instructor asks:

`{exercises}`
"""


def handout_zip(assignment: str, lesson: str, exercises: str, files: Mapping[str, bytes]) -> bytes:
    """`files` are by their path in the zip. `lesson` and `exercises` are two of those paths."""
    page = _INSTRUCTIONS.format(assignment=assignment, lesson=lesson, exercises=exercises)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as handout:
        handout.writestr(START_PAGE.format(assignment), page)
        for name, data in files.items():
            is_ours = name in (lesson, exercises)
            handout.writestr(name, _with_live_links(name, data, files) if is_ours else data)
    return content.getvalue()


def _with_live_links(name: str, data: bytes, present: Collection[str]) -> bytes:
    text = data.decode("utf-8-sig")
    notebook = nbformat.reads(text, nbformat.NO_CONVERT)  # type: ignore[no-untyped-call]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = without_dead_links(name, cell.source, present)
            # By its checksum, the grader tells the course's text from a student's.
            if "checksum" in cell.metadata.get("nbgrader", {}):
                cell.metadata.nbgrader.checksum = compute_checksum(cell)
    return f"{nbformat.writes(notebook)}\n".encode()  # type: ignore[no-untyped-call]
