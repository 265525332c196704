"""Tests that a main agent offers `dispatch` beside its tools, and answers each call correctly."""

from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.planned import (
    answered_calls,
    following,
    is_joined,
    missing_task,
    split_results,
)
from autograder.scenarios.repository import files_using, toolbox_over
from autograder.scenarios.tracing import around, final_texts
from autograder.scenarios.verbatim import lengthy
from cleanwindow import text_of
from cleanwindow.client import client_for
from cleanwindow.messages import Json, plain
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Call, Reply
from cleanwindow.testing import Markers, leaked
from cleanwindow.tools import tool_schema

LONGEST_LABEL = 200

_LONG_FILE = "notes.txt"
_LOOKALIKE = tool_schema("dispatch_log", "Look up a past task.", ["task"], task={"type": "string"})


class Run(Attempt):
    question: str


class Output(TypedDict):
    input: Json
    output: str


class Dispatch(TypedDict):
    task: Any
    output: str
    schemas: list[Any]
    """What the shared toolbox offered at that moment."""


class Evidence(TypedDict):
    with_tools: Run
    at_once: Run
    """A second question, which the model answers without a call."""
    schemas: list[Json]
    schemas_after: list[Any]
    outputs: list[Output]
    """What each call of an ordinary tool returns."""
    dispatches: list[Dispatch]


def _plan(markers: Markers, paths: list[str]) -> list[Reply]:
    def dispatch(name: str) -> Call:
        task = markers.plant(f"Find `{name}`:\n\n  x={name}()")
        return Call("dispatch", {"task": f"  {task}\n"})

    cart, label, route = map(dispatch, ("OldCart", "OldLabel", "OldRoute"))
    first, second = (Call("read_file", {"path": path}) for path in paths)
    turns = [
        [cart, Call("grep", {"pattern": "class "}), label],
        [first, route, second, route],
        [Call("list_files", {}), Call(_LOOKALIKE["name"], {"task": markers.new()})],
        [cart, Call("read_file", {"path": _LONG_FILE})],
    ]
    return [
        *(Reply(markers.plant("I will look."), calls, markers.plant("Next.")) for calls in turns),
        Reply([markers.plant("They can all go."), markers.plant("Begin with the cart.")]),
    ]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    markers, files = Markers(seed), files_using("OldCart", seed, files=2, lines=70)
    question = markers.plant("Which old classes can we delete?\n\n  - Keep  `OldUser`.")
    easy, plan = markers.plant("What is a class?"), _plan(markers, list(files))
    plans = {question: plan, easy: [Reply(markers.plant("A kind of object."))]}
    api = MockAPI(following(plans), max_requests=14, truncates=False)
    dispatches: list[Dispatch] = []
    with toolbox_over(files | {_LONG_FILE: lengthy(markers)}) as tools:
        tools.add(_LOOKALIKE, lambda task: f"Nobody has been sent to do {task}.")
        schemas, calls = plain(tools.schemas), [call for reply in plan for call in reply.calls]
        outputs = [
            Output(input=call.input, output=tools.run(call.name, call.input))
            for call in calls
            if call.name != "dispatch"
        ]

        def subagent(task: str) -> str:
            summary = markers.plant("It is used in two places.\n  Both are tests.\n" * 60)
            if any(each["task"] == task for each in dispatches) and "OldCart" in str(task):
                summary = lengthy(markers)
            dispatches.append(
                Dispatch(task=plain(task), output=summary, schemas=plain(tools.schemas))
            )
            return summary

        def ask(text: str) -> Run:
            arguments = client_for(api), text, tools, subagent
            run = attempt(lambda: namespace["run_main_agent"](*arguments), api.ledger)
            return {**run, "question": text}

        return Evidence(
            with_tools=ask(question),
            at_once=ask(easy),
            schemas=schemas,
            schemas_after=plain(tools.schemas),
            outputs=outputs,
            dispatches=dispatches,
        )


