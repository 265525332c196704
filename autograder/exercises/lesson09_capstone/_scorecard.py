"""The capstone's scorecard. The rows beside the learner's are run too, on the same repository.

The reference answer is the one in solutions/. Only the judge's side runs it, so a confined child
needs no access to that folder, and the package holds no second copy.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from anthropic import Anthropic

from autograder.exercises.lesson09_capstone._audit import Audit, run_harness
from autograder.judging.attempts import Attempt
from autograder.notebooks.assignments import assignments
from autograder.notebooks.repairs import setup_missing_from
from cleanwindow import Toolbox, run_loop
from cleanwindow.ledger import Ledger
from cleanwindow.projects.monorepo import Monorepo

Row = tuple[str, ...]

_HEADER = (
    "On 25 services",
    "Call sites found",
    "False claims",
    "Peak window",
    "Dollars (estimated)",
)


def scorecard_of(audit: Audit) -> list[Row]:
    return [_HEADER, _row("Yours", audit), *_rivals(audit.repo.seed)]


@lru_cache(maxsize=32)
def _rivals(seed: int) -> tuple[Row, Row]:
    repo = Monorepo(seed)
    return (
        _row("Reference answer", Audit(repo, _run_reference(repo))),
        _row("One window, no faults", Audit(repo, run_harness(_one_window, repo, faulty=False))),
    )


def _one_window(client: Anthropic, job: str, services: list[str], tools: Toolbox) -> None:
    messages = [{"role": "user", "content": f"{job} Look in {', '.join(services)}"}]
    run_loop(client, messages, tools, max_turns=2 * len(services) + 1)


def _run_reference(repo: Monorepo) -> Attempt:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return run_harness(_reference(), repo, faulty=True)
    with ThreadPoolExecutor(1) as pool:  # A kernel's own thread cannot run a second event loop.
        return pool.submit(_run_reference, repo).result()


def _reference() -> Any:
    assignment = assignments()["09-capstone"]
    cells = [*setup_missing_from([], assignment.id).values(), assignment.solutions["capstone"]]
    namespace: dict[str, Any] = {}
    exec("\n".join(cells), namespace)
    return namespace["plan_migration"]


def _row(name: str, audit: Audit) -> Row:
    ledger, calls = Ledger(audit.call["exchanges"]), len(audit.repo.calls)
    refused = [turn.request.tokens for turn in audit.turns if turn.overflowed]
    dollars = "no known price" if ledger.dollars is None else f"{ledger.dollars:.3f}"
    peak = f"{ledger.peak_tokens:,}"
    if not audit.findings:  # Or giving up would look smallest and cheapest.
        peak = dollars = "did not finish"
    return (
        name,
        f"{calls - len(audit.missed)} of {calls}",
        str(len(audit.false_claims)),
        f"{max(refused):,}, too long" if refused else peak,
        dollars,
    )
