import pytest

from cleanwindow import connect, run_loop, text_of
from cleanwindow.projects.shop import OUR_CALLS, shop_tools
from cleanwindow.scripts.jobs import job_in
from cleanwindow.scripts.surveyor import surveyor

PARTS = {
    "Objective": "`charge_card`",
    "Context": "`take_payment`",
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
