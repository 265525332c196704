import json
import re
from itertools import pairwise

import pytest

from autograder.course import COURSE, MAP_PAGE, lessons
from autograder.notebooks.assignments import source_of
from autograder.notebooks.cells import grade_id_of

every_lesson = pytest.mark.parametrize("lesson", lessons(), ids=lambda each: each.id)
every_assignment = pytest.mark.parametrize(
    "lesson", [each for each in lessons() if each.exercises], ids=lambda each: each.id
)


def cells_in(notebook):
    return json.loads((COURSE / notebook).read_bytes())["cells"]


def prose_of(notebook):
    cells = cells_in(notebook)
    return "\n\n".join(source_of(cell) for cell in cells if cell["cell_type"] == "markdown")


@every_lesson
def test_a_lesson_opens_with_the_title_and_the_times_of_course_toml(lesson):
    title, times, *_ = prose_of(lesson.notebook).split("\n\n")
    assert lesson.title.lower() in title.lower()
    assert re.findall(r"Lesson (\d+)", title) in ([], [str(lesson.number)])
    listed = [each for each in (lesson.core_minutes, lesson.deeper_minutes) if each]
    assert list(map(int, re.findall(r"\d+", times))) == listed
    assert ("core" in times.lower()) == lesson.core


@every_assignment
def test_a_task_has_the_time_and_the_track_of_course_toml(lesson):
    cells = {grade_id_of(cell): source_of(cell) for cell in cells_in(lesson.solution)}
    for exercise in lesson.exercises:
        facts = re.search(r"^\*\d+ points.*", cells[f"{exercise.id}-task"], re.MULTILINE)[0]
        assert f" {exercise.minutes} minutes" in facts, exercise.id
        assert ("core" in facts) == exercise.core, exercise.id


@every_assignment
def test_each_part_of_a_lesson_has_its_imports_in_its_first_code_cell(lesson):
    is_first = True
    for cell in cells_in(lesson.notebook):
        if cell["cell_type"] == "code":
            assert is_first or not re.search(r"(?m)^(import|from) ", source_of(cell)), cell["id"]
            is_first = False
        elif "## Going deeper" in source_of(cell):
            is_first = True


def last_link(text):
    return re.findall(r"\]\((?:[./\w-]*/)?([\w-]+\.(?:ipynb|md))\)", text)[-1]


def onwards_from(lesson):
    """The map will do, so that a lesson can be added with no change to the one before it."""
    return [MAP_PAGE, *(f"{b.id}.ipynb" for a, b in pairwise(lessons()) if a == lesson)]


@every_lesson
def test_a_lesson_leads_to_its_assignment_and_onwards(lesson):
    prose = prose_of(lesson.notebook)
    if lesson.exercises:
        assert f"](../{lesson.assignment})" in prose
        skipping = [f"{each.id}.ipynb" for each in lessons()[lessons().index(lesson) + 2 :]]
        on_the_core_track = [f"{each.id}.ipynb" for each in lessons() if each.core]
        assert last_link(prose) not in set(skipping).difference(on_the_core_track)
    else:
        assert last_link(prose) in onwards_from(lesson)


@every_assignment
def test_an_assignment_ends_with_a_link_onwards(lesson):
    assert last_link(source_of(cells_in(lesson.solution)[-1])) in onwards_from(lesson)


@every_lesson
def test_a_lesson_links_only_to_what_every_learner_has(lesson):
    prose = prose_of(lesson.notebook)
    assert re.findall(r"\]\(\.\./(?!docs/|exercises/|course-map\.md)[^)]*", prose) == []


@every_lesson
def test_every_prediction_has_an_answer(lesson):
    prose = prose_of(lesson.notebook)
    assert prose.count("**Predict.**") == prose.count("<summary>Answer</summary>\n\n")
