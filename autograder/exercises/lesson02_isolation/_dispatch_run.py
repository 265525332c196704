"""The scenario of fake-isolation: four dispatches into one main window, and four direct calls."""

from typing import Any, TypedDict

from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock

from autograder.exercises.lesson02_isolation._searches import Search, searching
from autograder.judging.attempts import Attempt, attempt
from autograder.judging.legacy import Namespace
from autograder.scenarios.repository import toolbox_over
from cleanwindow.client import client_for
from cleanwindow.messages import Json, plain
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.signatures import thinking_block
from cleanwindow.testing import Markers, markers_in

WINDOW = 50_000

# A dispatcher may pass any cap, so its long search ends: with a high cap, it gets a summary.
_LONG = 21


class Run(Attempt):
    """One call of the learner's code, and the subagent's run inside it."""

    name: str
    task: str
    is_long: bool
    """Whether the turns may run out."""
    read: list[str]
    """The markers in what the tools returned."""


class Dispatch(Run):
    id: str
    before: list[Any]
    after: list[Any]


class DirectRun(Run):
    max_turns: int | None


class Evidence(TypedDict):
    dispatches: list[Dispatch]
    direct: list[DirectRun]


def _dispatches(seed: int) -> list[Search]:
    return [
        Search(seed, "OldInvoice", 2, files=2, lines=150),
        Search(seed, "OldCart", 2, files=2, lines=150, thinks_at_the_end=False),
        Search(seed, "OldLabel", _LONG),
        Search(seed, "OldReceipt", 2, files=2, lines=150, uses=60),
    ]


def _direct_calls(seed: int) -> list[tuple[Search, int | None]]:
    """Searches for run_subagent alone, each with its max_turns."""
    return [
        (Search(seed, "OldCoupon", 2, lines=121, uses=120), None),
        (Search(seed, "OldQuota", 6), 2),
        (Search(seed, "OldBadge", 6), 1),
        (Search(seed, "OldRoute", 3, thinks_at_the_end=False), 3),
    ]


def _main_history(markers: Markers) -> list[Json]:
    call_id = f"toolu_{markers.new()}"
    read = {
        "type": "tool_use",
        "id": call_id,
        "name": "read_file",
        "input": {"path": markers.new()},
    }
    plan = markers.plant("The plan: remove the old classes, one package at a time.")
    return [
        {"role": "user", "content": markers.plant("Help me retire our old classes this quarter.")},
        {
            "role": "assistant",
            "content": [{"type": "text", "text": markers.plant("Gladly.")}, read],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": call_id, "content": "\n".join([plan] * 20)},
                {"type": "text", "text": markers.plant("Keep the release date to yourself.")},
            ],
        },
    ]


def _dispatch_turn(task: str, markers: Markers) -> list[Any]:
    return [
        ThinkingBlock(**thinking_block(markers.plant("This search would fill my window."))),
        TextBlock(type="text", text=markers.plant("I will hand this to a subagent.")),
        ToolUseBlock(
            type="tool_use", id=f"toolu_{markers.new()}", name="dispatch", input={"task": task}
        ),
    ]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    for_dispatch, direct = _dispatches(seed), _direct_calls(seed)
    searches = [*for_dispatch, *(search for search, _ in direct)]
    script, markers = searching(searches), Markers(f"{seed} main")
    api = MockAPI(script, window=WINDOW, max_requests=120, truncates=False)
    client = client_for(api)
    main_messages = _main_history(markers)
    evidence = Evidence(dispatches=[], direct=[])

    def watch(name: str, search: Search, *arguments: Any, **cap: int) -> Run:
        tools.runs.clear()
        outcome = attempt(lambda: namespace[name](client, *arguments, **cap), api.ledger)
        return {
            **outcome,
            "name": f"{name}(..., max_turns={cap['max_turns']})" if cap else name,
            "task": search.task,
            "is_long": search.replies > cap.get("max_turns", _LONG - 1),
            "read": markers_in([run["output"] for run in tools.runs]),
        }

    with toolbox_over({k: v for each in searches for k, v in each.sources.items()}) as tools:
        for search in for_dispatch:
            turn = _dispatch_turn(search.task, markers)
            main_messages.append({"role": "assistant", "content": turn})
            call, before = turn[-1], plain(main_messages)
            run = watch("handle_dispatch", search, main_messages, call, tools)
            try:
                after = plain(main_messages)
            except RecursionError:
                run["error"] = "RecursionError: it put main_messages inside main_messages."
                main_messages, after = plain(before), before
            evidence["dispatches"].append({**run, "id": call.id, "before": before, "after": after})
        for search, turns in direct:
            cap = {"max_turns": turns} if turns else {}
            run = watch("run_subagent", search, search.task, tools, **cap)
            evidence["direct"].append({**run, "max_turns": turns})
    return evidence
