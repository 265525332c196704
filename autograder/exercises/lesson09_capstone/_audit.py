"""A harness's run over the capstone's repository, and what can be read from its record."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from autograder.judging.attempts import Attempt, attempt
from autograder.scenarios.repository import toolbox_over
from cleanwindow.client import async_client_for, client_for
from cleanwindow.ledger import Exchange
from cleanwindow.messages import Json, of_type, strings_in
from cleanwindow.messages.request import Request
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Failure, Reply
from cleanwindow.projects.monorepo import WINDOW, Monorepo
from cleanwindow.scripts.auditor import SOURCE, Auditor, Fault, is_planning, scope_of
from cleanwindow.testing.threadless import run_async

_MOST_REQUESTS = 300
_CONFIDENCE = re.compile(r"confidence\W+(high|low)", re.IGNORECASE)


def run_harness(
    harness: Callable[..., Any], repo: Monorepo, *, faulty: bool, without: Collection[Fault] = ()
) -> Attempt:
    auditor = Auditor(repo, faulty=faulty, without=without)

    def script(request: Request) -> Reply | Failure:
        reply = auditor(request)
        if isinstance(reply, Reply) and is_planning(request):
            return replace(reply, text=str(reply.text).split("\n", 1))
        return reply

    api = MockAPI(script, window=WINDOW, max_requests=_MOST_REQUESTS, truncates=False)
    with toolbox_over(repo.files) as tools:
        rest = repo.job, list(repo.services), tools
        if inspect.iscoroutinefunction(harness):
            call = partial(harness, async_client_for(api), *rest)
            return attempt(lambda: run_async(call), api.ledger)
        return attempt(lambda: harness(client_for(api), *rest), api.ledger)


@dataclass(frozen=True)
class Turn:
    """One request of a run, with its reply or its error."""

    repo: Monorepo
    exchange: Exchange

    @cached_property
    def request(self) -> Request:
        return Request(self.exchange["request"])

    @property
    def reply(self) -> Json:
        return self.exchange["reply"] or {"content": [], "stop_reason": None}

    @cached_property
    def scope(self) -> list[str]:
        return scope_of(self.request, self.repo.services)

    @property
    def searched(self) -> list[str]:
        calls = of_type("tool_use", self.reply)
        inputs = [call["input"] for call in calls if call["name"] == "grep"]
        return [each["path"] for each in inputs if "path" in each]  # The window's end may cut it.

    @cached_property
    def sources(self) -> set[str]:
        return set(SOURCE.findall("\n".join(strings_in(self.reply["content"]))))

    @cached_property
    def confidence(self) -> str | None:
        """That of the report in the reply, in any of its forms, if there is one."""
        stated = _CONFIDENCE.search(json.dumps(self.reply["content"]))
        return stated[1] if stated else None

    @property
    def is_sound(self) -> bool:
        return self.confidence == "high" and self.sources <= self.repo.calls.keys()

    @property
    def went_wrong(self) -> bool:
        broken = self.reply["stop_reason"] not in ("tool_use", "end_turn")
        return broken or (self.confidence is not None and not self.is_sound)

    @property
    def overflowed(self) -> bool:
        error, stop = self.exchange["error"], self.reply["stop_reason"]
        too_long = error is not None and error["rule"] == "prompt-too-long"
        return too_long or stop == "model_context_window_exceeded"


@dataclass(frozen=True)
class Audit:
    """A run, beside the truth."""

    repo: Monorepo
    call: Attempt

    @cached_property
    def turns(self) -> list[Turn]:
        """Requests that the API refused for their form are left out: they may be unreadable."""
        return [
            Turn(self.repo, each)
            for each in self.call["exchanges"]
            if not each["error"] or each["error"]["rule"] in (None, "prompt-too-long")
        ]

    @property
    def findings(self) -> list[Json] | None:
        """None unless the harness returned findings of the right shape."""
        value = self.call["value"]
        findings = value.get("findings") if isinstance(value, dict) else None
        if isinstance(findings, list) and all(map(_is_finding, findings)):
            return findings
        return None

    @property
    def gaps(self) -> Any:
        return self.call["value"].get("gaps")

    @cached_property
    def sources(self) -> Counter[str]:
        return Counter(finding["source"] for finding in self.findings or [])

    @cached_property
    def reported(self) -> set[str]:
        """The sources that the model wrote."""
        return {source for turn in self.turns for source in turn.sources}

    @property
    def missed(self) -> list[str]:
        return [source for source in self.repo.calls if source not in self.sources]

    @property
    def false_claims(self) -> list[str]:
        return [source for source in self.sources if source not in self.repo.calls]


def _is_finding(value: object) -> bool:
    keys = ("claim", "source")
    return isinstance(value, dict) and all(isinstance(value.get(key), str) for key in keys)
