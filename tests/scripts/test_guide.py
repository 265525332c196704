import pytest

from cleanwindow import Toolset, connect, run_loop, text_of
from cleanwindow.projects.scratch import MemoryToolbox
from cleanwindow.scripts.guide import guide
from cleanwindow.tools import tool_schema

BILLING = 'def renew():\n    """Is a class under the old rules."""\n    retry(payment)\n'


def answer(question, tools):
    return text_of(run_loop(connect(script=guide), [{"role": "user", "content": question}], tools))


@pytest.mark.parametrize(
    "form", ["{old}\n{new}", "Earlier: {old}\n\nNew question: {new}\n", "{old}\n<q>\n{new}\n</q>"]
)
def test_it_dispatches_the_newest_question_of_a_conversation(form):
    schema = tool_schema("ask", "Ask a subagent.", ["task"], task={"type": "string"})
    question = form.format(old="Where is `old_cart`?\nIn cart.py.", new="Where do we retry?")
    assert answer(question, Toolset().add(schema, lambda task: task)) == "Where do we retry?"


def test_its_answer_comes_from_what_it_reads():
    tools = MemoryToolbox({"billing.py": BILLING})
    assert "billing.py:3, in renew" in answer("Where do we retry payments?", tools)
    tools.add(tools.schemas[-1], lambda path: "No lines there.")
    assert answer("Where do we retry payments?", tools).endswith("billing.py:3")
