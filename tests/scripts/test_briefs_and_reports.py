import pytest

from cleanwindow import connect, run_loop, text_of
from cleanwindow.projects.shop import OUR_CALLS, shop_tools
from cleanwindow.scripts.jobs import job_in
from cleanwindow.scripts.surveyor import surveyor
from cleanwindow.views.brief_builder import show_brief_builder

PARTS = {
    "Objective": "`charge_card`",
    "Context": "`take_payment` <b>",
    "Scope": "checkout/ billing/ returns/",
    "Sources": "docs/payments.md",
    "Done": "6",
    "Format": "path:line",
}


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize(
    ("brief", "folders"),
    [
        ("Search a/, b/c/ and (d-e/).", ["a/", "b/c/", "d-e/"]),
        ("Do not search vendor/, never vendor/", ["vendor/"]),
        ("Read docs/a.md and/or https://example.org/a/b", ["."]),
    ],
)
def test_a_folder_counts_whatever_is_said_of_it(brief, folders):
    assert job_in(brief).folders == folders


@pytest.mark.parametrize("wording", [" ", " and on no account ", ".\nBitte: "])
def test_the_surveyor_reacts_to_identifiers_and_not_to_wording(wording):
    reply = run_loop(connect(script=surveyor), [user(wording.join(PARTS.values()))], shop_tools())
    assert text_of(reply).split() == list(OUR_CALLS)


@pytest.mark.parametrize(
    ("part", "headline"),
    [
        ("Objective", "3 of 6 calls reported, 0 unwanted"),
        ("Context", "4 of 6 calls reported, 0 unwanted, after 16"),
        ("Scope", "6 of 6 calls reported, 2 unwanted, after 2"),
        ("Sources", "5 of 6 calls reported, 0 unwanted"),
        ("Done", "2 of 6 calls reported, 0 unwanted"),
        ("Format", "0 of 6 calls reported, 0 unwanted, after 4"),
    ],
)
def test_each_switch_of_the_builder_has_its_own_effect(builder, part, headline):
    builder.controls[part].value = False
    assert headline in builder.picture.value
    assert f"without {part}: {headline}" in repr(builder)
    builder.controls[part].value = True
    assert "6 of 6 calls reported, 0 unwanted" in builder.picture.value


@pytest.fixture(scope="module")
def builder():
    return show_brief_builder(PARTS, shop_tools(), OUR_CALLS)


def test_the_builder_escapes_its_parts_and_runs_with_none(builder):
    assert "&lt;b&gt;" in builder.picture.value
    for value, expected in [(False, "not told what to look for"), (True, "6 of 6")]:
        for control in builder.controls.values():
            control.value = value
        assert expected in builder.picture.value
