"""The scenario of case-file: the probe runs the learner's harness."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from autograder.exercises.lesson10_leaks._cases import case_named
from autograder.judging.attempts import Attempt, attempt
from autograder.judging.legacy import Namespace
from cleanwindow import Toolset, ledger_of
from cleanwindow.messages import Json
from cleanwindow.testing import LeakProbe, Markers
from cleanwindow.testing.report import Finding
from cleanwindow.tools import tool_schema

BAD_ENDINGS = ("turn_cap", "max_tokens", "refusal", "empty", "overloaded")
QUERIES = {"search": "overdue refunds from spring", "read": "the newest complaint about them"}
"""What the subagent gives to each of its tools."""


class Dispatch(TypedDict):
    path: str
    title: str
    report: Attempt
    summary: str | None
    """The subagent's final text, if it got that far."""
    first_request: Json | None


class Trial(TypedDict):
    """One harness, and all the dispatches that the probe made with it."""

    built: Attempt
    dispatches: list[Dispatch]
    findings: list[Finding]
    log: str
    meter: Any
    tokens: int


class Evidence(TypedDict):
    case: str | None
    trials: list[Trial]
    """Of `dispatch`, and then of a background job if the case has those."""


def scenario(namespace: Namespace, seed: int) -> Evidence:
    case_id = namespace["CASE_ID"]
    if not (isinstance(case_id, str) and (case := case_named(case_id))):
        return Evidence(case=None, trials=[])

    def trial(call: Callable[[Any, list[Json], str], Any], paths: Sequence[str]) -> Trial:
        probe, made, reports = LeakProbe(seed), [], {}
        built = attempt(
            lambda: made.append(namespace["SubagentHarness"](probe.client, _tools(seed)))
        )
        if built["error"]:
            return Trial(built=built, dispatches=[], findings=[], log="", meter=None, tokens=0)

        def dispatch(history: list[Json], task: str) -> Any:
            reports[task] = attempt(lambda: call(made[0], history, task))
            return reports[task]["value"]

        calls = {name: {"query": query} for name, query in QUERIES.items()}
        found = probe.run(dispatch, calls=calls, paths=paths)
        replies = ledger_of(probe.client).replies
        return Trial(
            built=built,
            dispatches=[
                Dispatch(
                    path=each.path,
                    title=each.title,
                    report=reports[each.task],
                    summary=each.summary if each.subagent.concluded else None,
                    first_request=each.exchanges[0]["request"] if each.exchanges else None,
                )
                for each in found.dispatches
            ],
            findings=found.findings,
            log=str(attempt(lambda: list(getattr(made[0], case.log)))["value"]),
            meter=attempt(lambda: getattr(made[0], case.meter))["value"],
            tokens=sum(r["usage"]["input_tokens"] + r["usage"]["output_tokens"] for r in replies),
        )

    trials = [trial(lambda harness, *job: harness.dispatch(*job), BAD_ENDINGS)]
    if "background" in case.features:
        trials.append(trial(lambda harness, *job: harness.collect(harness.submit(*job)), ()))
    return Evidence(case=case.id, trials=trials)


def _tools(seed: int) -> Toolset:
    markers, tools = Markers(f"outputs {seed}"), Toolset()
    for name in QUERIES:
        schema = tool_schema(name, "Look in the records.", ["query"], query={"type": "string"})
        tools.add(schema, lambda query: markers.plant("Three records match, all from March."))
    return tools
