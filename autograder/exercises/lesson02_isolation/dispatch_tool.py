"""Tests that a main agent offers `dispatch` beside its tools, and answers each call correctly."""

from itertools import chain
from pathlib import Path
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.legacy import Exercise, Namespace
from autograder.scenarios.planned import (
    answered_calls,
    following,
    is_joined,
    missing_task,
    split_results,
    wrong_result,
)
from autograder.scenarios.repository import files_using, toolbox_over
from autograder.scenarios.tracing import around, final_texts
from cleanwindow import Toolbox, text_of
from cleanwindow.client import client_for
from cleanwindow.messages import Json, plain
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Call, Reply
from cleanwindow.testing import Markers, leaked
from cleanwindow.tools import tool_schema

_LOOKALIKE = tool_schema("dispatch_log", "Look up a past task.", ["task"], task={"type": "string"})


class Output(TypedDict):
    name: str
    input: Json
    output: str


class Run(Attempt):
    question: str
    outputs: list[Output]
    """What each ordinary call in the plan returns, and what each call of subagent returned."""
    schemas: list[list[Any]]
    """What the shared toolbox offered: at the start, at each dispatch, and at the end."""


class Evidence(TypedDict):
    one_by_one: Run
    together: Run
    """A second question, for which each reply makes several calls."""


def scenario(namespace: Namespace, seed: int) -> Evidence:
    markers, files = Markers(seed), files_using("OldCart", seed, files=2, lines=20)
    cart, label, route = (
        Call("dispatch", {"task": f"Find every use of `{name}`. {markers.new()}"})
        for name in ("OldCart", "OldLabel", "OldRoute")
    )
    first, second = (Call("read_file", {"path": path}) for path in files)
    lookalike = Call(_LOOKALIKE["name"], {"task": markers.new()})

    def ask(folder: Path, turns: list[list[Call]]) -> Run:
        question = f"Which old classes can we delete? {markers.new()}"
        plan = [Reply("I will look.", calls, "Next.") for calls in turns]
        plan.append(Reply(f"They can all go. {markers.new()}"))
        api = MockAPI(following({question: plan}), max_requests=10, truncates=False)
        tools = Toolbox(folder).add(_LOOKALIKE, lambda task: f"Nobody was sent to do {task}.")
        schemas = [plain(tools.schemas)]
        outputs = [
            Output(name=call.name, input=call.input, output=tools.run(call.name, call.input))
            for call in chain(*turns)
            if call.name != "dispatch"
        ]

        def subagent(task: str) -> str:
            summary = markers.plant("It is used in two places.\nBoth are tests.\n" * 60)
            outputs.append(Output(name="dispatch", input={"task": plain(task)}, output=summary))
            schemas.append(plain(tools.schemas))
            return summary

        arguments = client_for(api), question, tools, subagent
        run = attempt(lambda: namespace["run_main_agent"](*arguments), api.ledger)
        schemas.append(plain(tools.schemas))
        return {**run, "question": question, "outputs": outputs, "schemas": schemas}

    with toolbox_over(files) as shared:
        return Evidence(
            one_by_one=ask(shared.folder, [[first], [cart], [lookalike]]),
            together=ask(shared.folder, [[label, first, route, second]]),
        )


exercise = Exercise(
    id="dispatch-tool",
    title="Add the dispatch tool",
    names=("run_main_agent",),
    scenario=scenario,
    hints=(
        "One reply holds a dispatch, a grep and another dispatch. Who does the work for each of "
        "them, and how many messages go back?",
        "The model sees one list of tools, so build a new list from tools.schemas and your "
        "definition. For each call, `call.name` tells you whether the output comes from subagent "
        "or from tools.run.",
        "Give DISPATCH_TOOL a description, and an input_schema of type object whose properties "
        "hold a string `task` and whose `required` lists it.\n"
        "Offer tools.schemas and DISPATCH_TOOL together.\n"
        "For each tool_use block: get the output from subagent or from tools.run, and make a "
        "tool_result with the block's id.\n"
        "After the last block, append one user message that holds all the results.",
    ),
)


def _definition_problem(tool: Json) -> str | None:
    schema = tool["input_schema"]
    if not (tool.get("description") or "").strip():
        return "has no description. The model needs one to know when and how to use it"
    if (schema.get("properties") or {}).get("task", {}).get("type") != "string":
        return f"has the properties {shown(schema.get('properties'))}. Expected a string `task`"
    if schema.get("required") != ["task"]:
        return f"requires the inputs {shown(schema.get('required', []))}. Expected ['task']"
    return None


