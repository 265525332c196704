import json

import pytest
from support.class_notebooks import StudentNotebook
from support.course_folder import ASSIGNMENT, NOTEBOOK, collect, enter_course
from support.notebooks import FLAGSHIP

from autograder.course import LESSONS


def saved(notebook):
    return json.dumps(notebook.json).encode()


def edited_lesson():
    lesson = json.loads((LESSONS / f"{ASSIGNMENT}.ipynb").read_bytes())
    lesson["cells"][0]["source"] = "# My notes"
    lesson["cells"].append({"cell_type": "code", "source": "def run_subagent(): ..."})
    return json.dumps(lesson).encode()


@pytest.mark.parametrize(
    "other",
    [
        saved(StudentNotebook()),
        saved(StudentNotebook().strip()),
        saved(
            StudentNotebook()
            .add_below("setup", f"hint('{FLAGSHIP}')")
            .add_prose_below("title", "Zoë")
        ),
        edited_lesson(),
    ],
    ids=["starter", "stripped starter", "starter that was looked at", "lesson"],
)
@pytest.mark.parametrize("file_ids", [(1, 2), (2, 1)])
def test_the_solved_notebook_is_taken_whatever_came_with_it(tmp_path, monkeypatch, other, file_ids):
    course, solved = enter_course(tmp_path, monkeypatch), saved(StudentNotebook().solve())
    collect({f"e_501_{file_ids[0]}_mine.ipynb": solved, f"e_501_{file_ids[1]}_{NOTEBOOK}": other})
    assert course.submitted_notebook("007", ASSIGNMENT).read_bytes() == solved


def test_a_starter_uploaded_later_does_not_replace_the_work(tmp_path, monkeypatch, capsys):
    course, solved = enter_course(tmp_path, monkeypatch), saved(StudentNotebook().solve())
    collect({f"e_501_1_{NOTEBOOK}": solved})
    collect({f"e_501_2_{NOTEBOOK}": saved(StudentNotebook())})
    assert course.submitted_notebook("007", ASSIGNMENT).read_bytes() == solved
    assert "has the untouched starter" in capsys.readouterr().out
