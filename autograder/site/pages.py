"""A notebook as a page of the book, in MyST Markdown."""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby

from autograder.course import lessons
from autograder.notebooks.assignments import source_of
from cleanwindow.messages import Json

_TERMINAL_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def page_of(notebook: Json, path: str) -> str:
    """`path` is the notebook's, from the top of the course."""
    lesson = next((each for each in lessons() if each.notebook == path), None)
    label = "Run this lesson" if lesson else "Do this assignment"
    button = lab_link(label, path, to_top="../" * path.count("/"))
    title, _, body = "\n\n".join(filter(None, _blocks(notebook["cells"]))).partition("\n")
    actions = f"{button} <span>in your browser, with nothing to install</span>"
    parts = [title, f'<p class="actions">{actions}</p>', body]
    if lesson and lesson.exercises:
        entry = f"Assignment {lesson.number} <../{lesson.assignment}>"
        parts.append(_fenced("{toctree}", f":hidden:\n\n{entry}"))
    return "\n\n".join(parts)


def lab_link(label: str, path: str, to_top: str = "") -> str:
    button = f'<a class="button run" href="{to_top}lab/index.html?path={path}">{label}</a>'
    return f'{button}<span class="small-screen">Running the course needs a larger screen.</span>'


def output_markdown(output: Json) -> str:
    """Empty for a widget: the output after it is its picture."""
    forms = {kind: "".join(value) for kind, value in output.get("data", {}).items()}
    if "text/html" in forms:
        return _fenced("{raw} html", f'<div class="output">{forms["text/html"]}</div>')
    if "text/markdown" in forms:
        return _fenced("{container} output", forms["text/markdown"])
    if "image/png" in forms:
        image = f'<img alt="A picture" src="data:image/png;base64,{forms["image/png"]}">'
        return _fenced("{raw} html", f'<div class="output">{image}</div>')
    return _printed(forms.get("text/plain", ""))


def _blocks(cells: list[Json]) -> Iterator[str]:
    for cell in cells:
        source = source_of(cell)
        if cell["cell_type"] == "markdown":
            if cell.get("id", "").endswith("-task"):
                yield f"({cell['id']})="
            is_answer = cell["metadata"].get("nbgrader", {}).get("solution")
            yield _fenced("{container} written-answer", source) if is_answer else source
        elif cell["cell_type"] == "code" and source.strip():
            yield _fenced("{code-block} ipython3", f":force:\n\n{source}")
            # A kernel sends printed text in pieces. Warnings, on stderr, are about the builder.
            for stream, outputs in groupby(cell["outputs"], lambda output: output.get("name")):
                if stream == "stdout":
                    yield _printed("".join("".join(output["text"]) for output in outputs))
                elif stream is None:
                    yield from map(output_markdown, outputs)


def _printed(text: str) -> str:
    text = _TERMINAL_COLOURS.sub("", text).strip("\n")
    html = f'<div class="output"><pre>{escape(text)}</pre></div>'
    return _fenced("{raw} html", html) if text else ""


def _fenced(info: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{info}\n{text}\n{fence}"
