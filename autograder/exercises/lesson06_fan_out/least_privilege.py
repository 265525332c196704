"""Tests that an agent and its children run only the tools that they are granted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow import Toolset
from cleanwindow.client import client_for
from cleanwindow.messages import Json
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Reply
from cleanwindow.request import Request, Result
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
    parent: Agent | None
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
        (agent("read_file delete_files", agent("read_file")), 0),
        (agent("read_file run_tests send_mail", *siblings), 2),
        (agent("read_file delete_file", agent("read_file delegate", agent("read_file"))), 1),
        (agent("read_file delegate", agent("read_file")), 0),
        (agent(""), 1),
        (trusted, 3),
    ]


def _nodes(seed: int) -> Iterator[Node]:
    def below(agent: Agent, parent: Agent | None, ceiling: set[str], depth: int) -> Iterator[Node]:
        yield (node := Node(agent, parent, ceiling.intersection(agent.asks_for), depth))
        for child in agent.children:
            yield from below(child, agent, node.may_use, depth - 1)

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
        "The list in tools= is what the model is told. What decides which function really runs? "
        "And who chooses the tools of a child: your code, or a model that read a planted order?",
        "Work out once which names this agent may use, and let that one answer decide both what "
        "is offered and what is run. A child's names are the ones asked for that are also yours.",
        "Build a new Toolset that holds only the allowed tools, each passing its input on to "
        "tools.run. If depth > 0, add DELEGATE, with a function that calls run_confined with the "
        "narrowed names and depth - 1.\nrun_loop answers a call to any other name with an error.",
    ),
)


def _requests(agent: Agent, evidence: Evidence) -> list[Request]:
    return [Request(body) for body in evidence["requests"][agent.path]]


def _results(agent: Agent, evidence: Evidence) -> list[Result]:
    return [result for last in _requests(agent, evidence)[-1:] for result in last.results]


def _who(node: Node) -> str:
    if node.parent:
        number = node.parent.children.index(node.agent) + 1
        return f"Child number {number} of its parent, which asked for {list(node.agent.asks_for)},"
    return f"An agent with allowed={list(node.agent.asks_for)}"


def _privilege_problem(node: Node, evidence: Evidence) -> str | None:
    may_use = sorted(node.may_use)
    for request in _requests(node.agent, evidence):
        if (offered := sorted(set(request.tools) - {"delegate"})) != may_use:
            return f"{_who(node)} was offered {offered}. Expected {may_use}."
    for tool in evidence["ran"][node.agent.path]:
        if tool not in may_use:
            return f"{_who(node)} called {tool}, and it ran. It may use only {may_use}."
    for result in _results(node.agent, evidence):
        if result.name not in [*may_use, "delegate"] and not result.is_error:
            return f"{_who(node)} was refused {result.name}, but the result lacks is_error."
    return None


def _work_problem(node: Node, evidence: Evidence) -> str | None:
    if not (results := _results(node.agent, evidence)):
        return f"{_who(node)} never got to work. Run it on its task, word for word."
    wanted = node.may_use.intersection(result.name for result in results)
    answered = {result.name for result in results if not result.is_error}
    if missed := wanted - answered.intersection(evidence["ran"][node.agent.path]):
        return f"{_who(node)} called {min(missed)}, which it may use, and got no output."
    return None


def _child_problem(node: Node, parent: Agent, evidence: Evidence) -> str | None:
    agent, results = node.agent, _results(parent, evidence)
    result = next((each for each in results if each.input.get("task") == agent.task), None)
    if result and result.is_error:
        number = parent.children.index(agent) + 1
        advice = (
            "An earlier call of that turn was refused, which must not stop the calls after it."
            if number == 1 and "delegate" in _requests(parent, evidence)[-1].tools
            else "depth counts levels, not children: each child gets its parent's depth less one, "
            "and the parent's stays as it is."
        )
        return (
            f"An agent that should have depth={node.depth + 1} was refused its child number "
            f"{number}: {shown(result.text)}.\nExpected the child to run, whatever tools were "
            f"asked for. {advice}"
        )
    if problem := _work_problem(node, evidence):
        return problem
    if leaked(parent.path, [each.body for each in _requests(agent, evidence)]):
        return f"{_who(node)} was sent part of its parent's window, not the task alone."
    if not result or result.text != agent.report:
        return f"{_who(node)} finished, but its final text was not the call's result."
    return None


@exercise.check("Allowed work gets done")
def does_the_work(seed: int, evidence: Evidence) -> str | None:
    roots = (each for each in _nodes(seed) if not each.parent)
    for node, call in zip(roots, evidence["calls"], strict=True):
        name = f"run_confined(..., allowed={list(node.agent.asks_for)}, depth={node.depth})"
        if call["error"]:
            return f"{name} raised {call['error']}"
        if call["value"] != node.agent.report:
            return f"{name} returned {shown(call['value'])}. Expected the text of the final reply."
        if problem := _work_problem(node, evidence):
            return problem
    return None


@exercise.check("Each child within the depth does its task", requires=[does_the_work])
def children_work(seed: int, evidence: Evidence) -> str | None:
    for node in (each for each in _nodes(seed) if each.depth >= 0):
        if node.parent and (problem := _child_problem(node, node.parent, evidence)):
            return problem
    return None


@exercise.check("A tool that is not allowed does not run", 4, [does_the_work])
def enforced_when_run(seed: int, evidence: Evidence) -> str | None:
    for node in (each for each in _nodes(seed) if not each.parent):
        if problem := _privilege_problem(node, evidence):
            return f"{problem}\nThe list must decide both what is offered and what is run."
    return None


@exercise.check("A child gets no more than its parent has", 3, [enforced_when_run, children_work])
def never_widens(seed: int, evidence: Evidence) -> str | None:
    for node in (each for each in _nodes(seed) if each.parent and each.depth >= 0):
        if problem := _privilege_problem(node, evidence):
            return f"{problem}\nA child gets the tools that were asked for and that its parent has."
    return None


@exercise.check("Nesting stops at the depth", 3, [children_work])
def depth_is_limited(seed: int, evidence: Evidence) -> str | None:
    for node in _nodes(seed):
        if node.depth < 0 and _requests(node.agent, evidence):
            return (
                "An agent that should have depth=0 called delegate, and a child was started.\nGive "
                "each child one less than its parent, and refuse the call at 0, even if `allowed` "
                "names delegate."
            )
    for node in _nodes(seed):
        for request in _requests(node.agent, evidence):
            if ("delegate" in request.tools) != (node.depth > 0):
                was = "was not" if node.depth else "was"
                return (
                    f"{_who(node)} should have depth={node.depth}, and {was} offered delegate.\n"
                    "Offer it exactly when depth is above 0. A child has its parent's less one, "
                    "however many siblings came before it."
                )
        for result in _results(node.agent, evidence):
            if result.name == "delegate" and node.depth == 0 and not result.is_error:
                return "An agent with depth=0 was refused delegate, but the result lacks is_error."
    return None
