import ast
import graphlib
import subprocess
import sys

from cleanwindow.material import COURSE


def imports():
    """The project's modules that each of them imports, wherever in the file it does so."""
    paths = {
        ".".join(path.relative_to(COURSE).with_suffix("").parts).removesuffix(".__init__"): path
        for package in ("autograder", "cleanwindow")
        for path in (COURSE / package).rglob("*.py")
    }
    return {
        module: {
            f"{node.module}.{name.name}" if f"{node.module}.{name.name}" in paths else node.module
            for node in ast.walk(ast.parse(path.read_bytes()))
            if isinstance(node, ast.ImportFrom)
            for name in node.names
        }.intersection(paths)
        for module, path in paths.items()
    }


def test_imports_run_one_way():
    graph = imports()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)
    from_cleanwindow = set().union(
        *(graph[each] for each in graph if each.startswith("cleanwindow"))
    )
    assert [each for each in from_cleanwindow if each.startswith("autograder")] == []


def test_a_check_needs_none_of_the_slow_imports():
    code = (
        "import sys; from autograder.judging.exercise import exercise_ids, exercise_named;"
        "list(map(exercise_named, exercise_ids())); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = {"ipywidgets", "jsonschema", "matplotlib", "nbformat", "nbgrader", "pytest"}
    assert slow.intersection(loaded) == set()
