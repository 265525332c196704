import pytest

from cleanwindow import Toolbox, Toolset, connect, ledger_of, run_loop, text_of
from cleanwindow.tools import tool_schema


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "cart.py").write_text("import os\nclass OldCart: ...\n")
    (tmp_path / "shop.py").write_text("a = OldCart()\nb = OldCart()\nc = OldCarton()\n")
    return Toolbox(tmp_path)


def answer(question, tools, client=None, history=None):
    messages = [] if history is None else history
    messages.append({"role": "user", "content": question})
    return text_of(run_loop(client or connect(), messages, tools))


@pytest.mark.parametrize("question", ["Where is `OldCart` used?", "Where is OldCart used?"])
def test_it_reports_what_its_tools_showed(question, tools):
    assert answer(question, tools).splitlines() == [
        "`OldCart` is defined at cart.py:2.",
        "My search shows it on 3 lines in 2 files, most in:",
        "- shop.py: 2 lines, starting at line 1",
        "- cart.py: 1 line, starting at line 2",
    ]


def test_it_knows_only_what_is_in_its_window(tools):
    client, history = connect(), []
    first = answer("Find `OldCart`.", tools, client, history)
    requests = len(ledger_of(client).exchanges)
    assert answer("Again: `OldCart`?", tools, client, history) == first
    assert len(ledger_of(client).exchanges) == requests + 1
    assert "no tool to search with" in answer("Find `OldCart`.", Toolset(), client)


@pytest.mark.parametrize(
    ("question", "says"), [("Find `NewCart`.", "does not appear"), ("Hello!", "scripted model")]
)
def test_it_invents_nothing(question, says, tools):
    assert says in answer(question, tools)


def test_it_hands_each_name_to_a_tool_that_takes_a_task():
    tasks = []

    def subagent(task):
        tasks.append(task)
        return f"All that I read.\n\nConclusion {len(tasks)}."

    dispatch = tool_schema("dispatch", "Search.", ["task"], task={"type": "string"})
    text = answer("Find `one` and `two`.", Toolset().add(dispatch, subagent))
    assert [task.split("`")[1] for task in tasks] == ["one", "two"]
    assert text == "Conclusion 1.\n\nConclusion 2."
