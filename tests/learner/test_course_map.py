import re

import pytest

from autograder import check
from autograder.course_map import TITLES, course_map
from autograder.judging.exercise import exercise_ids
from autograder.learner.checks import CheckFailed
from cleanwindow.material import COURSE, LESSONS


@pytest.fixture
def course(tmp_path, monkeypatch):
    (tmp_path / "lessons").mkdir()
    monkeypatch.chdir(tmp_path / "lessons")
    return tmp_path


def links_in(view):
    return re.findall(r'href="([^"]+)"', view._repr_html_())


def test_it_lists_every_lesson_and_exercise(course):
    assert list(TITLES) == sorted(path.stem for path in LESSONS.glob("[0-9]*.ipynb"))
    assert sorted(re.findall(r"○ (\S+) 0/", repr(course_map()))) == sorted(exercise_ids())


@pytest.mark.parametrize("folder", ["lessons", "exercises/01-window", "."])
def test_its_links_lead_to_notebooks_from_wherever_it_runs(folder, monkeypatch):
    monkeypatch.chdir(COURSE / folder)
    links = links_in(course_map())
    assert len(links) > len(TITLES)
    assert [link for link in links if not (COURSE / folder / link).is_file()] == []


def test_it_follows_the_best_score(course):
    assert "○ warm-up 0/1" in repr(course_map())

    pass_back = "".join
    with pytest.raises(CheckFailed):
        check("warm-up")
    assert "◐ warm-up 0/1" in repr(course_map())

    pass_back = list.pop  # noqa: F841  check() reads it from this frame.
    check("warm-up")
    assert "✓ warm-up 1/1" in repr(course_map())
    assert "1/1" in course_map()._repr_html_()
    assert repr(course_map()).splitlines()[-1].startswith("1 of ")
