"""The book: gathers its sources in one folder, laid out as in a checkout, and runs Sphinx."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from autograder.course import COURSE, MAP_PAGE, lessons
from autograder.errors import UserError
from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import assignments
from autograder.site.notebooks import run_lesson, write_notebooks
from autograder.site.pages import lab_link, output_markdown

_THEME = Path(__file__).with_name("theme")
_PICTURE_LESSON, _PICTURE_CELL = "02-isolation", "three-ways"


def build_book(destination: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch)
        write_notebooks(source)
        for lesson in lessons():
            print(f"Running lesson {lesson.id}", flush=True)
            run_lesson(source / lesson.notebook)
        print("Writing the book", flush=True)
        write_book(source, destination)


def write_book(source: Path, destination: Path) -> None:
    """`source` holds the notebooks, with their outputs. The other pages are added to it."""
    shutil.copytree(COURSE / "docs", source / "docs", ignore=shutil.ignore_patterns(".*"))
    for name in ("README.md", "CHANGELOG.md"):
        shutil.copyfile(COURSE / name, source / name)
    templates = Environment(
        loader=FileSystemLoader(_THEME), undefined=StrictUndefined, trim_blocks=True
    )
    for name in ("index.md", MAP_PAGE):
        page = templates.get_template(f"{name}.jinja").render(
            titles={lesson.id: lesson.title for lesson in lessons()},
            core=[
                each.id for lesson in lessons() for each in (lesson, *lesson.exercises) if each.core
            ],
            assignments=assignments(),
            exercise_named=exercise_named,
            manual=_manual(source),
            picture=_picture(source),
            lab_link=lab_link,
        )
        (source / name).write_text(page, encoding="utf-8")
    run_sphinx(source, destination)


def _manual(source: Path) -> list[str]:
    """In the order of the table that ends the README."""
    readme = (source / "README.md").read_text(encoding="utf-8")
    pages = sorted(f"docs/{path.name}" for path in source.glob("docs/*.md"))
    return sorted(pages, key=lambda page: (page not in readme, readme.rfind(page)))


def _picture(source: Path) -> str:
    cells = json.loads((source / "lessons" / f"{_PICTURE_LESSON}.ipynb").read_bytes())["cells"]
    for cell in cells:
        if cell.get("id") == _PICTURE_CELL and cell.get("outputs"):
            return output_markdown(cell["outputs"][-1])
    raise UserError(f"The front page needs the cell {_PICTURE_CELL} of lesson {_PICTURE_LESSON}.")


def run_sphinx(source: Path, destination: Path) -> None:
    options = ["--quiet", "--no-color", "--conf-dir", _THEME, "--doctree-dir", source / ".doctrees"]
    done = subprocess.run(
        [sys.executable, "-P", "-X", "utf8", "-m", "sphinx", *map(str, options), ".", destination],
        cwd=source,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    # Sphinx's warnings are about pages that someone has edited, so name those as they know them.
    messages = done.stderr.replace(str(source.resolve()), str(COURSE))
    print(messages, end="", file=sys.stderr)
    if done.returncode:
        raise UserError("Sphinx could not write the book, for the reason above.")
