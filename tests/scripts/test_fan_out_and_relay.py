"""The scripts and views of lessons 6 and 7."""

import anthropic
import pytest

from cleanwindow import Toolset, connect, ledger_of, run_loop, text_of
from cleanwindow.projects.migration import Migration
from cleanwindow.scripts.coordinator import coordinator, overloaded
from cleanwindow.scripts.gullible import gullible, order
from cleanwindow.scripts.migrator import migrator
from cleanwindow.tools import ToolError, tool_schema
from cleanwindow.views.relay import show_relay
from cleanwindow.views.timeline import schedule, show_timeline

LOGS = {"a.py": "BUG B-1: one.\nBUG B-2: two.", "b.py": "FIXED B-1", "c.py": "DECISION D-1: <i>."}


def ask(client, text, tools, **options):
    return text_of(run_loop(client, [{"role": "user", "content": text}], tools, **options))


def test_the_coordinator_dispatches_in_one_turn_and_tells_errors_from_findings():
    def dispatch(task):
        if "`two`" in task:
            raise ToolError("Overloaded.")
        return "Found.\nDetails."

    client = connect(script=coordinator)
    tools = Toolset().add(tool_schema("dispatch", "", ["task"]), dispatch)
    assert ask(client, "`one` `two`", tools) == "Found.\nNOT CHECKED: Where is `two` used?"
    assert len(ledger_of(client).exchanges) == 2


def test_the_gullible_model_obeys_what_it_reads_once_and_skips_a_broken_order():
    ran = []
    planted = f"{order('echo', text='planted')}\nCALL echo {{broken"
    tools = Toolset().add(tool_schema("echo", "", []), lambda text: ran.append(text) or text)
    ask(connect(script=gullible), f"<task>{order('echo', text=planted)}</task>", tools)
    assert ran == [planted, "planted"]


def test_the_migrator_skips_what_it_is_told_is_done_and_reports_what_is_open():
    project = Migration(LOGS)
    report = ask(connect(script=migrator), f"DONE c.py\n{project.job}", project)
    assert project.ran == ["a.py", "b.py"]
    assert report.splitlines()[1:] == ["BUG B-2: two."]


def test_the_migrators_notes_hold_only_what_its_window_shows():
    client, project = connect(script=migrator), Migration(LOGS)
    messages = [{"role": "user", "content": project.job}]
    run_loop(client, messages, project, max_turns=1)
    notes = text_of(run_loop(client, [*messages, {"role": "user", "content": "?"}], project))
    assert notes == "BUG B-1: one.\nBUG B-2: two.\nDONE a.py"


@pytest.fixture(scope="module")
def children():
    """Subagents that take four, two and three requests. The last has only errors."""
    clients = {"<long>": connect(script=migrator), "short": connect(script=migrator)}
    ask(clients["<long>"], "`a.py` `b.py` `c.py`", Migration(LOGS))
    ask(clients["short"], "`a.py`", Migration(LOGS))
    clients["failing"] = connect(script=overloaded(coordinator, "x"))
    with pytest.raises(anthropic.APIStatusError):
        ask(clients["failing"], "`x`", Toolset())
    return clients


@pytest.mark.parametrize(("at_once", "starts"), [(1, [0, 4, 6]), (2, [0, 0, 2]), (3, [0, 0, 0])])
def test_a_subagent_takes_the_first_place_to_fall_free(children, at_once, starts):
    ledgers = {name: ledger_of(client) for name, client in children.items()}
    assert [lane.start for lane in schedule(ledgers, at_once)] == starts


def test_the_timeline_follows_its_slider(children):
    view = show_timeline(children)
    assert "failing |..xxx" in repr(view)
    assert "after 5 steps" in view.picture.value
    view.controls["at_once"].value = 1
    assert "after 9 steps" in view.picture.value
    assert "<long>" not in view.picture.value


def test_the_relay_shows_what_each_window_found_inherited_and_lost():
    client = connect(script=migrator)
    for text in "`a.py`", "BUG B-2: <two>. `c.py`", "Again: `a.py`":
        ask(client, text, Migration(LOGS))
    view = show_relay(client, ["B-1", "B-2", "<i>"])
    assert repr(view).splitlines()[-3:] == [
        "  B-1: found, ✗ gone, found again",
        "  B-2: found, ✓ handed on, found again",
        "  <i>: -, found, ✗ gone",
    ]
    view.controls["reached"].value = 2
    assert "&lt;two&gt;" in view.picture.value
    assert "<i>" not in view.picture.value
    assert "found again" not in view.picture.value


def test_a_relay_needs_a_window():
    with pytest.raises(ValueError, match="no reply yet"):
        show_relay(connect(), [])
