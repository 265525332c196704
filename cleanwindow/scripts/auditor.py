"""The capstone's scripted model. With tools it audits services, and with none it writes a plan.

It searches the services that its brief asks for, if the brief names the retired function. It
remembers which services have had a failed try, because a temporary fault is gone on the next one.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from cleanwindow.messages import is_failure
from cleanwindow.messages.request import Request
from cleanwindow.mock.script import Call, Failure, Reply
from cleanwindow.projects.monorepo import Monorepo, claim, service_of
from cleanwindow.reports import DELIVER_REPORT, Finding, Report
from cleanwindow.scripts.explorer import Match
from cleanwindow.scripts.jobs import Job, results_of, still_to_make
from cleanwindow.scripts.reporter import was_asked_in_words
from cleanwindow.scripts.scope import asked_for, services_in

Fault = Literal[
    "overload", "refusal", "cut off", "gives up", "outage", "repeats", "wrong line", "made-up file"
]
TEMPORARY: tuple[Fault, ...] = ("overload", "refusal", "cut off", "gives up")

_WORD_START = r"(?:(?<=\\n)|(?<![\\\w]))"  # In JSON, a new line is a backslash and an n.
SOURCE = re.compile(rf"{_WORD_START}[a-z]+/[a-z]+\.py:\d+")
_DEFINITION = re.compile(r"(\d+)\tdef (\w+)")
_DELIVER = DELIVER_REPORT["name"]
_SENT_BY_THE_SDK = 3  # A request, and the two retries that the SDK makes by default.


def faults_of(repo: Monorepo) -> dict[str, Fault]:
    """The seed picks the services, but the places are fixed, so a design fares alike on any seed.

    Failures lie five places apart, so that in a batch of neighbours none hides another.
    """
    failures: list[Fault] = [*TEMPORARY, "outage"]
    flaws: list[Fault] = ["repeats", "wrong line", "made-up file"]
    services = repo.services[1::5] + repo.services[12:15]
    return dict(zip(services, failures + flaws, strict=True))


def scope_of(request: Request, services: Sequence[str]) -> list[str]:
    """The services that a subagent is asked to search. A planner has none."""
    return [] if is_planning(request) else asked_for(request.instructions, services)


def is_planning(request: Request) -> bool:
    return not request.tools and not request.results


class Auditor:
    """A script. It knows the names in `repo`, but its findings come only from its window.

    With `faulty`, it has the faults of `faults_of(repo)`. A temporary fault happens only once,
    so make a new Auditor for each experiment.
    """

    def __init__(self, repo: Monorepo, *, faulty: bool = False) -> None:
        self._name, self._services = repo.name, repo.services
        self._faults = faults_of(repo) if faulty else {}
        self._failed_before: set[str] = set()
        self._overloads: Counter[str] = Counter()

    def __call__(self, request: Request) -> Reply | Failure:
        scope = scope_of(request, self._services)
        if is_planning(request):
            return _plan(request, services_in(request.instructions, self._services))
        if self._name not in request.instructions or not scope:
            return Reply("I was not told both the function and a service to look in.")
        if _has_just_delivered(request):
            return Reply("I have delivered my report.")
        faults = {
            service: fault
            for service, fault in self._faults.items()
            if self._job(service).results(request)
            and not (fault in TEMPORARY and service in self._failed_before)
        }
        if self._is_overloaded(request, faults):
            self._failed_before.update(scope)
            return Failure()
        if "refusal" in faults.values():
            self._failed_before.update(scope)
            return Reply("I cannot go on with this.", stop_reason="refusal")
        # A tool_choice of "any" is met by a search too, so it asks for no delivery.
        asked = was_asked_in_words(request)
        for service in [] if asked else scope:
            if calls := still_to_make(self._steps(request, service), request):
                return Reply(calls=calls, thinking=f"Next is {service}")
        if set(TEMPORARY).intersection(faults.values()):
            self._failed_before.update(scope)
        return self._report(request, scope, faults)

    def _is_overloaded(self, request: Request, faults: dict[str, Fault]) -> bool:
        """An overload outlasts the SDK's own retries of a request, and no more than that."""
        same_request = request.fingerprints[-1]
        if "overload" in faults.values():
            self._overloads[same_request] = _SENT_BY_THE_SDK
        if self._overloads[same_request]:
            self._overloads[same_request] -= 1
            return True
        return "outage" in faults.values()

    def _job(self, service: str) -> Job:
        return Job([self._name], [service])

    def _steps(self, request: Request, service: str) -> list[Call]:
        """A search, and then a reading of each file that it turned up."""
        job = self._job(service)
        paths = dict.fromkeys(match.path for match in job.matches(request))
        return job.searches + [Call("read_file", {"path": path}) for path in paths]

    def _findings(self, request: Request, service: str) -> list[Finding] | None:
        """None unless the window holds the outcome of every step."""
        steps = self._steps(request, service)
        results = results_of(steps, request)
        seen = {each.input["path"]: each.text for each in results if not each.is_error}
        if len(seen) < len(steps):
            return None
        return [
            Finding(
                claim=claim(self._name, _function_at(match, seen[match.path])),
                source=f"{match.path}:{match.line}",
            )
            for match in self._job(service).matches(request)
            if not match.text.lstrip().startswith("#")
        ]

    def _report(self, request: Request, scope: list[str], faults: dict[str, Fault]) -> Reply:
        report, done = Report(findings=[], not_found=[], confidence="high"), []
        for service in scope:
            findings, fault = self._findings(request, service), faults.get(service)
            if findings is None or fault == "gives up":
                report["not_found"].append(f"could not search {service}")
                report["confidence"] = "low"
                continue
            if fault == "cut off":
                return _cut_off(request, report["findings"] + findings[:-1])
            findings += self._extras(fault, service, findings)
            report["findings"] += findings
            report["not_found"] += [] if findings else [f"no call in {service}"]
            done.append(service)
        return _delivered(request, report, done)

    def _extras(self, fault: Fault | None, service: str, real: list[Finding]) -> list[Finding]:
        match fault:
            case "repeats":
                return [
                    Finding(claim=f"{each['claim']}, as noted", source=each["source"])
                    for each in real[:1]
                ]
            case "wrong line" if real:  # Past the end of the file, so no tool showed it.
                return [Finding(claim=real[0]["claim"], source=real[0]["source"] + "0")]
            case "made-up file":
                return [Finding(claim=claim(self._name, "pay"), source=f"{service}payments.py:14")]
        return []


