"""Tests that only a search's conclusion is passed back. The welcome's check, in no assignment."""

from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.legacy import Exercise, Namespace
from cleanwindow import estimate_tokens
from cleanwindow.testing import Markers, leaked
from cleanwindow.windows import Block, Panel, Window, preview_of


class Evidence(TypedDict):
    calls: list[Attempt]


def _searches(seed: int) -> list[list[str]]:
    markers = Markers(seed)

    def search(files: int) -> list[str]:
        read = [markers.plant("a line of a file " * 30) for _ in range(files)]
        return [*read, f"The class is defined in {markers.new()}.py."]

    # Here the conclusion is not the shortest step, nor the only one that reads like a conclusion.
    wrong_turns = [markers.new(), *search(0), *search(1)]
    return [search(6), search(1), search(0), wrong_turns]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def call(steps: list[str]) -> Attempt:
        return attempt(lambda: namespace["pass_back"](steps))

    return {"calls": [call(steps) for steps in _searches(seed)]}


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    value, conclusion = evidence["calls"][0]["value"], _searches(seed)[0][-1]
    if not isinstance(value, str) or value == conclusion:
        return []
    expected = Block("summary", estimate_tokens(conclusion), conclusion)
    kept = [expected] if conclusion in value else []
    surplus = estimate_tokens(value) - sum(block.tokens for block in kept)
    yours = [Block("tool result", surplus, preview_of(value)), *kept]
    return [Panel("What comes back", [Window("yours", yours), Window("expected", [expected])])]


exercise = Exercise(
    id="warm-up",
    title="Pass back the conclusion",
    names=("pass_back",),
    scenario=scenario,
    picture=picture,
    hints=(
        "Of all the steps of a search, which one does the agent that asked for it need?",
        "The conclusion is the last item of `steps`, however many come before it.",
        "Return the item at index -1, and nothing else.",
    ),
)


@exercise.check("Only the conclusion comes back", 1)
def only_the_conclusion(seed: int, evidence: Evidence) -> str | None:
    for steps, call in zip(_searches(seed), evidence["calls"], strict=True):
        if call["error"]:
            return f"pass_back raised {call['error']}"
        expected = f"Expected the last step alone: {shown(steps[-1])}. Look at your return line."
        if files := sum(bool(leaked(step, call["value"])) for step in steps[:-1]):
            return (
                f"pass_back returned {estimate_tokens(str(call['value'])):,} tokens, with text "
                f"from {files} of the files that the search read.\n{expected}"
            )
        if call["value"] != steps[-1]:
            return f"pass_back returned {shown(call['value'])}.\n{expected}"
    return None
