import json

import pytest
from support.notebooks import ASSIGNMENT, FLAGSHIP, RIGHT, STARTER, Notebook, code

from autograder.course import LESSONS
from autograder.notebooks import parsing
from autograder.notebooks.assignments import assignments
from autograder.notebooks.submission import Unreadable, read_submission, submissions_in

CHECK = f"{FLAGSHIP}-check"
SOLVED = json.dumps(Notebook().json).encode()


def notebook_of(*cells):
    return json.dumps({"cells": cells}).encode()


@pytest.mark.parametrize("assignment", assignments().values(), ids=lambda each: each.id)
def test_the_courses_own_notebook_needs_no_repair(assignment):
    read = read_submission(assignment.notebook, assignment.id)
    assert (read.exercise_ids, read.repairs) == (assignment.exercise_ids, [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (SOLVED[:2000], "truncated"),
        (b"<html>A notebook, printed</html>", "not a notebook"),
        (b"%PDF-1.7\n\xe2\xe3\xcf\xd3", "not a notebook"),
        (b"[1, 2]", "not a notebook"),
        (b'{"cells": 3}', "not a notebook"),
        (b"[" * 100_000, "not a notebook"),
        (notebook_of(code("x = 1"), None), "cell 2 is damaged"),
        (notebook_of(code([1])), "cell 1 is damaged"),
        (notebook_of(code("x = 1")), "no course exercise"),
        (notebook_of(), "no course exercise"),
        (notebook_of(*[code("")] * 2001), "too large"),
        (notebook_of(code("#" * 1_000_001)), "too large"),
        ((LESSONS / f"{ASSIGNMENT}.ipynb").read_bytes(), "a lesson"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_one_line_with_the_cause(tmp_path, data, cause):
    (path := tmp_path / "work.ipynb").write_bytes(data)
    with pytest.raises(Unreadable, match=cause) as caught:
        read_submission(path)
    assert str(caught.value).splitlines() == [f"{path}: {caught.value.cause}"]


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(Unreadable, match="no such file"):
        read_submission(path := tmp_path / "work.ipynb")
    with path.open("wb") as file:
        file.truncate(parsing.LARGEST_FILE + 1)
    with pytest.raises(Unreadable, match="over 64 MB"):
        read_submission(path)


@pytest.mark.parametrize("notebook", [Notebook(), Notebook().strip()])
def test_another_assignments_notebook_is_named(tmp_path, notebook):
    with pytest.raises(Unreadable, match=f"belongs to assignment {ASSIGNMENT}, not 03-cost"):
        read_submission(notebook.save(tmp_path), "03-cost")


@pytest.mark.parametrize("stripped", [False, True])
def test_parts_from_earlier_assignments_do_not_change_which_one_it_is(tmp_path, stripped):
    notebook = Notebook("11-your-agent").write("my-parts", "def window_size(usage): ...")
    path = (notebook.strip() if stripped else notebook).save(tmp_path)
    assert read_submission(path).exercise_ids == ["your-agent"]


@pytest.mark.parametrize(
    ("notebook", "repair"),
    [
        (Notebook().duplicate(FLAGSHIP), "fake-isolation was duplicated"),
        (Notebook().strip(), "no nbgrader metadata"),
        (Notebook().delete(CHECK), "check cell of fake-isolation was deleted"),
        (Notebook().delete("setup"), "setup was deleted"),
        (Notebook().write("setup", "import os"), "setup was changed"),
        (Notebook().write(FLAGSHIP, STARTER).add_below(CHECK, RIGHT), "below its check"),
        (Notebook().write(FLAGSHIP, "").add_below(CHECK, RIGHT), "below its check"),
        (Notebook().add_below(CHECK, STARTER), "The better result counts"),
        (Notebook().turn_into("raw", FLAGSHIP), "is a raw cell. It ran as code"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_repair_is_reported_once(tmp_path, notebook, repair):
    (reported,) = read_submission(notebook.save(tmp_path)).repairs
    assert repair in reported


def test_a_renamed_file_with_a_bom_reads_the_same(tmp_path):
    clean = read_submission(Notebook().save(tmp_path))
    read = read_submission(Notebook().save(tmp_path, "Untitled (1).txt", "utf-8-sig"))
    assert (read.assignment, read.cells) == (ASSIGNMENT, clean.cells)
    assert ["BOM" in repair for repair in read.repairs] == [True]


def test_cells_are_normalised(tmp_path):
    notebook = Notebook()
    odd = {"cell_type": "code", "id": 7, "metadata": {"nbgrader": 1}, "outputs": ["long"]}
    notebook.cells.append({**odd, "source": ["a = 1\r\n", "# \ud83d"]})
    last = read_submission(notebook.save(tmp_path)).cells[-1]
    assert last == {
        "cell_type": "code",
        "id": "",
        "source": "a = 1\n# ?",
        "metadata": {},
        "printed": "",
    }


def test_deleted_exercises_still_belong_to_a_notebook_but_not_to_a_script(tmp_path):
    notebook = read_submission(Notebook().delete(FLAGSHIP, CHECK).save(tmp_path))
    assert notebook.exercise_ids == assignments()[ASSIGNMENT].exercise_ids
    (script := tmp_path / "answer.py").write_text(RIGHT, encoding="utf-8-sig", newline="\r\n")
    assert read_submission(script).exercise_ids == [FLAGSHIP]


def test_of_a_course_folder_only_the_exercises_are_read(tmp_path):
    wanted = Notebook().save(tmp_path, "exercises/02/work.ipynb")
    for name in ("solutions/02", "lessons", "exercises/02/.ipynb_checkpoints"):
        Notebook().save(tmp_path / name)
    (wanted.parent / "Untitled.ipynb").write_bytes(notebook_of(code("x = 1")))
    assert [each.path for each in submissions_in(tmp_path)] == [wanted]
