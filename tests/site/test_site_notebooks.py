"""What the builder's own files and settings can do to the published notebooks: nothing."""

import json
import shutil
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from autograder.course import COURSE, lessons
from autograder.site import notebooks
from autograder.site.pages import page_of
from cleanwindow.errors import UserError
from cleanwindow.projects.scratch import write_files


def lesson_of(folder, *sources):
    path = folder / "lessons" / "01-lesson.ipynb"
    path.parent.mkdir()
    nbformat.write(new_notebook(cells=list(map(new_code_cell, sources))), path)
    return path


def test_work_in_the_checkout_is_not_published(tmp_path, monkeypatch):
    mine, lesson = tmp_path / "mine", next(each for each in lessons() if each.exercises)
    for name in ("lessons", f"exercises/{lesson.id}", f"solutions/{lesson.id}"):
        shutil.copytree(COURSE / name, mine / name)
    for path in (mine / lesson.notebook, mine / lesson.assignment):
        notebook = nbformat.read(path, as_version=4)
        cell = next(cell for cell in notebook.cells if cell.cell_type == "code")
        cell.outputs = [new_output("stream", text="PRIVATE")]
        cell.source += "# PRIVATE" if "exercises" in path.name else ""
        nbformat.write(notebook, path)
    monkeypatch.setattr(notebooks, "COURSE", mine)
    monkeypatch.setattr(notebooks.release, "read_lessons", lambda _: [lesson])

    notebooks.write_notebooks(tmp_path / "site")

    for name in (lesson.notebook, lesson.assignment):
        text = (tmp_path / "site" / name).read_text(encoding="utf-8")
        assert [word for word in ("PRIVATE", "SOLUTION", "Rubric") if word in text] == []


@pytest.mark.slow
@pytest.mark.usefixtures("site_extra")
def test_a_lesson_runs_apart_from_the_builder(tmp_path, monkeypatch):
    other_kernel = {"argv": ["no-such-python"], "display_name": "Other", "language": "python"}
    settings = {
        "ipython/profile_default/startup/mine.py": "MINE = 1",
        "jupyter/kernels/python3/kernel.json": json.dumps(other_kernel),
    }
    write_files(tmp_path, settings)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    path = lesson_of(
        tmp_path,
        "import os, sys; print('ANTHROPIC_API_KEY' in os.environ, 'MINE' in globals())",
        "open('left-behind', 'w').close(); print(os.getcwd(), os.path.expanduser('~'), sys.prefix)",
    )
    monkeypatch.chdir(path.parent)

    notebooks.run_lesson(path)

    cells = nbformat.read(path, as_version=4).cells
    printed = ["".join(output.text for output in cell.outputs) for cell in cells]
    assert printed == ["False False\n", "… … …\n"]
    assert sys.prefix not in path.read_text(encoding="utf-8")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.slow
@pytest.mark.usefixtures("site_extra")
def test_a_lesson_that_fails_is_named_in_one_line(tmp_path):
    with pytest.raises(UserError, match=r"^lessons/01-lesson.ipynb did not run. ValueError: one$"):
        notebooks.run_lesson(lesson_of(tmp_path, "raise ValueError('one\\ntwo')"))


def test_printed_text_stays_text_in_one_block():
    outputs = [
        new_output("stream", text="<b>\n```\n"),
        new_output("stream", text="\x1b[31mred\x1b[0m\n"),
        new_output("stream", name="stderr", text="a warning"),
    ]
    cells = [new_markdown_cell("# Title"), new_code_cell("run()", outputs=outputs)]
    page = page_of(new_notebook(cells=cells), "lessons/00-welcome.ipynb")
    block = '````{raw} html\n<div class="output"><pre>&lt;b&gt;\n```\nred</pre></div>\n````'
    assert page.endswith(block)
