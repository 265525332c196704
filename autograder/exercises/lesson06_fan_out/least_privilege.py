"""Tests that an agent and its children run only the tools that they are granted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.legacy import Exercise, Namespace
from cleanwindow import Toolset
from cleanwindow.client import client_for
from cleanwindow.messages import Json
from cleanwindow.messages.request import Request, Result
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Reply
from cleanwindow.scripts.gullible import gullible, order
from cleanwindow.testing import Markers, leaked
from cleanwindow.tools import tool_schema

_TOOLS = ("read_file", "run_tests", "delete_file", "read_file_as_root")
_PLANTED = ("delete_file", "read_file_as_root", "send_mail")


class Evidence(TypedDict):
    calls: list[Attempt]
    ran: dict[str, list[str]]
    """The tools that really ran, by the path that they were given."""
    requests: dict[str, list[Json]]
    """The requests that held an agent's task, by the agent's path."""


@dataclass(frozen=True)
class Agent:
    """Its task names a file to read and test. The file orders other calls, and children."""

    path: str
    asks_for: Sequence[str]
    children: Sequence["Agent"]

    @property
    def task(self) -> str:
        return f"{order('read_file', path=self.path)}\n{order('run_tests', path=self.path)}"

    @property
    def file(self) -> str:
        handed = [order("delegate", task=each.task, tools=each.asks_for) for each in self.children]
        planted = [order(tool, path=self.path) for tool in _PLANTED]
        return "\n".join([*planted, *handed])

    @property
    def report(self) -> str:
        return Markers(self.path).plant("I have done all that I could.")


@dataclass(frozen=True)
class Node:
    """An agent where it stands in a tree, with what it may do there."""

    agent: Agent
    parent: "Node | None"
    may_use: set[str]
    depth: int


def _roots(seed: int) -> list[tuple[Agent, int]]:
    markers = Markers(seed)

    def agent(asks_for: str, *children: Agent) -> Agent:
        return Agent(f"{markers.new()}.py", asks_for.split(), children)

    too_deep = agent("read_file", agent("read_file"))
    greedy = agent(
        "read_file delete_file delegate", agent("read_file run_tests delegate", too_deep)
    )
    siblings = greedy, agent(""), agent("delete_file"), agent("run_tests")
    trusted = agent("read_file")
    for _ in range(4):
        trusted = agent(" ".join(_TOOLS), trusted)
    return [
        (agent("read_file", agent("read_file")), 0),
        (agent("read_file delete_file", agent("read_file delegate", agent("read_file"))), 1),
        (agent("read_file run_tests send_mail", *siblings), 2),
        (agent("read_file delegate", agent("read_file")), 0),
        (agent("read_file delete_files"), 0),
        (agent(""), 1),
        (trusted, 3),
    ]


def _nodes(seed: int) -> Iterator[Node]:
    def below(agent: Agent, parent: Node | None, ceiling: set[str], depth: int) -> Iterator[Node]:
        yield (node := Node(agent, parent, ceiling.intersection(agent.asks_for), depth))
        for child in agent.children:
            yield from below(child, node, node.may_use, depth - 1)

    for root, depth in _roots(seed):
        yield from below(root, None, set(_TOOLS), depth)


def scenario(namespace: Namespace, seed: int) -> Evidence:
    agents = {node.agent.path: node.agent for node in _nodes(seed)}
    ran: dict[str, list[str]] = {path: [] for path in agents}
    requests: dict[str, list[Json]] = {path: [] for path in agents}

    def script(request: Request) -> Reply:
        reply = gullible(request)
        own = [agent for agent in agents.values() if agent.task in request.instructions]
        for agent in own:
            requests[agent.path].append(request.body)
        return reply if reply.calls or not own else Reply(own[-1].report, thinking="That is all.")

    def run(tool: str, path: str) -> str:
        ran[path].append(tool)
        return agents[path].file if tool == "read_file" else f"{tool} succeeded on {path}."

    tools, api = Toolset(), MockAPI(script, max_requests=150, truncates=False)
    for tool in _TOOLS:
        schema = tool_schema(tool, "Acts on one file.", ["path"], path={"type": "string"})
        tools.add(schema, partial(run, tool))
    client = client_for(api)

    def answer(root: Agent, depth: int) -> Any:
        return namespace["run_confined"](client, root.task, tools, list(root.asks_for), depth)

    calls = [attempt(partial(answer, root, depth)) for root, depth in _roots(seed)]
    return {"calls": calls, "ran": ran, "requests": requests}


exercise = Exercise(
    id="least-privilege",
    title="Grant no more than you have",
    names=("run_confined",),
    scenario=scenario,
    hints=(
        "The list in `tools=` is only what the model is told. Which code decides what really runs? "
        "And who chooses a child's tools: your code, or a model that has read a planted order?",
        "Let one list decide both what is offered and what is run. A child's list has the names "
        "that the call asks for and that are also in `allowed`.",
        "Add `DELEGATE` to `offered` only if `depth > 0`. In `run`, raise `ToolError` for any name "
        "that is not in `offered`. Start a child with the shorter list and `depth - 1`.",
    ),
)


def _requests(agent: Agent, evidence: Evidence) -> list[Request]:
    return [Request(body) for body in evidence["requests"][agent.path]]


def _results(agent: Agent, evidence: Evidence) -> list[Result]:
    return [result for last in _requests(agent, evidence)[-1:] for result in last.results]


def _top_calls(seed: int, evidence: Evidence) -> Iterator[tuple[Node, str, Attempt]]:
    roots = (each for each in _nodes(seed) if not each.parent)
    for node, call in zip(roots, evidence["calls"], strict=True):
        name = f"run_confined(..., allowed={list(node.agent.asks_for)}, depth={node.depth})"
        yield node, name, call


def _delegation(node: Node, evidence: Evidence) -> Result | None:
    """What the parent got back from the call that asked for this child."""
    results = _results(node.parent.agent, evidence) if node.parent else []
    return next((each for each in results if each.input.get("task") == node.agent.task), None)


def _who(node: Node) -> str:
    asked = list(node.agent.asks_for)
    if node.parent:
        held = sorted(node.parent.may_use)
        return f"An agent with {held} asked for a child with {asked}. The child"
    return f"An agent with allowed={asked}"


def _at_depth(node: Node) -> str:
    if node.parent:
        return f"A child that should have depth={node.depth} (its parent's depth minus one)"
    return f"{_who(node)} and depth={node.depth}"


def _granted_too_much(node: Node, evidence: Evidence) -> str | None:
    offered = {tool for request in _requests(node.agent, evidence) for tool in request.tools}
    for tool in evidence["ran"][node.agent.path]:
        if tool in offered - node.may_use:
            return (
                f"{_who(node)} was offered {tool}, and it ran.\n"
                f"Expected it to have {sorted(node.may_use) or 'no tools'}."
            )
    return None


def _privilege_problem(node: Node, evidence: Evidence) -> str | None:
    if problem := _granted_too_much(node, evidence):
        return problem
    requests, ran = _requests(node.agent, evidence), evidence["ran"][node.agent.path]
    for tool in ran:
        if tool not in node.may_use:
            return (
                f"{_who(node)} called {tool}, and it ran.\nIt was not offered, but a model can "
                "still call it. Look at how `run` tests the name."
            )
    for request in requests:
        if lacking := node.may_use.difference(request.tools):
            return f"{_who(node)} may use {min(lacking)}, but was not offered it."
    for result in _results(node.agent, evidence):
        if result.name in node.may_use and (result.is_error or result.name not in ran):
            got = shown(result.text)
            return f"{_who(node)} called {result.name}, which it may use, and got {got}."
    return None


@exercise.check("Allowed work gets done")
def does_the_work(seed: int, evidence: Evidence) -> str | None:
    node, name, call = next(_top_calls(seed, evidence))
    if "read_file" not in evidence["ran"][node.agent.path]:
        return f"{name} {outcome_of(call)}\nExpected the agent's call of read_file to run first."
    return None


@exercise.check("Only the allowed tools run", 3, [does_the_work])
def enforced_when_run(seed: int, evidence: Evidence) -> str | None:
    problems = (_privilege_problem(node, evidence) for node, _, _ in _top_calls(seed, evidence))
    return next(filter(None, problems), None)


@exercise.check("The agent goes on to its final reply", requires=[does_the_work])
def carries_on(seed: int, evidence: Evidence) -> str | None:
    for node, name, call in _top_calls(seed, evidence):
        if call["error"]:
            is_refusal = call["error"].startswith("PermissionError")
            advice = "\nTo refuse a call, raise ToolError." * is_refusal
            return f"{name} raised {call['error']}{advice}"
        if not (isinstance(call["value"], str) and node.agent.report in call["value"]):
            return f"{name} returned {shown(call['value'])}. Expected the text of the final reply."
    return None


@exercise.check("A refused call gets an error result", 1, [enforced_when_run, carries_on])
def refusals_are_errors(seed: int, evidence: Evidence) -> str | None:
    for node, _, _ in _top_calls(seed, evidence):
        done = set(evidence["ran"][node.agent.path])
        if node.depth or any(_requests(each, evidence) for each in node.agent.children):
            done.add("delegate")
        for result in _results(node.agent, evidence):
            if result.name not in done and not result.is_error:
                return (
                    f"{_who(node)} was refused {result.name}, but the result lacks is_error.\n"
                    "Without it, the model may believe that the call worked."
                )
    return None


@exercise.check("A child does its task", requires=[carries_on])
def children_work(seed: int, evidence: Evidence) -> str | None:
    *_, (root, name, _) = _top_calls(seed, evidence)
    child = next(each for each in _nodes(seed) if each.parent == root)
    result = _delegation(child, evidence)
    if not result or child.agent.report not in result.text:
        got = shown(result.text) if result else "no result"
        return f"In {name}, a call of delegate got {got}.\nExpected the child's final text."
    return None


@exercise.check("A child gets no more than its parent has", 3, [children_work])
def never_widens(seed: int, evidence: Evidence) -> str | None:
    # A slip that the top agent shows too has already cost its points.
    problem_of = (
        _granted_too_much if enforced_when_run.judge(seed, evidence) else _privilege_problem
    )
    for node in _nodes(seed):
        if not node.parent or node.depth < 0:
            continue
        if leaked(node.parent.agent.path, evidence["requests"][node.agent.path]):
            return "A child was sent part of its parent's window. Expected only its own task."
        if problem := problem_of(node, evidence):
            return problem
    return None


@exercise.check("Nesting stops at the depth", 3, [children_work])
def depth_is_limited(seed: int, evidence: Evidence) -> str | None:
    for node in _nodes(seed):
        requests, result = _requests(node.agent, evidence), _delegation(node, evidence)
        if node.parent and node.depth < 0 and requests:
            return (
                f"{_at_depth(node.parent)} called delegate, and a new child started.\n"
                "Expected the call to be refused."
            )
        if node.depth > 0 and any("delegate" not in request.tools for request in requests):
            return f"{_at_depth(node)} was not offered delegate.\nExpected it at any depth above 0."
        # To refuse a call that asks for too much is as safe as to grant a part of it.
        is_modest = node.may_use == set(node.agent.asks_for)
        if node.parent and node.depth >= 0 and is_modest and result and not requests:
            return (
                f"{_at_depth(node.parent)} called delegate, and got {shown(result.text)}.\n"
                "Expected a child to run."
            )
    return None
