"""Tests that a relay hands off when the window says so, passes on only notes, and stops."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.exercise import Exercise, Namespace
from autograder.scenarios.verbatim import alteration, fragile
from cleanwindow import estimate_tokens
from cleanwindow.client import client_for
from cleanwindow.ledger import prompt_tokens
from cleanwindow.messages import Json, of_type, text_of
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Reply
from cleanwindow.projects.migration import Migration
from cleanwindow.request import Request
from cleanwindow.scripts.migrator import is_asked_for_notes, migrator, notes_on
from cleanwindow.testing import Markers, leaked, markers_in
from cleanwindow.windows import Panel, windows_of

WINDOW = 9_000
_FILES = 11
# The length of each file's log. No seed changes it, since an answer that is only a little early
# must get the same verdict on every seed.
_EVEN_LOGS = (42,) * _FILES
_UNEVEN_LOGS = (130, *[6] * 8, 60, 25)
_COUNTERS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Run(Attempt):
    job: str
    handoff_at: int
    max_agents: int
    logs: dict[str, str]
    migrated: list[str]
    """The files, repeats included."""


class Evidence(TypedDict):
    whole: Run
    """A job that takes several agents."""
    uneven: Run
    """A later handoff, with logs of very different lengths."""
    capped: list[Run]
    """With too few agents for the job."""
    short: list[Run]
    """A job that one agent can finish."""


@dataclass(frozen=True)
class Step:
    """A request that got a reply."""

    request: Request
    reply: Json

    @property
    def is_notes(self) -> bool:
        return is_asked_for_notes(self.request)

    @property
    def calls_tools(self) -> bool:
        return bool(of_type("tool_use", self.reply))

    @property
    def is_final(self) -> bool:
        return not self.calls_tools and not self.is_notes

    @property
    def tokens(self) -> int:
        return prompt_tokens(self.reply["usage"])

    def is_whole_in(self, text: object) -> bool:
        blocks = of_type("text", self.reply)
        return isinstance(text, str) and all(block["text"] in text for block in blocks)


def _facts(seed: int) -> list[str]:
    markers, kinds = Markers(f"{seed} facts"), ("DECISION", "BUG")
    return [
        f"{kinds[n % 2]} {kinds[n % 2][0]}-{markers.new()}: this still matters."
        for n in range(_FILES)
    ]


def _logs(seed: int, lengths: Sequence[int] = _EVEN_LOGS) -> dict[str, str]:
    markers, logs = Markers(f"{seed} logs"), {}
    for fact, length in zip(_facts(seed), lengths, strict=False):
        start, end = (markers.plant("one more test " * length) for _ in range(2))
        logs[f"{markers.new()}.py"] = f"{start}\n{fact}\n{end}"
    return logs


def _script(request: Request) -> Reply:
    if not is_asked_for_notes(request):
        return migrator(request)
    note_id = Markers(request.fingerprints[-1]).new()
    return Reply([f"Notes {note_id}.", notes_on(request)], thinking="My successor will need these.")


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def run(handoff_at: int, max_agents: int, lengths: Sequence[int] = _EVEN_LOGS) -> Run:
        api = MockAPI(_script, window=WINDOW, max_requests=60, truncates=False)
        client, tools = client_for(api), Migration(_logs(seed, lengths))
        job = fragile(tools.job, Markers(f"{seed} job"))
        call = attempt(
            lambda: namespace["run_relay"](client, job, tools, handoff_at, max_agents), api.ledger
        )
        return {
            **call,
            "job": job,
            "handoff_at": handoff_at,
            "max_agents": max_agents,
            "logs": _logs(seed, lengths),
            "migrated": tools.ran,
        }

    def size_of_request(number: int, earlier: Run) -> int:
        """A threshold that a request will meet to the token."""
        return max((s.tokens for s in _steps(earlier)[:number] if not s.is_notes), default=1000)

    whole, short = run(2500, 12), run(WINDOW, 1, _EVEN_LOGS[:2])
    second, third = size_of_request(2, whole), size_of_request(3, whole)
    return {
        "whole": whole,
        "uneven": run(4800, 7, _UNEVEN_LOGS),
        "capped": [run(third, 2), run(third, 1), run(second, 5)],
        "short": [short, run(size_of_request(3, short), 2, _EVEN_LOGS[:2])],
    }


def picture(seed: int, evidence: Evidence) -> list[Panel]:
    exchanges = evidence["whole"]["exchanges"]
    names = [f"window {number}" for number in range(1, len(exchanges) + 1)]
    return [Panel("Your relay", windows_of(exchanges, names), WINDOW)]


exercise = Exercise(
    id="handoff",
    title="Run a relay",
    names=("run_relay",),
    scenario=scenario,
    picture=picture,
    hints=(
        "A successor knows only what is in its first message. What must be there for it to carry "
        "on, and who is the last to know it?",
        "Check the usage after each turn, once that turn's calls have their results. Then add a "
        "user message that asks for notes, with the same tools as before and tool_choice none.",
        "Keep one variable, notes. For each of max_agents: open a history with the notes and the "
        "job; take turns until a final reply (return its text) or a full window; ask for notes, "
        "and replace the variable with them.\nAfter the loop, return the notes.",
    ),
)


def _name(run: Run) -> str:
    return f"run_relay(..., handoff_at={run['handoff_at']}, max_agents={run['max_agents']})"


def _steps(run: Run) -> list[Step]:
    return [
        Step(Request(each["request"]), each["reply"]) for each in run["exchanges"] if each["reply"]
    ]


def _handoffs(run: Run) -> Iterator[tuple[Step, Step]]:
    """Each set of notes, with the first request of the agent that came next."""
    return ((a, b) for a, b in pairwise(_steps(run)) if a.is_notes and not b.is_notes)


def _note_ids(run: Run) -> list[str]:
    """The marker that begins each set of notes, unless they were cut off before it."""
    notes = (text_of(step.reply) for step in _steps(run) if step.is_notes)
    return [marker for text in notes for marker in markers_in(text)[:1]]


def _lateness(run: Run) -> str | None:
    for step, following in pairwise(_steps(run)):
        if step.calls_tools and step.tokens >= run["handoff_at"] and not following.is_notes:
            counts = " + ".join(f"{step.reply['usage'][each]:,} {each}" for each in _COUNTERS)
            return (
                f"A reply's usage came to {step.tokens:,} ({counts}), and the next request was for "
                "more work. Expected the request for notes."
            )
    return None


def _earliness(run: Run) -> str | None:
    for step, following in pairwise(_steps(run)):
        if step.calls_tools and following.is_notes:
            paths = [call["input"].get("path") for call in of_type("tool_use", step.reply)]
            results = [f"{run['logs'].get(path, '')}\nDONE {path}" for path in paths]
            held = step.tokens + step.reply["usage"]["output_tokens"] + estimate_tokens(results)
            if max(held, following.tokens) < run["handoff_at"]:
                return (
                    f"It asked for notes when the window held about {held:,} tokens. Compare "
                    "handoff_at with the latest reply's usage, which counts the whole window."
                )
    return None


def _cap_problem(run: Run) -> str | None:
    if run["error"]:
        return f"{_name(run)} raised {run['error']}"
    steps = _steps(run)
    agents = sum(not step.is_notes and not step.request.replies for step in steps)
    if 0 < agents <= run["max_agents"] and steps[-1].is_final:
        return None  # Only late handoffs finish the job so soon, and they have their own check.
    if agents != run["max_agents"]:
        return f"{_name(run)} started {agents} agent(s), on a job that needs more than max_agents."
    if steps[-1].is_notes and leaked(_note_ids(run)[:-1], run["value"]):
        return (
            f"{_name(run)} returned notes that an earlier agent wrote.\n"
            "Expected only the last agent's notes, which cover the earlier ones."
        )
    if not steps[-1].is_notes or not steps[-1].is_whole_in(run["value"]):
        return f"{_name(run)} returned {shown(run['value'])}. Expected the last agent's notes."
    return None


@exercise.check("A successor starts from the job and the notes", 1)
def starts_clean(seed: int, evidence: Evidence) -> str | None:
    run = evidence["whole"]
    if not list(_handoffs(run)):
        return f"{_name(run)} {outcome_of(run)}\nNo agent started from another's notes."
    for notes, first in _handoffs(run):
        if not leaked(run["job"], first.request.instructions, allowed=list(_logs(seed))):
            return "A successor was not given the job. Notes do not replace it."
        if not notes.is_whole_in(first.request.instructions):
            return "A successor was not given all the text of its predecessor's notes."
        allowed = [run["job"], _facts(seed)]
        if first.request.replies or leaked(_logs(seed), first.request.body, allowed=allowed):
            return (
                f"A successor's first request has {first.tokens:,} tokens, and holds its "
                "predecessor's turns or tool output.\nExpected only the notes and the job."
            )
    return None


@exercise.check("The job is passed on word for word", 1, [starts_clean])
def job_is_unaltered(seed: int, evidence: Evidence) -> str | None:
    job = evidence["whole"]["job"]
    for _, first in _handoffs(evidence["whole"]):
        if job not in (told := first.request.instructions):
            return f"A successor was given a changed job.{alteration(job, told)}"
    return None


@exercise.check("The job is finished, with no step done twice", 2)
def finishes(seed: int, evidence: Evidence) -> str | None:
    run = evidence["whole"]
    if run["error"]:
        return f"{_name(run)} raised {run['error']}\n{_lateness(run) or ''}".strip()
    counts = Counter(run["migrated"])
    for number, path in enumerate(_logs(seed), 1):
        if counts[path] != 1:
            return (
                f"{_name(run)} migrated file {number} of {_FILES} {counts[path]} times.\n"
                "Expected once. An agent skips only what its window shows as done, so the one who "
                "writes the notes must see the last result."
            )
    last = _steps(run)[-1:]
    if not last or last[0].is_notes or not last[0].is_whole_in(run["value"]):
        return (
            f"{_name(run)} returned {shown(run['value'])}.\n"
            "Expected all the text of the final reply, and no request after that reply."
        )
    return None


@exercise.check("Decisions and open bugs reach the end", 2, [finishes])
def facts_survive(seed: int, evidence: Evidence) -> str | None:
    for number, fact in enumerate(_facts(seed), 1):
        if fact not in text_of(_steps(evidence["whole"])[-1].reply):
            return (
                f"The last agent did not know “{fact}” It came up in the log of file {number}.\n"
                "Whoever writes notes must see each result uncut, and the notes that came before."
            )
    return None


@exercise.check("The notes do not pile up", 2, [starts_clean, finishes])
def only_the_latest_notes(seed: int, evidence: Evidence) -> str | None:
    run = evidence["whole"]
    for _, first in _handoffs(run):
        if (held := len(leaked(_note_ids(run), first.request.body))) > 1:
            return (
                f"A successor was given {held} sets of notes, so they grow with every handoff.\n"
                "Each set already covers the one before. Replace the notes; do not add to them."
            )
    return None


@exercise.check("It hands off when the window is full", 1, [finishes])
def on_time(seed: int, evidence: Evidence) -> str | None:
    for run in evidence["whole"], evidence["uneven"], *evidence["capped"], *evidence["short"]:
        if problem := _lateness(run):
            return f"{_name(run)} handed off late.\n{problem}"
        if problem := _earliness(run):
            return f"{_name(run)} handed off early.\n{problem}"
    return None


@exercise.check("It stops at a final reply, or after max_agents", 1, [starts_clean, finishes])
def stops(seed: int, evidence: Evidence) -> str | None:
    for run in evidence["short"]:
        steps = _steps(run)
        finals = [step for step in steps if step.is_final]
        if not finals or finals[0] is not steps[-1] or not finals[0].is_whole_in(run["value"]):
            return (
                f"On a job of two files, {_name(run)} made {len(steps)} requests and "
                f"{outcome_of(run)}\nExpected the first final reply and no request after it,"
                " even from the last agent or from a full window."
            )
    return next(filter(None, map(_cap_problem, evidence["capped"])), None)
