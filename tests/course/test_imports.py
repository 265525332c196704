import ast
import pkgutil
import re
import subprocess
import sys
import typing
from types import FunctionType

from autograder.course import COURSE, lessons

LISTED = {f"lesson{each.id}".replace("-", "_") for each in lessons()}
SOURCES = [
    path
    for package in ("autograder", "cleanwindow")
    for path in (COURSE / package).rglob("*.py")
    if path.parents[1] != COURSE / "autograder" / "exercises" or path.parent.name in LISTED
]


def test_a_check_needs_none_of_the_slow_imports():
    code = (
        "import sys; from autograder.judging.exercise import exercise_ids, exercise_named;"
        "list(map(exercise_named, exercise_ids())); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = {"ipywidgets", "jsonschema", "matplotlib", "nbformat", "nbgrader", "pytest"}
    assert slow.intersection(loaded) == set()


def names_from_the_sdk():
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.ImportFrom(module=str(module)) if module.split(".")[0] == "anthropic":
                    yield from (f"{module}.{each.name}" for each in node.names)
                case ast.Import():
                    yield from (e.name for e in node.names if e.name.startswith("anthropic."))
                case ast.Attribute(value=ast.Name(id="anthropic")):
                    yield f"anthropic.{node.attr}"


def test_only_public_classes_and_functions_come_from_the_sdk():
    """A minor release may move what is private, and may change aliases and other static types."""
    names = set(names_from_the_sdk())
    assert "anthropic.Anthropic" in names
    for name in names:
        assert re.fullmatch(r"anthropic(\.types|\.resources\.beta)?\.[A-Za-z]\w+", name)
        value = pkgutil.resolve_name(name)
        assert isinstance(value, type | FunctionType) and not typing.is_typeddict(value), name


def test_live_mode_loads_only_when_it_is_asked_for():
    code = """
import sys
import cleanwindow.testing.plugin, cleanwindow.views.window_view, autograder.cli
from autograder.judging.exercise import exercise_ids, exercise_named
from autograder.judging.observe import observe

for each in exercise_ids():
    exercise_named(each)
assert "evidence" in observe(exercise_named("dispatch-tool"), {"run_main_agent": print}, 0)
client = cleanwindow.connect()
cleanwindow.run_loop(client, [{"role": "user", "content": "Hello"}], cleanwindow.Toolset())
assert cleanwindow.ledger_of(client).replies
assert "cleanwindow.live" not in sys.modules
assert cleanwindow.live.spending().dollars == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True)
