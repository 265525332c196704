"""A model that follows a plan, and how a loop answered the calls in it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from autograder.judging.attempts import shown
from autograder.scenarios.tracing import around
from cleanwindow.ledger import Exchange
from cleanwindow.messages import Json, of_type
from cleanwindow.messages.request import Request
from cleanwindow.mock.script import Reply, Script
from cleanwindow.testing import markers_in


def following(plans: Mapping[str, Sequence[Reply]]) -> Script:
    """For each task, its replies in order. The last one repeats if the loop goes on."""

    def script(request: Request) -> Reply:
        for task, plan in plans.items():
            if task in request.instructions:
                return plan[min(request.replies, len(plan) - 1)]
        return Reply("I was not told what to do.")

    return script


def answered_turns(exchanges: Sequence[Exchange]) -> Iterator[tuple[Json, list[Json]]]:
    """Each reply that called tools, with the messages that follow it in the next request."""
    for earlier, later in pairwise(exchanges):
        if (reply := earlier["reply"]) and reply["stop_reason"] == "tool_use" and later["reply"]:
            newest_first = reversed(later["request"]["messages"])
            after = takewhile(lambda message: message["role"] != "assistant", newest_first)
            yield reply, list(after)[::-1]


def answered_calls(exchanges: Sequence[Exchange]) -> Iterator[tuple[Json, Json]]:
    """Each tool_use with its tool_result, which is an empty one if none was sent."""
    for reply, messages in answered_turns(exchanges):
        sent = {each["tool_use_id"]: each for m in messages for each in of_type("tool_result", m)}
        for call in of_type("tool_use", reply):
            yield call, sent.get(call["id"], {})


def split_results(exchanges: Sequence[Exchange]) -> str | None:
    """A diagnosis, if the results for one reply were spread over several messages."""
    for reply, messages in answered_turns(exchanges):
        if (count := sum(bool(of_type("tool_result", each)) for each in messages)) > 1:
            return (
                f"a reply made {len(of_type('tool_use', reply))} calls, and their results went "
                f"back in {count} messages.\nExpected one user message that holds them all. "
                "Collect the results first, then append once."
            )
    return None


def wrong_result(name: str, text: str, expected: str, what: str = "output") -> str:
    """A diagnosis for a tool_result that holds `text`."""
    if text and expected.startswith(text):  # The two would look alike if they were quoted.
        return (
            f"the result for {name} has only the first {len(text):,} characters of its {what}.\n"
            f"Expected all {len(expected):,}."
        )
    return (
        f"the result for {name} has {len(text):,} characters: {shown(text)}.\n"
        f"Expected that call's own {what}, which has {len(expected):,}: {shown(expected)}."
    )


def is_joined(texts: Sequence[str], whole: str) -> bool:
    """Whether `whole` is `texts` in their order, with any separator and nothing else."""
    whole = whole.strip()
    if not texts:
        return not whole
    between = around(texts, whole)
    has_their_ends = whole.startswith(texts[0]) and whole.endswith(texts[-1])
    return has_their_ends and between is not None and not markers_in(between)


def missing_task(task: str, request: Json) -> str | None:
    """A diagnosis, if a request does not tell the model its task."""
    if task in Request(request).instructions:
        return None
    return f"a request did not hold {shown(task)}. Send it as the first user message."