@exercise.check("The model is offered dispatch beside its other tools", 2)
def offers_dispatch(seed: int, evidence: Evidence) -> str | None:
    run = evidence["one_by_one"]
    if not run["exchanges"]:
        failure = f"raised {run['error']}" if run["error"] else "made no request."
        return f"run_main_agent {failure}"
    if error := run["exchanges"][0]["error"]:
        return f"The API rejected the first request: {error['message']}"
    expected = [*(schema["name"] for schema in run["schemas"][0]), "dispatch"]
    for exchange in filter(lambda each: each["reply"], run["exchanges"]):
        offered = {tool["name"]: tool for tool in exchange["request"].get("tools") or []}
        if missing := [name for name in expected if name not in offered]:
            return f"A request did not offer {', '.join(missing)}. Look at `tools=`."
        if problem := _definition_problem(offered["dispatch"]):
            return f"The dispatch tool {problem}."
    return None


def _answer_problem(run: Run) -> str | None:
    if run["error"]:
        return f"run_main_agent raised {run['error']}"
    if not run["exchanges"]:
        return "run_main_agent made no request."
    for exchange in run["exchanges"]:
        if error := exchange["error"]:
            return f"the API rejected a request: {error['message']}"
    if problem := missing_task(run["question"], run["exchanges"][0]["request"]):
        return problem
    texts, value = final_texts(run["exchanges"]), run["value"]
    if texts is None:
        return "run_main_agent returned while the model was still calling tools."
    if run["type"] != "str" or not is_joined(texts, value):
        return (
            f"run_main_agent returned {shown(value)}.\n"
            f"Expected the text of the final reply: {shown(texts[0])}."
        )
    return None


def _tasks_problem(run: Run) -> str | None:
    calls = [call for call, _ in answered_calls(run["exchanges"])]
    tasks = [call["input"]["task"] for call in calls if call["name"] == "dispatch"]
    given = [each["input"]["task"] for each in run["outputs"] if each["name"] == "dispatch"]
    for task in given:
        if any(call["name"] != "dispatch" and call["input"] == {"task": task} for call in calls):
            return (
                f"subagent was called for the ordinary tool {_LOOKALIKE['name']}.\n"
                "Expected only calls with the exact name “dispatch” to go to subagent."
            )
        if task not in tasks:
            return f"subagent was given {shown(task)}.\nExpected only the call's task, unchanged."
    if sorted(given) != sorted(tasks):
        return (
            f"the model made {len(tasks)} dispatch call(s), and subagent ran {len(given)} time(s)."
            "\nExpected it to run once for each dispatch."
        )
    return None


def _results_problem(run: Run) -> str | None:
    if problem := _tasks_problem(run):
        return problem
    for call, result in answered_calls(run["exchanges"]):
        text = text_of(result)
        output = next(each["output"] for each in run["outputs"] if each["input"] == call["input"])
        label = around([output], text)
        if label is None or leaked(label, label, allowed=call):
            return wrong_result(call["name"], text, output)
    return None


@exercise.check("The loop runs to the model's answer")
def reaches_the_answer(seed: int, evidence: Evidence) -> str | None:
    problem = _answer_problem(evidence["one_by_one"])
    return problem and f"With one call in each reply: {problem}"


@exercise.check("Each call gets its own result", 3, [reaches_the_answer])
def routes_each_call(seed: int, evidence: Evidence) -> str | None:
    problem = _results_problem(evidence["one_by_one"])
    return problem and f"With one call in each reply: {problem}"


@exercise.check("Several calls get one message of results", 2, [reaches_the_answer])
def one_message_a_turn(seed: int, evidence: Evidence) -> str | None:
    run = evidence["together"]
    problem = _answer_problem(run) or split_results(run["exchanges"])
    if not problem and not _results_problem(evidence["one_by_one"]):
        problem = _results_problem(run)
    return problem and f"With four calls in one reply: {problem}"


@exercise.check("The shared toolbox stays as it was", 1, [reaches_the_answer])
def leaves_the_toolbox(seed: int, evidence: Evidence) -> str | None:
    before, *later = evidence["one_by_one"]["schemas"]
    for seen in later:
        if seen != before:
            return (
                f"run_main_agent changed `tools`: {shown([s for s in seen if s not in before])}.\n"
                "The subagent uses the same toolbox, so it would see the change. Build a new list "
                "for `tools=`."
            )
    return None
