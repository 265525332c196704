"""The capstone's scorecard. The rows beside the learner's are run too, on the same repository.

The reference answer is the one in solutions/. Only the judge's side runs it, so a confined child
needs no access to that folder, and the package holds no second copy.
"""

from functools import lru_cache
from typing import Any

from anthropic import Anthropic

from autograder.exercises.lesson09_capstone._audit import Audit, audit, repository
from autograder.judging import Namespace
from autograder.notebooks.assignments import assignments
from autograder.notebooks.repairs import setup_missing_from
from cleanwindow import Toolbox, run_loop
from cleanwindow.ledger import Ledger

Row = tuple[str, ...]

_HEADER = (
    "On 25 services",
    "Call sites found",
    "False claims",
    "Peak window",
    "Dollars (estimated)",
)


def scorecard_of(runs: list[Audit]) -> list[Row]:
    (run,) = runs
    return [_HEADER, _row("Yours", run), *_rivals(run.seed)]


@lru_cache(maxsize=32)
def _rivals(seed: int) -> tuple[Row, Row]:
    repo = repository(seed, 25)
    reference = audit(_reference(), repo, repo.services, faulty=True)
    alone = audit({"plan_migration": _one_window}, repo, repo.services, faulty=False)
    return _row("Reference answer", reference), _row("One window, no faults", alone)


def _one_window(client: Anthropic, job: str, services: list[str], tools: Toolbox) -> None:
    messages = [{"role": "user", "content": f"{job} Look in {', '.join(services)}"}]
    run_loop(client, messages, tools, max_turns=2 * len(services) + 1)


def _reference() -> Namespace:
    assignment = assignments()["09-capstone"]
    cells = [*setup_missing_from([], assignment.id).values(), assignment.solutions["capstone"]]
    namespace: dict[str, Any] = {}
    exec("\n".join(cells), namespace)
    return namespace


def _row(name: str, run: Audit) -> Row:
    ledger, calls = Ledger(run.exchanges), len(run.calls)
    refused = [step.request.tokens for step in run.steps if step.overflowed]
    dollars = "no known price" if ledger.dollars is None else f"{ledger.dollars:.3f}"
    peak = f"{ledger.peak_tokens:,}"
    if not run.findings:  # Or giving up would look smallest and cheapest.
        peak = dollars = "did not finish"
    return (
        name,
        f"{calls - len(run.missed)} of {calls}",
        str(len(run.false_claims)),
        f"{max(refused):,}, too long" if refused else peak,
        dollars,
    )
