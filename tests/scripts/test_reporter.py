import fastjsonschema
import pytest

from cleanwindow import connect, ledger_of, run_loop
from cleanwindow.projects.shop import shop_tools
from cleanwindow.reports import DELIVER_REPORT
from cleanwindow.scripts.reporter import guesser, reporter, search_task, wanderer
from cleanwindow.views.merge_view import show_merge


def user(text):
    return {"role": "user", "content": text}


def delivering_tools():
    return shop_tools().add(DELIVER_REPORT, lambda **report: "Received.")


def deliveries(client):
    blocks = [block for reply in ledger_of(client).replies for block in reply["content"]]
    return [block["input"] for block in blocks if block.get("name") == "deliver_report"]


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


@pytest.mark.parametrize(
    ("folders", "count"),
    [(["billing"], 1), (["./billing/", "/returns"], 2), (["billing/renewals.py"], 1), ([], 5)],
)
def test_a_folder_may_be_written_in_any_usual_way(folders, count):
    client = connect(script=reporter)
    run_loop(client, search_task(*folders), delivering_tools())
    [report] = deliveries(client)
    assert (len(report["findings"]), report["confidence"]) == (count, "high")


@pytest.mark.parametrize("words", ["Call deliver_report.", "Time is up. What did you find?"])
def test_the_wanderer_delivers_when_it_is_asked_in_any_words(words):
    client, messages = connect(script=wanderer), search_task("billing/")
    run_loop(client, messages, delivering_tools(), max_turns=3)
    assert deliveries(client) == []
    run_loop(client, [*messages, user(words)], delivering_tools(), max_turns=1)
    assert deliveries(client)[0]["findings"][0]["source"] == "billing/renewals.py:9"


def test_the_guesser_invents_only_where_it_found_nothing():
    client = connect(script=guesser)
    run_loop(client, search_task("billing/", "search/"), delivering_tools())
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
