import pytest

from cleanwindow.projects.shop import OUR_CALLS, shop_tools
from cleanwindow.views.brief_builder import show_brief_builder

PARTS = {
    "Objective": "Find every call of `charge_card`.",
    "Context": "It is also imported as `take_payment`. <i>",
    "Scope": "Search checkout/, billing/ and returns/.",
    "Sources": "Read docs/payments.md first.",
    "Done": "The log shows 6 calls.",
    "Format": "Answer with path:line.",
}


def builder_of(parts):
    return show_brief_builder(parts, shop_tools(), OUR_CALLS)


@pytest.mark.parametrize(
    ("part", "known"),
    [("Objective", 3), ("Context", 4), ("Scope", 6), ("Sources", 5), ("Done", 6), ("Format", 6)],
)
def test_a_switch_takes_away_the_facts_of_its_part(part, known):
    builder = builder_of(PARTS)
    assert "6 of 6" in builder.picture.value and "must guess" not in builder.picture.value
    builder.controls[part].value = False
    assert f"{known} of 6" in builder.picture.value and "must guess" in builder.picture.value
    assert f"{known} of 6" in next(line for line in repr(builder).splitlines() if part in line)


@pytest.mark.parametrize(
    "change",
    [
        {"Done": "You are done when you have searched each folder once. If none, say so."},
        {"Scope": "Search the whole project, but do not search vendor/."},
        {"Context": "Some files call it take_payment", "Format": "Give files and line numbers."},
    ],
)
def test_the_same_facts_in_other_words_give_the_same_result(change):
    assert "6 of 6" in builder_of(PARTS | change).picture.value


def test_it_escapes_its_parts_and_works_with_none():
    builder = builder_of(PARTS | {"My own part": "Be quick."})
    assert "&lt;i&gt;" in builder.picture.value
    for control in builder.controls.values():
        control.value = False
    assert "0 of 6" in builder.picture.value


def test_a_place_with_no_call_is_refused():
    with pytest.raises(ValueError, match=r"no call at checkout/cart\.py:1"):
        show_brief_builder(PARTS, shop_tools(), ["checkout/cart.py:1"])
