import json
import re

import pytest
from support.bank import EXERCISE_IDS

from autograder import check
from autograder.course import COURSE, MAP_PAGE, lessons
from autograder.course_map import course_map, write_page
from autograder.judging.exercise import exercise_ids, exercise_named
from autograder.learner import answers, launcher
from autograder.learner.checks import CheckFailed
from autograder.learner.copying import copy_course

WELCOME = lessons()[0].notebook


@pytest.fixture
def course(tmp_path, monkeypatch):
    copy_course(COURSE, tmp_path)
    monkeypatch.chdir(tmp_path / "lessons")
    return tmp_path


def record(course, exercise_id, score=None):
    path = course / ".clean-window" / "progress" / f"{exercise_id}.json"
    path.parent.mkdir(exist_ok=True)
    score = exercise_named(exercise_id).max_score if score is None else score
    path.write_text(json.dumps({"format": 1, "score": score}))


def words_of(course):
    page = (course / MAP_PAGE).read_text(encoding="utf-8")
    return re.sub(r"\[|\]\(.*?\)|\*", "", page).replace("&nbsp;", " ")


def test_it_lists_every_lesson_and_exercise(course):
    assert sorted(re.findall(r"○ (\S+) 0/", repr(course_map()))) == sorted(exercise_ids())


def test_it_counts_as_the_readme_does(course):
    record(course, "warm-up")
    count = re.search(r"(\d+) graded exercises", (COURSE / "README.md").read_text("utf-8"))[1]
    assert repr(course_map()).endswith(f"\n0 of {count} exercises passed.")


@pytest.mark.parametrize("folder", ["lessons", "exercises/01-window", "."])
def test_its_links_lead_to_notebooks_from_wherever_it_runs(course, folder, monkeypatch):
    monkeypatch.chdir(course / folder)
    links = re.findall(r'href="([^"#]+)(?:#cell-id=([^"]+))?"', course_map()._repr_html_())
    assert len(links) == len(lessons()) + len(exercise_ids())
    for notebook, cell in links:
        cells = json.loads((course / folder / notebook).read_bytes())["cells"]
        assert cell in ["", *(each["id"] for each in cells)]


def test_a_check_brings_it_up_to_date(course):
    assert "○ warm-up 0/1" in repr(course_map())

    pass_back = "".join
    with pytest.raises(CheckFailed):
        check("warm-up")
    assert "◐ warm-up 0/1" in repr(course_map())
    assert "◐ warm-up 0/1" in words_of(course)

    pass_back = list.pop  # noqa: F841  check() reads it from this frame.
    check("warm-up")
    assert "✓ warm-up 1/1" in repr(course_map())
    assert "✓ warm-up 1/1" in words_of(course)


@pytest.mark.parametrize(
    ("passed", "advice"),
    [
        ([], "Next step: read lesson 1: The window is a budget, then do agent-loop.\n\n|"),
        (["agent-loop"], "then do fake-isolation.\n\nOr go on with window-size, in assignment 1."),
        (
            ["agent-loop", "fake-isolation", "isolate-or-not"],
            "Next step: read lesson 4: Briefs, the way in and lesson 7: ",
        ),
        (
            ["agent-loop", "fake-isolation", "isolate-or-not", "handoff"],
            "finished the core track. The rest goes deeper, in any order.\n\n"
            "Next step: go on with window-size",
        ),
        (EXERCISE_IDS[:2], "Next step: read lesson 2: Clean window in, summary out, then do fake"),
        (
            EXERCISE_IDS[1:3],
            "go on with agent-loop, in assignment 1.\n\n"
            "Or go on with dispatch-tool, in assignment 2.",
        ),
        (EXERCISE_IDS, "You have finished the course."),
    ],
)
def test_it_opens_with_the_next_step(course, passed, advice):
    for each in passed:
        record(course, each)
    write_page(course)
    assert f"# Clean Window: {len(passed)} of 23 exercises passed" in words_of(course)
    assert advice in words_of(course)


def test_it_says_when_the_saved_notebook_lacks_an_answer_that_passed(course):
    answers.keep(course, "window-size", "def window_size(usage):\n    return 1\n")
    write_page(course, look_for_unsaved=True)
    assert "does not have the code that passed window-size" in words_of(course)

    path = course / "exercises/01-window/01-window-exercises.ipynb"
    notebook = json.loads(path.read_bytes())
    source = "%%time\n# Mine.\ndef window_size(usage): return 1"
    notebook["cells"].append({"cell_type": "code", "source": source})
    path.write_text(json.dumps(notebook))
    write_page(course, look_for_unsaved=True)
    assert "does not have" not in words_of(course)


@pytest.fixture
def opened(monkeypatch):
    pages = []
    monkeypatch.setattr(launcher, "open_jupyterlab", lambda _, page, *a, **k: pages.append(page))
    return pages


@pytest.mark.slow
def test_the_course_opens_at_the_welcome_and_later_at_the_map(course, opened):
    launcher.main([str(course)])
    (course / WELCOME).write_text("a saved copy of an earlier release")
    record(course, "agent-loop")
    launcher.main([str(course)])
    assert opened == [WELCOME, MAP_PAGE]
    assert "1 of 23" in words_of(course)


def test_a_handout_opens_at_its_latest_instructions_and_gains_nothing(tmp_path, opened):
    pages = ["START-HERE-01-window.md", "START-HERE-02-isolation.md"]
    for name in pages:
        (tmp_path / name).touch()
    assert launcher.main([str(tmp_path)]) == 0
    assert opened == pages[-1:]
    assert sorted(path.name for path in tmp_path.iterdir()) == pages
