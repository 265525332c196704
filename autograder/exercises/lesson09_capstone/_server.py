"""The lesson's model. But a plan has two blocks, and an outage begins with a lost connection."""

from dataclasses import replace

from anthropic import Anthropic, AsyncAnthropic

from autograder.judging import scripted_for
from cleanwindow.messages.request import Request
from cleanwindow.mock.script import LOST_CONNECTION, Failure, Reply
from cleanwindow.projects.monorepo import WINDOW, Monorepo
from cleanwindow.scripts.auditor import Auditor, Fault, is_planning


def client_of(
    answer: object, repo: Monorepo, faults: dict[str, Fault]
) -> Anthropic | AsyncAnthropic:
    auditor = Auditor(repo, faulty=bool(faults))
    down = [service for service, fault in faults.items() if fault == "outage"]

    def script(request: Request) -> Reply | Failure:
        reply = auditor(request)
        if isinstance(reply, Reply) and is_planning(request):
            return replace(reply, text=str(reply.text).split("\n", 1))
        if isinstance(reply, Failure) and any(
            each.input.get("path") in down for each in request.results
        ):
            down.clear()
            return LOST_CONNECTION
        return reply

    return scripted_for(answer, script, window=WINDOW, max_requests=300)
