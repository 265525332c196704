import json
import re
from types import SimpleNamespace

import pytest
from support.bank import EXERCISE_IDS

from autograder import check
from autograder.course import COURSE, MAP_PAGE, lessons, read_lessons
from autograder.judging.exercise import exercise_ids, exercise_named
from autograder.learner import answers, launcher
from autograder.learner.copying import copy_course
from autograder.learner.course_map import write_page

WELCOME = lessons()[0].notebook


@pytest.fixture
def course(tmp_path, monkeypatch):
    copy_course(COURSE, tmp_path)
    monkeypatch.chdir(tmp_path / "lessons")
    return tmp_path


def record(course, exercise_id, score=None):
    path = course / ".clean-window" / "progress" / f"{exercise_id}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    score = exercise_named(exercise_id).max_score if score is None else score
    path.write_text(json.dumps({"format": 1, "score": score}))


def words_of(course):
    page = (course / MAP_PAGE).read_text(encoding="utf-8")
    return re.sub(r"\[|\]\(.*?\)|\*", "", page).replace("&nbsp;", " ")


def test_it_lists_every_lesson_and_exercise(course):
    write_page(course)
    assert sorted(re.findall(r"○ (\S+) 0/", words_of(course))) == sorted(exercise_ids())


def test_practice_is_not_counted(course):
    record(course, "warm-up")
    write_page(course)
    assert f": 0 of {len(EXERCISE_IDS)} exercises passed" in words_of(course)


def test_its_links_lead_to_notebooks(course):
    write_page(course)
    table = (course / MAP_PAGE).read_text(encoding="utf-8").partition("| Lesson |")[2]
    links = re.findall(r"\]\(([^)#]+)(?:#cell-id=([^)]+))?\)", table)
    assert len(links) == len(lessons()) + len(exercise_ids())
    for notebook, cell in links:
        cells = json.loads((course / notebook).read_bytes())["cells"]
        if cell:  # It passes the cells above it, so it must need none of them.
            (landing,) = (each for each in cells if each["id"] == cell)
            exec("".join(landing["source"]), {})


def test_a_check_brings_it_up_to_date(course):
    write_page(course)
    assert "○ warm-up 0/1" in words_of(course)

    record(course, "warm-up", 0)
    write_page(course)
    assert "◐ warm-up 0/1" in words_of(course)

    pass_back = list.pop  # noqa: F841  check() reads it from this frame.
    check("warm-up")
    assert "✓ warm-up 1/1" in words_of(course)


SMALL_COURSE = """lessons = [
{ id = "01-a", title = "A", core_minutes = 5, exercises = [{ id = "a1", minutes = 5, core = true }, { id = "a2", minutes = 5 }] },
{ id = "02-b", title = "B", core_minutes = 5, exercises = [{ id = "b1", minutes = 5 }] },
{ id = "03-c", title = "C", exercises = [{ id = "c1", minutes = 5 }] },
{ id = "04-d", title = "D", core_minutes = 5, exercises = [{ id = "d1", minutes = 5, core = true }] },
]"""  # noqa: E501


@pytest.mark.parametrize(
    ("passed", "advice"),
    [
        ([], "Next step: read lesson 1: A, then do a1, exercise 1 of assignment 1.\n\n|"),
        (["a1"], "Next step: read lesson 2: B and lesson 4: D, then do d1"),
        (["a1"], "\n\nOr go on with a2, exercise 2 of assignment 1."),
        (["a1", "b1"], "Next step: read lesson 4: D, then do d1"),
        (["a2"], "Next step: go on with a1, exercise 1 of assignment 1.\n\nOr read lesson 2: B"),
        (["a1", "d1"], "finished the core track. The rest goes deeper, in any order.\n\nNext"),
        (["a1", "a2", "b1", "c1", "d1"], "You have finished the course."),
    ],
)
def test_it_opens_with_the_next_step(tmp_path, monkeypatch, passed, advice):
    (tmp_path / "course.toml").write_text(SMALL_COURSE)
    listed = read_lessons(tmp_path / "course.toml")
    assignments = {each.id: SimpleNamespace(points=lambda _: 1) for each in listed}
    monkeypatch.setattr("autograder.learner.course_map.lessons", lambda: listed)
    monkeypatch.setattr("autograder.learner.course_map.assignments", lambda: assignments)
    for each in passed:
        record(tmp_path, each, 1)
    write_page(tmp_path)
    assert f"# Clean Window: {len(passed)} of 5 exercises passed" in words_of(tmp_path)
    assert advice in words_of(tmp_path)


@pytest.mark.parametrize("saved_as", [lessons()[1].assignment, "moved.ipynb", "a/b/moved.ipynb"])
def test_the_notice_of_a_kept_answer_stays_until_a_notebook_has_it(course, saved_as):
    def save(name):
        notebook = json.loads((COURSE / lessons()[1].solution).read_bytes())
        source = "%%time\n# Mine.\ndef window_size(usage): return 1"
        notebook["cells"].append({"cell_type": "code", "source": source})
        (course / name).parent.mkdir(parents=True, exist_ok=True)
        (course / name).write_text(json.dumps(notebook))

    answers.keep(course, "window-size", "def window_size(usage):\n    return 1\n")
    save("solutions/a.ipynb")
    save(".ipynb_checkpoints/a.ipynb")
    (course / "damaged.ipynb").write_text("window-size")
    pass_back = list.pop  # noqa: F841  check() reads it from this frame.
    check("warm-up")
    assert "does not have the code that passed window-size" in words_of(course)

    save(saved_as)
    check("warm-up")
    assert "does not have" not in words_of(course)


@pytest.fixture
def opened(monkeypatch):
    pages = []
    monkeypatch.setattr(launcher, "open_jupyterlab", lambda _, page, *a, **k: pages.append(page))
    return pages


def test_the_course_opens_at_the_welcome_and_later_at_the_map(course, opened):
    launcher.main([str(course)])
    (course / WELCOME).write_text("a saved copy of an earlier release")
    record(course, "agent-loop")
    launcher.main([str(course)])
    assert opened == [WELCOME, MAP_PAGE]
    assert f"1 of {len(EXERCISE_IDS)}" in words_of(course)


def test_a_handout_opens_at_its_latest_instructions_and_gains_nothing(tmp_path, opened):
    pages = ["START-HERE-01-window.md", "START-HERE-02-isolation.md"]
    for name in pages:
        (tmp_path / name).touch()
    assert launcher.main([str(tmp_path)]) == 0
    assert opened == pages[-1:]
    assert sorted(path.name for path in tmp_path.iterdir()) == pages
