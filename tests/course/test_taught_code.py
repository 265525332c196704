"""The notebooks' own functions, in situations that they meet when copied into real code."""

import ast
import asyncio
import json
import sys
from functools import cache
from types import ModuleType

import pytest

from autograder.course import COURSE, lessons
from autograder.notebooks.assignments import source_of
from cleanwindow import Toolbox, connect, connect_async, ledger_of, run_loop
from cleanwindow.messages import plain
from cleanwindow.mock.script import Call, Reply
from cleanwindow.testing.threadless import run_async

REPORT = {"findings": [], "not_found": [], "confidence": "high"}
UNFINISHED = [
    Reply("Half of a sent", stop_reason="max_tokens"),
    Reply(stop_reason="refusal"),
    Reply(),
]


def is_definition(node):
    if isinstance(node, ast.Assign):
        name = ast.unparse(node.targets[0])
        return name.isupper() or name == "tools"
    kinds = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    return isinstance(node, kinds)


@cache
def taught(number, kind="notebook"):
    """What a lesson or its solution defines, without running its experiments."""
    path = COURSE / getattr(next(each for each in lessons() if each.number == number), kind)
    cells = json.loads(path.read_bytes())["cells"]
    code = ast.parse("\n".join(source_of(each) for each in cells if each["cell_type"] == "code"))
    code.body = list(filter(is_definition, code.body))
    module = sys.modules[path.stem] = ModuleType(path.stem)  # A dataclass looks for its module.
    exec(compile(code, path.name, "exec"), vars(module))
    return module


def in_turn(*replies):
    remaining = iter(replies)
    return lambda request: next(remaining)


def calling(name, **input):
    return Reply(calls=[Call(name, input)])


def task():
    return [{"role": "user", "content": "Look."}]


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "pay.py").write_text("import bank\nbank.charge()\nlog('see other.py:7: here')\n")
    (tmp_path / "cart.py").write_text("def total(): ...\nbank.charge()\n")
    return Toolbox(tmp_path)


@pytest.mark.parametrize("where", [(5, "notebook"), (9, "solution")])
@pytest.mark.parametrize("form", ["objects", "dicts", "text blocks"])
def test_a_source_counts_whichever_tool_showed_it(where, form, tools):
    script = in_turn(
        calling("grep", pattern="total"),
        calling("read_file", path="./pay.py", start=2),
        calling("read_file", path="gone.py:1:"),
        calling("list_files"),
        Reply("It is at cart.py:2: I am sure."),
    )
    messages = task()
    run_loop(connect(script=script), messages, tools)
    if form == "text blocks":
        for result in (each["content"][0] for each in messages[2::2]):
            result["content"] = [{"type": "text", "text": result["content"]}]
    messages.append({"role": "user", "content": "Deliver your report now."})

    shown = taught(*where).sources_shown(plain(messages) if form == "dicts" else messages)
    assert shown == {"cart.py:1", "pay.py:2", "pay.py:3"}


def test_a_delivery_leaves_shared_tools_as_they_were(tools):
    before, script = tools.schemas, lambda request: calling("deliver_report", **REPORT)
    assert taught(5).until_delivery(connect(script=script), task(), tools) == REPORT
    until_report = taught(9, "solution").until_report
    assert run_async(lambda: until_report(connect_async(script=script), "Go.", tools))[0] == REPORT
    assert tools.schemas == before


def test_a_delivery_that_was_cut_off_is_no_report(tools):
    cut_off = Reply(calls=[Call("deliver_report", REPORT)], stop_reason="max_tokens")
    with pytest.raises(RuntimeError):
        taught(5).until_delivery(connect(script=in_turn(cut_off)), task(), tools)


@pytest.mark.parametrize("cap", [120, 300, 1000])
def test_a_capped_report_is_still_a_report_and_says_that_it_was_cut(cap):
    findings = [{"claim": "calls charge", "source": f"pay.py:{line}"} for line in range(40)]
    text = taught(6).capped(json.dumps(REPORT | {"findings": findings}), cap)
    report = json.loads(text)
    assert cap - 60 < len(text) <= cap
    assert report["findings"] == findings[: len(report["findings"])]
    assert report["not_found"] and report["confidence"] == "low"


def test_capped_prose_keeps_its_start_and_short_prose_is_whole():
    prose = "It is in pay.py. " * 100
    text = taught(6).capped(prose, 200)
    assert len(text) <= 200 and text.startswith(prose[:100]) and not prose.startswith(text)
    assert taught(6).capped(prose, len(prose)) == prose


@pytest.mark.parametrize("ending", UNFINISHED)
def test_a_fan_out_marks_an_unfinished_child_as_failed_and_can_dispatch_again(ending):
    dispatch = calling("dispatch", task="Look.")
    script = in_turn(dispatch, ending, dispatch, Reply("Found."), Reply("Done."))
    client, lesson = connect_async(script=script), taught(6)
    assert run_async(lambda: lesson.fan_out(client, 2, lesson.guarded_result)) == "Done."
    results = ledger_of(client).exchanges[-1]["request"]["messages"][2::2]
    assert [each["content"][0].get("is_error", False) for each in results] == [True, False]


def test_a_summary_that_was_cut_off_is_not_passed_on_as_the_answer(tools):
    for summary in (
        taught(2).subagent(connect(script=in_turn(UNFINISHED[0])), "Look."),
        taught(2, "solution").run_subagent(connect(script=in_turn(UNFINISHED[0])), "Look.", tools),
    ):
        assert "max_tokens" in summary and "Half" not in summary


def test_a_subagent_recovers_from_a_wrong_path(tools):
    client = connect(script=in_turn(calling("read_file", path="gone.py"), Reply("Not there.")))
    assert taught(2, "solution").run_subagent(client, "Look.", tools) == "Not there."
    assert ledger_of(client).exchanges[-1]["request"]["messages"][-1]["content"][0]["is_error"]


@pytest.mark.parametrize("ending", UNFINISHED)
def test_a_relay_keeps_its_last_good_notes(ending, tools):
    work = [calling("list_files")] * 3
    script = in_turn(*work, Reply("DONE pay.py"), *work, ending)
    assert "DONE pay.py" in taught(7).relay(connect(script=script), tools)
    script = in_turn(work[0], Reply("DONE pay.py"), work[0], ending)
    run_relay = taught(7, "solution").run_relay
    assert run_relay(connect(script=script), "Go.", tools, 1, 2) == "DONE pay.py"


@pytest.mark.parametrize("ending", UNFINISHED)
def test_no_history_is_replaced_by_an_unfinished_summary(ending):
    with pytest.raises(RuntimeError):
        taught(7).ask_about(connect(script=in_turn(ending)), task(), "Summarize.")


def test_a_history_without_its_thinking_has_no_empty_message(tools):
    messages = task()
    run_loop(connect(script=in_turn(Reply(thinking="Hm."))), messages, tools)
    assert len(messages) == 2
    assert taught(7).without_thinking(plain(messages)) == task()


@pytest.mark.parametrize("reply", [*UNFINISHED, calling("list_files")])
def test_a_background_subagent_with_no_answer_fails_and_stops_spending(reply, tools):
    async def status():
        client = connect_async(script=lambda request: reply)
        tasks = taught(6, "solution").BackgroundTasks(client, tools)
        id = await tasks.start("Look.")
        await asyncio.wait_for(tasks.children[id].runner, 60)
        return tasks.statuses()[id]

    assert run_async(status) == "failed"
