import json
import re

import nbformat
import pytest
from nbclient import NotebookClient
from support.bank import EXERCISE_IDS
from support.released import released_texts

from autograder.course import COURSE, MAP_PAGE, SOLUTIONS, lessons
from autograder.judging.exercise import exercise_named
from autograder.notebooks.assignments import CHECK_SUFFIX, assignments, source_of
from autograder.notebooks.cells import grade_id_of

LESSON_FILES = [COURSE / lesson.notebook for lesson in lessons()]
SOLUTION_FILES = [assignment.notebook for assignment in assignments().values()]


def short(path):
    return path.relative_to(COURSE).as_posix()


def cells_of(path):
    return json.loads(path.read_bytes())["cells"]


@pytest.mark.parametrize("path", LESSON_FILES + SOLUTION_FILES, ids=short)
def test_it_runs_offline_from_the_top_and_a_lesson_then_in_reverse(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    no_network = (
        "import sys\n"
        "def _refuse(event, _):\n"
        "    assert event not in ('socket.connect', 'socket.getaddrinfo'), event\n"
        "sys.addaudithook(_refuse)"
    )
    if path in LESSON_FILES:
        code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
        notebook.cells += map(nbformat.v4.new_code_cell, reversed(code))
    notebook.cells.insert(0, nbformat.v4.new_code_cell(no_network))
    (tmp_path / "lessons").mkdir()
    resources = {"metadata": {"path": tmp_path / "lessons"}}
    NotebookClient(notebook, timeout=300, resources=resources).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert outputs
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []


@pytest.mark.parametrize("path", LESSON_FILES + SOLUTION_FILES, ids=short)
def test_it_names_no_model_id_and_its_links_lead_somewhere(path):
    for cell in cells_of(path):
        if cell["cell_type"] == "code":
            assert not re.search(r"claude-(sonnet|opus|haiku)", source_of(cell))
        else:
            for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", source_of(cell)):
                target = (path.parent / link).resolve()
                assert target.exists() or target == COURSE / MAP_PAGE, link


@pytest.mark.parametrize("assignment", assignments().values(), ids=lambda each: each.id)
def test_an_assignment_agrees_with_its_judges(assignment):
    cells = {grade_id_of(cell): cell for cell in cells_of(assignment.notebook)}
    for exercise_id in assignment.exercise_ids:
        check_cell = cells[exercise_id + CHECK_SUFFIX]
        points = exercise_named(exercise_id).max_score
        assert source_of(check_cell) == f'check("{exercise_id}")'
        assert check_cell["metadata"]["nbgrader"]["points"] == points
        assert f"*{points} points" in source_of(cells[f"{exercise_id}-task"])
    assert all("Rubric" in source_of(cells[name]) for name in cells if name.endswith("-written"))


def test_exercises_share_no_names():
    names = [name for each in EXERCISE_IDS for name in exercise_named(each).names]
    assert len(names) == len(set(names))


def test_exercises_is_what_solutions_generates():
    assert len(released_texts()) == len(SOLUTION_FILES)
    for path, text in released_texts().items():
        committed, fresh = json.loads(path.read_bytes()), json.loads(text)
        # The stamp outlasts a learner's answers, so solving one in the checkout breaks nothing.
        stamps = [each["metadata"]["clean_window"] for each in (committed, fresh)]
        assert stamps[0] == stamps[1], f"Run python -m autograder.release for {short(path)}"


def test_released_notebooks_hold_no_answers():
    for assignment in assignments().values():
        text = released_texts()[COURSE / "exercises" / assignment.notebook.relative_to(SOLUTIONS)]
        assert not re.search("SOLUTION|# starter:|Rubric|model-written answer", text)
        cells = {cell["id"]: source_of(cell) for cell in json.loads(text)["cells"]}
        for exercise_id in assignment.exercise_ids:
            assert cells[exercise_id] == assignment.starter(exercise_id)
            assert cells[exercise_id] != assignment.solutions[exercise_id]
