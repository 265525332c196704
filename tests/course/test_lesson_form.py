import json
import re

import pytest

from autograder.course import LESSONS, lessons
from autograder.notebooks.assignments import assignments, source_of

IDS = [lesson.id for lesson in lessons()]


def cells_in(lesson_id):
    return json.loads((LESSONS / f"{lesson_id}.ipynb").read_bytes())["cells"]


def prose_of(lesson_id):
    cells = cells_in(lesson_id)
    return "\n\n".join(source_of(cell) for cell in cells if cell["cell_type"] == "markdown")


def name_of(number):
    title = lessons()[number].title
    return f"{number}: {title[0].lower()}{title[1:]}"


@pytest.mark.parametrize("number", range(1, len(IDS)))
def test_a_lesson_opens_with_its_title_its_time_and_its_imports(number):
    title, setup, *rest = cells_in(IDS[number])
    time = r"Going deeper: about \d+ minutes"
    if lessons()[number].core:
        time = r"Core track: about \d+ minutes\. Going deeper: about \d+ more"
    assert re.match(rf"# Lesson {name_of(number)}\n\n\*{time}\.\*\n", source_of(title))
    assert setup["id"] == "setup"
    code = "\n".join(source_of(cell) for cell in rest if cell["cell_type"] == "code")
    assert re.findall(r"^(?:import|from) .*", code, re.MULTILINE) == []


@pytest.mark.parametrize("number", range(len(IDS)))
def test_a_lesson_leads_to_its_assignment_and_the_next_lesson(number):
    prose = prose_of(IDS[number])
    if number > 0:
        assert f"**Now do [assignment {number}](../exercises/{IDS[number]}/" in prose
    if number + 1 < len(IDS):
        assert prose.endswith(f"go on to [lesson {name_of(number + 1)}]({IDS[number + 1]}.ipynb).")


@pytest.mark.parametrize("number", range(1, len(IDS)))
def test_an_assignment_ends_with_a_link_onwards(number):
    last = json.loads(assignments()[IDS[number]].notebook.read_bytes())["cells"][-1]
    onward = [*(f"lessons/{each}.ipynb" for each in IDS), "course-map.md"][number + 1]
    assert f"](../../{onward})" in source_of(last)


@pytest.mark.parametrize("lesson_id", IDS)
def test_a_lesson_links_only_to_what_every_learner_has(lesson_id):
    assert re.findall(r"\]\(\.\./(?!exercises/|course-map\.md)[^)]*", prose_of(lesson_id)) == []


@pytest.mark.parametrize("lesson_id", IDS)
def test_every_prediction_has_an_answer(lesson_id):
    prose = prose_of(lesson_id)
    assert prose.count("**Predict.**") == prose.count("<summary>Answer</summary>\n\n") >= 2
