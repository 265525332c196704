"""Finding a student's answers among rearranged cells."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.class_notebooks import PROSE, WRITTEN, StudentNotebook
from support.notebooks import FLAGSHIP, RIGHT

from autograder.notebooks.alignment import align, stray_prose
from autograder.notebooks.assignments import source_of

TASK = f"{WRITTEN}-task"


def slots_of(notebook):
    cells = [{"id": ""} | cell for cell in notebook.cells]
    return {slot.name: slot for slot in align(StudentNotebook().cells, cells)}


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda n: n, ""),
        (lambda n: n.write(WRITTEN, " \n"), ""),
        (lambda n: n.write(WRITTEN, PROSE), PROSE),
        (lambda n: n.write(WRITTEN, PROSE).duplicate(WRITTEN), PROSE),
        (lambda n: n.duplicate(WRITTEN, PROSE), PROSE),
        (lambda n: n.write(WRITTEN, "One.").add_prose_below(WRITTEN, "Two."), "One.\n\nTwo."),
        (lambda n: n.add_prose_below(TASK, PROSE).delete(WRITTEN), PROSE),
        (lambda n: n.write(WRITTEN, PROSE).add_below(WRITTEN, "x = 1"), PROSE),
    ],
)
def test_the_written_answer_is_found(edit, expected, stripped):
    notebook = edit(StudentNotebook().write(FLAGSHIP, RIGHT))
    slots = slots_of(notebook.strip() if stripped else notebook)
    assert (slots[WRITTEN].text, slots[FLAGSHIP].text) == (expected, RIGHT)


def test_text_that_could_be_a_misplaced_answer_is_noticed():
    notebook = StudentNotebook().add_below(WRITTEN, "# Because").add_below("setup", "x = 1")
    notebook.add_prose_below("title", PROSE)
    assert stray_prose(list(slots_of(notebook).values())) == [PROSE, "# Because"]


@given(st.data(), st.booleans())
def test_however_cells_are_shuffled_the_marker_sees_each_of_the_students_once(data, stripped):
    notebook = (
        StudentNotebook().solve().add_below("setup", "x = 1").add_prose_below("title", "My name.")
    )
    notebook.cells[:] = data.draw(st.permutations(notebook.cells))
    own = set(map(source_of, notebook.cells)) - set(map(source_of, StudentNotebook().cells))
    slots = slots_of(notebook.strip() if stripped else notebook).values()
    assert sorted(cell["source"] for slot in slots for cell in slot.answer + slot.extras) == sorted(
        own
    )
