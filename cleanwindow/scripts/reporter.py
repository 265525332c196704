"""Subagents that search for calls and report: one that works well, and two with a fault each.

They do not understand English, so their briefs are written by `search_task`.
"""

from pathlib import PurePosixPath

from cleanwindow.messages import Json, strings_in, text_of
from cleanwindow.messages.request import Request
from cleanwindow.mock.script import Call, Reply
from cleanwindow.reports import DELIVER_REPORT, Finding, Report
from cleanwindow.scripts.jobs import Job, in_prose, job_in, still_to_make

_DELIVER = DELIVER_REPORT["name"]


def search_task(*folders: str, name: str = "charge_card") -> list[Json]:
    """A subagent's first messages: find the calls of `name` in `folders`, or else everywhere."""
    scope = ", ".join(f"{folder.removeprefix('./').strip('/')}/" for folder in folders)
    brief = f"Find the calls of `{name}` in {scope or 'the whole project.'}"
    return [{"role": "user", "content": brief}]


def reporter(request: Request) -> Reply:
    """Searches all its folders at once. Then it delivers, or answers in text if it cannot."""
    job = _job_of(request)
    return _searching(request, job) or _delivering(request, job, report_on(request, job))


def wanderer(request: Request) -> Reply:
    """Searches again and again until it is forced to deliver, or gets a new message."""
    job = _job_of(request)
    if was_asked(request) or "grep" not in request.tools:
        return _delivering(request, job, report_on(request, job))
    return Reply(calls=job.searches, thinking="I would like to be sure.")


def guesser(request: Request) -> Reply:
    """Makes up a finding for each folder in which it found nothing."""
    job = _job_of(request)
    report = report_on(request, job)
    report["findings"] += [
        Finding(claim=f"calls {job.names[0]}", source=f"{PurePosixPath(folder, 'payments.py')}:14")
        for folder in (result.input["path"] for result in job.results(request))
        if not Job(job.names, [folder]).matches(request)
    ]
    report["not_found"] = []
    return _searching(request, job) or _delivering(request, job, report)


def report_on(request: Request, job: Job) -> Report:
    """What the searches in the window show. Confidence is high if all were made, and worked."""
    findings = [
        Finding(claim=f"calls {name}", source=f"{match.path}:{match.line}")
        for match in job.matches(request)
        for name in job.names
        if f"{name}(" in match.text
    ]
    searched = {result.input["path"] for result in job.results(request) if not result.is_error}
    not_found = [
        f"no call in {folder}" if folder in searched else f"could not search {folder}"
        for folder in job.folders
        if not Job(job.names, [folder]).matches(request)
    ]
    complete = searched == set(job.folders)
    return Report(findings=findings, not_found=not_found, confidence="high" if complete else "low")


def was_asked(request: Request) -> bool:
    """Whether the delivery tool is forced, or a new message has come, in any words."""
    if request.tool_choice["type"] in ("tool", "any"):
        return _DELIVER in request.tools
    return bool(words_since_last_reply(request))


def words_since_last_reply(request: Request) -> str:
    """The text that was sent after the model last replied. Tool results are not text."""
    return "\n".join(filter(None, map(text_of, _since_last_reply(request))))


def was_asked_in_words(request: Request) -> bool:
    """Whether the delivery tool is named in anything sent since the last reply."""
    return any(_DELIVER in text for text in strings_in(_since_last_reply(request)))


def _since_last_reply(request: Request) -> list[Json]:
    replies = [index for index, turn in enumerate(request.turns) if turn["role"] == "assistant"]
    return request.turns[replies[-1] + 1 :] if replies else []


def _job_of(request: Request) -> Job:
    job = job_in(request.instructions)
    return Job([name for name in job.names if name not in request.tools], job.folders)


def _searching(request: Request, job: Job) -> Reply | None:
    calls = still_to_make(job.searches, request)
    return Reply(calls=calls, thinking="I will search first.") if calls else None


def _delivering(request: Request, job: Job, report: Report) -> Reply:
    if _DELIVER not in request.tools:
        return Reply(in_prose(job.matches(request)))
    if any(result.name == _DELIVER and not result.is_error for result in request.results):
        return Reply("I have delivered my report.")
    return Reply(calls=[Call(_DELIVER, dict(report))], thinking="That is all I have.")