exercise = Exercise(
    id="dispatch-tool",
    title="Wire in the dispatch tool",
    names=("run_main_agent",),
    scenario=scenario,
    hints=(
        "One reply holds a dispatch, a grep and another dispatch. Who does the work for each of "
        "them, and how many messages go back?",
        "The model sees one list of tools, so build a new list from tools.schemas and your "
        "definition. The two kinds of call differ only in where the output comes from: "
        "`call.name` tells you which it is.",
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
        return "has no description, which is all that tells the model when and how to use it"
    if (schema.get("properties") or {}).get("task", {}).get("type") != "string":
        return f"has the properties {shown(schema.get('properties'))}. Expected a string `task`"
    if schema.get("required") != ["task"]:
        return f"requires {shown(schema.get('required'))}. Expected ['task']"
    return None


@exercise.check("The model is offered dispatch beside its other tools", 2)
def offers_dispatch(seed: int, evidence: Evidence) -> str | None:
    run = evidence["with_tools"]
    if not run["exchanges"]:
        failure = f"raised {run['error']}" if run["error"] else "made no request."
        return f"run_main_agent {failure}"
    if error := run["exchanges"][0]["error"]:
        return f"The API rejected the first request: {error['message']}"
    expected = [*(schema["name"] for schema in evidence["schemas"]), "dispatch"]
    for exchange in filter(lambda each: each["reply"], run["exchanges"]):
        offered = {tool["name"]: tool for tool in exchange["request"].get("tools") or []}
        if not offered.keys() >= set(expected):
            return f"A request offered {list(offered)}. Expected {expected}. Look at `tools=`."
        if problem := _definition_problem(offered["dispatch"]):
            return f"The dispatch tool {problem}."
    return None


def _answer_problem(run: Run) -> str | None:
    if run["error"]:
        return f"run_main_agent raised {run['error']}"
    if not run["exchanges"]:
        return "run_main_agent made no request."
    if error := run["exchanges"][0]["error"]:
        return f"The API rejected the first request: {error['message']}"
    if problem := missing_task(run["question"], run["exchanges"][0]["request"]):
        return problem
    texts, value = final_texts(run["exchanges"]), run["value"]
    if texts is None:
        return "run_main_agent returned while the model was still calling tools."
    if run["type"] != "str" or not is_joined(texts, value):
        return (
            f"run_main_agent returned {shown(value)}.\nExpected a string with every text block of "
            f"the final reply, in order. It has {len(texts)}: {shown(texts)}."
        )
    return None


@exercise.check("The loop runs to the model's answer", requires=[offers_dispatch])
def reaches_the_answer(seed: int, evidence: Evidence) -> str | None:
    if problem := _answer_problem(evidence["with_tools"]):
        return problem
    problem = _answer_problem(evidence["at_once"])
    return problem and f"On a second question, which the model answers at once: {problem}"


def _tasks_problem(tasks: list[str], given: list[Any]) -> str | None:
    if strays := [task for task in given if task not in tasks]:
        return (
            f"subagent was given {shown(strays[0])}.\n"
            "Expected a dispatch call's task, unchanged: all of it, with its white space. Another "
            "tool may have a `task` too, so tell calls apart by their exact name."
        )
    if sorted(given) != sorted(tasks):
        return (
            f"The model made {len(tasks)} dispatch calls, and subagent was called {len(given)} "
            "times. Expected once for each call, even one that repeats a task."
        )
    return None


@exercise.check("Each call gets its own result", 3, [reaches_the_answer])
def routes_each_call(seed: int, evidence: Evidence) -> str | None:
    pairs = list(answered_calls(evidence["with_tools"]["exchanges"]))
    dispatches = evidence["dispatches"]
    tasks = [call["input"]["task"] for call, _ in pairs if call["name"] == "dispatch"]
    if problem := _tasks_problem(tasks, [dispatch["task"] for dispatch in dispatches]):
        return problem
    unsent = [(each["input"], each["output"]) for each in evidence["outputs"]]
    unsent += [({"task": each["task"]}, each["output"]) for each in dispatches]
    for call, result in pairs:
        text = text_of(result)
        own = [output for input, output in unsent if input == call["input"]]
        output = next((each for each in own if each in text), own[0])
        if call["name"] == "dispatch":  # A task that is repeated has a new summary.
            unsent.remove((call["input"], output))
        label = around([output], text)
        if label is None or leaked(label, label, allowed=call):
            return (
                f"The result for a call of {call['name']} is {len(text):,} characters: "
                f"{shown(text)}.\nExpected all of that call's output and no other's, "
                f"{len(output):,} characters: {shown(output)}. Look at what each id is given."
            )
        if len(label) > LONGEST_LABEL:
            return f"A result has {len(label):,} characters of label. The most is {LONGEST_LABEL}."
    return None


@exercise.check("Each turn gets one message", 2, [reaches_the_answer])
def one_message_a_turn(seed: int, evidence: Evidence) -> str | None:
    return split_results(evidence["with_tools"]["exchanges"])


@exercise.check("The shared toolbox stays as it was", 1, [reaches_the_answer])
def leaves_the_toolbox(seed: int, evidence: Evidence) -> str | None:
    for seen in [*(each["schemas"] for each in evidence["dispatches"]), evidence["schemas_after"]]:
        if seen != evidence["schemas"]:
            return (
                f"`tools` was changed, and now offers {[each.get('name') for each in seen]}.\n"
                "The subagent uses the same toolbox, so it could dispatch in its turn. Leave "
                "`tools` alone, and build a new list for `tools=`."
            )
    return None
