"""The book: gathers its sources in one folder, laid out as in a checkout, and runs Sphinx."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from autograder.course import COURSE, MAP_PAGE, Lesson, core_hours, lessons
from autograder.judging.exercise import exercise_named
from autograder.site.notebooks import run_lesson, write_notebooks
from autograder.site.pages import lab_link, output_markdown
from cleanwindow.errors import UserError

_THEME = Path(__file__).with_name("theme")
_PICTURE_CELL = "three-ways"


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
    pictured, picture = _picture(source)
    for name in ("index.md", MAP_PAGE):
        page = templates.get_template(f"{name}.jinja").render(
            lessons=lessons(),
            core_hours=core_hours(),
            exercise_named=exercise_named,
            manual=_manual(source),
            picture=picture,
            pictured=pictured,
            lab_link=lab_link,
        )
        (source / name).write_text(page, encoding="utf-8")
    run_sphinx(source, destination)


def _manual(source: Path) -> list[str]:
    """In the order of the table that ends the README."""
    readme = (source / "README.md").read_text(encoding="utf-8")
    pages = sorted(f"docs/{path.name}" for path in source.glob("docs/*.md"))
    return sorted(pages, key=lambda page: (page not in readme, readme.rfind(page)))


def _picture(source: Path) -> tuple[Lesson, str]:
    for lesson in lessons():
        for cell in json.loads((source / lesson.notebook).read_bytes())["cells"]:
            if cell.get("id") == _PICTURE_CELL and cell.get("outputs"):
                return lesson, output_markdown(cell["outputs"][-1])
    raise UserError(f"The front page needs a lesson with the cell {_PICTURE_CELL}.")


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
