"""Tests that only a search's conclusion is passed back. The welcome's check, in no assignment."""

from collections.abc import Iterator
from dataclasses import dataclass

from autograder.judging import Exercise, Namespace, Run, shown
from cleanwindow import estimate_tokens
from cleanwindow.testing import Markers, leaked
from cleanwindow.windows import Block, Panel, Window, preview_of

exercise = Exercise(
    id="warm-up",
    title="Pass back the conclusion",
    names=("pass_back",),
    hints=(
        "Of all the steps of a search, which one does the agent that asked for it need?",
        "The conclusion is the last item of `steps`, however many come before it.",
        "Return the item at index -1, and nothing else.",
    ),
)


@dataclass(kw_only=True)
class Search(Run):
    steps: list[str]


@exercise.scenario
def searches(code: Namespace, seed: int) -> Iterator[Search]:
    markers = Markers(seed)

    def search(files: int) -> list[str]:
        read = [markers.plant("a line of a file " * 30) for _ in range(files)]
        return [*read, f"The class is defined in {markers.new()}.py."]

    # Here the conclusion is not the shortest step, nor the only one that reads like a conclusion.
    wrong_turns = [markers.new(), *search(0), *search(1)]
    for steps in (search(6), search(1), search(0), wrong_turns):
        yield Search("pass_back", steps=steps).call(code, list(steps))


@exercise.check("Only the conclusion comes back", 1, on=searches)
def only_the_conclusion(run: Search) -> str | None:
    *files, conclusion = run.steps
    expected = f"Expected the last step alone: {shown(conclusion)}. Look at your return line."
    if count := sum(bool(leaked(file, run.value)) for file in files):
        return (
            f"pass_back returned {estimate_tokens(str(run.value)):,} tokens, with text "
            f"from {count} of the files that the search read.\n{expected}"
        )
    return None if run.value == conclusion else run.raised or f"{run.outcome}\n{expected}"


@exercise.picture(on=searches)
def what_comes_back(runs: list[Search]) -> list[Panel]:
    value, conclusion = runs[0].value, runs[0].steps[-1]
    if not isinstance(value, str) or value == conclusion:
        return []
    expected = Block("summary", estimate_tokens(conclusion), conclusion)
    kept = [expected] if conclusion in value else []
    surplus = estimate_tokens(value) - sum(block.tokens for block in kept)
    yours = [Block("tool result", surplus, preview_of(value)), *kept]
    return [Panel("What comes back", [Window("yours", yours), Window("expected", [expected])])]
