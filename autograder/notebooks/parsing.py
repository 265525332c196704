"""From a file's bytes to cells of one shape."""

import json
from importlib.util import decode_source
from typing import Any

from autograder.notebooks.assignments import source_of
from cleanwindow.messages import Json

LARGEST_FILE = 64_000_000
MOST_CODE = 1_000_000
MOST_CELLS = 2_000


class Damaged(Exception):
    """Its message is the cause, without the file's name."""


def parse(data: bytes, is_script: bool = False) -> Json:
    """A notebook with `metadata` and `cells`. A script is one cell.

    Each cell has cell_type, id (perhaps empty), source as one string, metadata, and as
    `printed` the plain text of what it displayed.
    """
    if len(data) > LARGEST_FILE:
        limit = f"{LARGEST_FILE // 1_000_000} MB"
        raise Damaged(f"too large: over {limit}. Clear its outputs and save it again")
    if not data.strip():
        raise Damaged("the file is empty")
    notebook = _as_script(data) if is_script else _as_notebook(data)
    cells = [_normalised(cell, number) for number, cell in enumerate(notebook["cells"], 1)]
    if sum(len(cell["source"]) for cell in cells if cell["cell_type"] == "code") > MOST_CODE:
        raise Damaged(f"too large: it has over {MOST_CODE:,} characters of code")
    return {"metadata": section(notebook, "metadata"), "cells": cells}


def section(holder: Any, *keys: str) -> Json:
    """The object under these keys, or an empty one if the file has something else there."""
    for key in keys:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder if isinstance(holder, dict) else {}


def _as_script(data: bytes) -> Json:
    try:
        return {"cells": [{"cell_type": "code", "source": decode_source(data)}]}
    except (SyntaxError, UnicodeError):
        raise Damaged("it is not UTF-8 text. Save it as UTF-8") from None


def _as_notebook(data: bytes) -> Json:
    try:
        notebook = json.loads(data)
    except UnicodeError:
        raise Damaged("not a notebook: it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        if not error.doc.lstrip().startswith("{"):
            raise Damaged("not a notebook: it is not JSON") from None
        cause = f"its JSON is truncated or damaged at line {error.lineno}. Save it again"
        raise Damaged(cause) from None
    except (ValueError, RecursionError):
        raise Damaged("not a notebook: its JSON is too deep or too odd") from None
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise Damaged("not a notebook: its JSON has no list of cells")
    if len(notebook["cells"]) > MOST_CELLS:
        raise Damaged(f"too large: it has over {MOST_CELLS:,} cells")
    return notebook


def _normalised(cell: Any, number: int) -> Json:
    try:
        kind, source = cell["cell_type"], source_of(cell)
    except (TypeError, KeyError):
        raise Damaged(f"cell {number} is damaged: it has no type or no text") from None
    metadata = dict(section(cell, "metadata"))
    if not section(metadata, "nbgrader"):
        metadata.pop("nbgrader", None)
    outputs = cell["outputs"] if isinstance(cell.get("outputs"), list) else []
    return {
        "cell_type": kind if kind in ("code", "markdown") else "raw",
        "id": cell["id"] if isinstance(cell.get("id"), str) else "",
        # JSON can hold half of a surrogate pair, which no file or compiler accepts.
        "source": source.replace("\r\n", "\n").encode(errors="replace").decode(),
        "metadata": metadata,
        "printed": " ".join(str(section(each, "data").get("text/plain", "")) for each in outputs),
    }
