import pytest

from cleanwindow import Toolset, connect, ledger_of, run_loop, text_of
from cleanwindow.mock.script import Call, Reply
from cleanwindow.tools import tool_schema
from cleanwindow.views.window_view import show_windows
from cleanwindow.windows import Block, Window, windows_of

HOSTILE = '"><img src=x onerror=alert(1)>'


def script(request):
    if request.replies < 2:
        return Reply(calls=[Call(next(iter(request.tools)), {})], thinking="Hm.")
    return Reply("Found it.")


@pytest.fixture(scope="module")
def client():
    """A main agent that twice dispatches the very same task."""
    client = connect(script=script)
    reading = Toolset().add(tool_schema("read", "Read.", []), lambda: HOSTILE * 100)

    def dispatch():
        return text_of(run_loop(client, [{"role": "user", "content": "Look."}], reading))

    dispatching = Toolset().add(tool_schema("dispatch", "Dispatch.", []), dispatch)
    run_loop(client, [{"role": "user", "content": "Go."}], dispatching, system="Lead.")
    return client


def test_requests_are_grouped_into_windows_that_agree_with_usage(client):
    ledger = ledger_of(client)
    main, *subagents = windows_of(ledger.exchanges)
    assert [window.name for window in subagents] == ["subagent 1", "subagent 2"]
    assert [block.kind for block in main.blocks] == [
        *("system", "system", "task"),
        *("reply", "tool call", "summary") * 2,
        "summary",
    ]
    usage = ledger.replies[-1]["usage"]
    assert main.tokens == usage["input_tokens"] + usage["output_tokens"]
    assert subagents[0].tokens_of("tool result") == 2 * len(HOSTILE * 100) / 2.5


def test_the_slider_moves_through_the_turns_and_text_stays_text(client):
    view = show_windows({HOSTILE: client}, limit=1000)
    assert view.controls["turn"].value == 9
    assert "<img" not in view.picture.value
    assert "tool result" in view.picture.value
    view.controls["turn"].value = 1
    assert "tool result" not in view.picture.value


def test_the_text_form():
    windows = [
        Window("big", [Block("task", 100), Block("tool result", 300)]),
        Window("small", [Block("summary", 1)]),
    ]
    assert repr(show_windows(windows)).splitlines() == [
        f"  big   |{'T' * 12}{'#' * 36}|     400",
        f"  small |{'S':48}|       1",
        "  T task  # tool result  S summary",
    ]


def test_a_client_with_no_requests_draws_nothing_rather_than_failing():
    assert "turn 1" in show_windows(connect()).picture.value


def test_only_estimated_counts_are_called_estimates():
    client = connect()
    run_loop(client, [{"role": "user", "content": "Go."}], Toolset())
    assert "estimates" in show_windows(client).picture.value
    ledger_of(client).estimated = False
    assert "estimates" not in show_windows(client).picture.value
