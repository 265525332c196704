import pytest

from cleanwindow.views.controls import Slider, whole_number


@pytest.mark.parametrize(
    "text",
    [
        *("100000", "100,000", "100.000", "100 000", "100\u202f000", "100'000", "100_000"),
        *("1,00,000", " +100,000 ", "100k", "100 K", "0.1m", "1e5", "100000.0", "\uff11\uff100000"),
    ],
)
def test_a_number_is_read_as_people_write_it(text):
    assert whole_number(text) == 100_000


@pytest.mark.parametrize(("text", "number"), [("1.5k", 1500), ("1,5k", 1500), ("-3", -3), ("0", 0)])
def test_other_numbers(text, number):
    assert whole_number(text) == number


@pytest.mark.parametrize("text", ["", "k", "many", "12abc", "1,5", "2.5", "1,000.5", "1 2", "nan"])
def test_nothing_is_read_in_part(text):
    assert whole_number(text) is None


@pytest.mark.parametrize(
    ("typed", "value", "handle", "advised"),
    [
        ("100,000", 100_000, 100_000, False),
        ("4700", 4_700, 5_000, False),
        ("9m", 200_000, 200_000, True),
        ("-5", 1_000, 1_000, True),
        ("many", 4_000, 4_000, True),
    ],
)
def test_the_box_shows_the_value_in_use_and_says_when_it_is_not_the_one_typed(
    typed, value, handle, advised
):
    slider = Slider("Window", 4_000, 1_000, 200_000, 1_000)
    slider.box.value = typed
    assert (slider.value, slider.handle.value, slider.box.value) == (value, handle, f"{value:,}")
    assert slider.note.value == ("Type a whole number from 1,000 to 200,000." if advised else "")

    slider.handle.value = 7_000
    assert (slider.value, slider.box.value, slider.note.value) == (7_000, "7,000", "")
