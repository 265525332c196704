import fastjsonschema
import pytest

from cleanwindow import connect, ledger_of, run_loop, text_of
from cleanwindow.projects.shop import OUR_CALLS, shop_tools
from cleanwindow.reports import DELIVER_REPORT
from cleanwindow.scripts.jobs import job_in
from cleanwindow.scripts.reporter import guesser, reporter, talker, wanderer
from cleanwindow.scripts.surveyor import surveyor
from cleanwindow.views.brief_builder import show_brief_builder
from cleanwindow.views.merge_view import show_merge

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


def delivering_tools():
    return shop_tools().add(DELIVER_REPORT, lambda **report: "Received.")


def deliveries(client):
    blocks = [block for reply in ledger_of(client).replies for block in reply["content"]]
    return [block["input"] for block in blocks if block.get("name") == "deliver_report"]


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


def test_a_report_tells_nothing_there_from_not_searched():
    client = connect(script=reporter)
    brief = "`charge_card` in billing/, search/ and gone/. End with `deliver_report`."
    run_loop(client, [user(brief)], delivering_tools())
    [report] = deliveries(client)
    assert fastjsonschema.validate(DELIVER_REPORT["input_schema"], report) == {
        "findings": [{"claim": "calls charge_card", "source": "billing/renewals.py:9"}],
        "not_found": ["no call in search/", "could not search gone/"],
        "confidence": "low",
    }


@pytest.mark.parametrize("script", [talker, wanderer])
def test_a_reluctant_subagent_delivers_only_when_asked_after_a_reply(script):
    client, messages = connect(script=script), [user("`charge_card` billing/ deliver_report")]
    run_loop(client, messages, delivering_tools(), max_turns=3)
    assert deliveries(client) == []
    run_loop(client, [*messages, user("deliver_report")], delivering_tools(), max_turns=1)
    assert deliveries(client)[0]["findings"][0]["source"] == "billing/renewals.py:9"


def test_the_guesser_invents_only_where_it_found_nothing():
    client = connect(script=guesser)
    run_loop(client, [user("`charge_card` in billing/ and search/")], delivering_tools())
    sources = [finding["source"] for finding in deliveries(client)[0]["findings"]]
    assert sources == ["billing/renewals.py:9", "search/payments.py:14"]


def test_the_merge_view_marks_what_no_maker_was_shown():
    def report(*findings):
        findings = [{"claim": claim, "source": source} for claim, source in findings]
        return {"findings": findings, "not_found": [], "confidence": "high"}

    reports = {
        "one": report(("calls", "a.py:1"), ("<script>", "a.py:1")),
        "two": report(("calls", "a.py:1"), ("calls", "b.py:2")),
    }
    view = show_merge(reports, {"one": {"a.py:1", "b.py:2"}, "two": set()})
    assert "3 findings from 2 reports, 1 unverified" in view.picture.value
    assert "✗ unverified: b.py:2 calls (two)" in repr(view)
    assert "<script>" not in view.picture.value
    view.controls["merge"].value = False
    assert "4 findings from 2 reports, 2 unverified" in view.picture.value
    view.controls["check"].value = False
    assert "unverified" not in view.picture.value