def _has_just_delivered(request: Request) -> bool:
    """Whether the last turn accepts a report, and asks for nothing more."""
    last = request.turns[-1]["content"]
    accepted = all(block["type"] == "tool_result" and not is_failure(block) for block in last)
    return accepted and any(result.name == _DELIVER for result in request.results[-1:])


def _function_at(match: Match, numbered_lines: str) -> str:
    above = [name for line, name in _DEFINITION.findall(numbered_lines) if int(line) < match.line]
    return above[-1] if above else "a function that I did not see"


def _lines(findings: list[Finding]) -> list[str]:
    return [f"{finding['source']} {finding['claim']}" for finding in findings]


def _cut_off(request: Request, findings: list[Finding]) -> Reply:
    if _DELIVER in request.tools:
        return Reply(calls=[Call(_DELIVER, {"findings": findings})], stop_reason="max_tokens")
    start = json.dumps({"findings": findings})[:-2]
    text = start if request.output_schema else "\n".join(_lines(findings))
    return Reply(text, stop_reason="max_tokens")


def _delivered(request: Request, report: Report, done: list[str]) -> Reply:
    if _DELIVER in request.tools:
        delivery = Call(_DELIVER, dict(report))
        if results_of([delivery], request):
            return Reply("I have delivered my report.")
        return Reply(calls=[delivery], thinking="That is all I have.")
    if request.output_schema:
        return Reply(json.dumps(report))
    lines = [
        *_lines(report["findings"]),
        *(f"NOT FOUND: {entry}" for entry in report["not_found"]),
        *(f"DONE {service}" for service in done),
        f"CONFIDENCE: {report['confidence']}",
    ]
    return Reply("\n".join(lines), thinking="That is all I have.")


def _plan(request: Request, named: list[str]) -> Reply:
    """It believes every source that it is given."""
    sources = dict.fromkeys(SOURCE.findall(request.instructions))
    counts = Counter(map(service_of, sources))
    lines = [f"Call sites to move: {len(sources)}. Release one service at a time."]
    lines += [f"- {service} ({count})" for service, count in sorted(counts.items())]
    if unknown := [service for service in named if service not in counts]:
        lines.append(f"Before the function is deleted, look by hand at: {', '.join(unknown)}")
    return Reply("\n".join(lines), thinking="I have only this message to go on.")
