import re

from cleanwindow import MODEL, connect
from cleanwindow.mock.script import Reply
from cleanwindow.views.merge_view import show_merge
from cleanwindow.views.relay import show_relay
from cleanwindow.views.window_view import show_windows
from cleanwindow.windows import Block, Window


def test_a_slider_with_one_position_is_hidden():
    def display_for(turn):
        view = show_windows([Window("main", [Block("task", 10, turn=turn)])])
        return view.controls["turn"].layout.display

    assert display_for(1) == "none"
    assert display_for(2) is None


def test_a_long_relay_keeps_the_chosen_window_in_its_table():
    client = connect(script=lambda request: Reply("Done."))
    for number in range(1, 21):
        messages = [{"role": "user", "content": f"Job {number}."}]
        client.messages.create(model=MODEL, max_tokens=100, messages=messages)
    view = show_relay(client, ["Job 14."])
    view.controls["reached"].value = 15
    table = view.picture.value
    assert re.findall(r"window (\d+)</th>", table) == ["10", "11", "12", "13", "14", "15"]
    assert re.findall(r'">\s*([^<]*)</td>', table) == ["", "", "", "", "found", "✗ gone"]


def test_a_long_merge_shows_the_unverified_first_and_escapes_names():
    sources = [f"file{number}.py:1" for number in range(30)]
    findings = [{"claim": "calls pay", "source": source} for source in sources]
    report = {"findings": findings, "not_found": [], "confidence": "high"}
    page = show_merge({'"<i>': report}, {'"<i>': sources[:-1]}).picture.value
    assert re.findall(r"file\d+\.py:1", page) == [sources[-1], *sources[:-1]]
    assert '<span title="&#34;&lt;i&gt;">&#34;&lt;i&gt;</span>' in page


def test_a_merge_of_one_finding_is_in_the_singular():
    findings = [{"claim": "calls pay", "source": "a.py:1"}]
    report = {"findings": findings, "not_found": [], "confidence": "high"}
    assert "1 finding from 1 report," in repr(show_merge({"a": report}, {"a": []}))
