"""Tests that a relay hands off when the window says so, passes on only notes, and stops."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of
from autograder.judging.legacy import Exercise, Namespace
from autograder.scenarios.verbatim import fragile
from cleanwindow import estimate_tokens
from cleanwindow.client import client_for
from cleanwindow.ledger import prompt_tokens
from cleanwindow.messages import Json, of_type, text_of
from cleanwindow.messages.request import Request
from cleanwindow.mock.api import MockAPI
from cleanwindow.mock.script import Reply
from cleanwindow.projects.migration import Migration
from cleanwindow.scripts.migrator import is_asked_for_notes, migrator, notes_on
from cleanwindow.testing import Markers, leaked, markers_in
from cleanwindow.windows import Panel, windows_of

WINDOW = 9_000
_FILES = 11
# The length of each file's log. No seed changes it, since an answer that is only a little early
# must get the same verdict on every seed.
_EVEN_LOGS = (42,) * _FILES
_UNEVEN_LOGS = (130, *[6] * 8, 60, 25)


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
    patient: Run
    """As `whole`, with a much higher threshold. Only here does the model think."""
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
    def run(
        handoff_at: int, max_agents: int, lengths: Sequence[int] = _EVEN_LOGS, thinks: bool = False
    ) -> Run:
        script = _script if thinks else lambda request: replace(_script(request), thinking="")
        api = MockAPI(script, window=WINDOW, max_requests=60, truncates=False)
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
        "patient": run(6000, 12, thinks=True),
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
        "A new agent knows only what is in its first message. What must be there, so that it can "
        "continue the job? And who can write it?",
        "Look at the usage after each turn. To get notes, add a user message that asks for them, "
        'and call run_loop with the same tools and tool_choice={"type": "none"}.',
        "Keep one variable, notes. For each agent, start a history with the notes and the job.\n"
        "Take turns until a reply calls no tool (return its text) or the window is full.\n"
        "Then ask for notes, and replace the variable.\nAfter the last agent, return the notes.",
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


def _runs(evidence: Evidence) -> list[Run]:
    first = [evidence["whole"], evidence["uneven"], evidence["patient"]]
    return [*first, *evidence["capped"], *evidence["short"]]


def _turns_before_notes(run: Run) -> Iterator[list[int]]:
    """For each agent that was asked for notes, the input tokens of its turns."""
    turns: list[int] = []
    for step in _steps(run):
        if step.calls_tools:
            turns.append(step.tokens)
        elif step.is_notes and turns:
            yield turns
            turns = []


def _adds_up_the_usage(evidence: Evidence) -> bool:
    return all(
        sum(turns[:-1]) <= run["handoff_at"] <= sum(turns)
        for run in _runs(evidence)
        for turns in _turns_before_notes(run)
    )


def _lateness(run: Run) -> str | None:
    for step, following in pairwise(_steps(run)):
        if step.calls_tools and step.tokens >= run["handoff_at"] and not following.is_notes:
            problem = (
                f"A reply showed {step.tokens:,} input tokens, and the agent took another turn. "
                "That reaches handoff_at, so expected a request for notes."
            )
            if step.reply["usage"]["input_tokens"] < run["handoff_at"]:
                problem += (
                    "\nYou turned caching on, so add cache_read_input_tokens and "
                    "cache_creation_input_tokens to input_tokens."
                )
            return problem
    return None


def _earliness(run: Run) -> str | None:
    for step, following in pairwise(_steps(run)):
        if step.calls_tools and following.is_notes:
            paths = [call["input"].get("path") for call in of_type("tool_use", step.reply)]
            results = [f"{run['logs'].get(path, '')}\nDONE {path}" for path in paths]
            held = step.tokens + step.reply["usage"]["output_tokens"] + estimate_tokens(results)
            if max(held, following.tokens) < run["handoff_at"]:
                return (
                    f"It asked for notes when the last reply showed {step.tokens:,} input tokens. "
                    "Expected the agent to continue until that number reaches handoff_at."
                )
    return None


def _crash(run: Run) -> str:
    problem = f"{_name(run)} raised {run['error']}"
    if "thinking-stale" in problem and not all(e["request"].get("tools") for e in run["exchanges"]):
        return f"{problem}\nThat request had no tools. Ask for the notes with the same tools."
    return f"{problem}\n{_lateness(run) or ''}".strip()


def _most_notes_given(run: Run) -> int:
    given = (leaked(_note_ids(run), first.request.body) for _, first in _handoffs(run))
    return max(map(len, given), default=0)


def _ending_problem(run: Run) -> str | None:
    steps = _steps(run)
    finals = [step for step in steps if step.is_final]
    if not finals:
        return _crash(run) if run["error"] else None
    if finals[0] is not steps[-1]:
        return (
            f"{_name(run)} made another request after a reply that called no tool.\n"
            "Expected it to return that reply's text, even from a full window."
        )
    if not finals[0].is_whole_in(run["value"]):
        return f"{_name(run)} {outcome_of(run)}\nExpected all the text of the final reply."
    return None


def _cap_problem(run: Run, piles_up: bool) -> str | None:
    if run["error"]:
        return _crash(run)
    steps = _steps(run)
    agents = sum(not step.is_notes and not step.request.results for step in steps)
    if 0 < agents <= run["max_agents"] and any(step.is_final for step in steps):
        return None  # Only late handoffs finish the job so soon, and they have their own check.
    if agents != run["max_agents"]:
        return (
            f"{_name(run)} started {agents} agent(s).\n"
            f"Expected {run['max_agents']}: the job needs more, but that is the limit."
        )
    if not steps[-1].is_notes or not steps[-1].is_whole_in(run["value"]):
        return f"{_name(run)} {outcome_of(run)}\nExpected all the text of the last agent's notes."
    if leaked(_note_ids(run)[:-1], run["value"]) and not piles_up:
        return (
            f"{_name(run)} returned notes that an earlier agent wrote.\n"
            "Expected only the last agent's notes, which cover the earlier ones."
        )
    return None


@exercise.check("One agent writes notes, and the next one gets them")
def hands_off(seed: int, evidence: Evidence) -> str | None:
    run = evidence["whole"]
    handoffs = list(_handoffs(run))
    for notes, first in handoffs:
        if leaked(text_of(notes.reply), first.request.body, allowed=run["job"]):
            return None
    if handoffs:
        return f"{_name(run)} asked for notes, but did not give them to the next agent."
    if run["error"]:
        return _crash(run)
    return f"{_name(run)} {outcome_of(run)}\nNo agent started from the notes of another."


@exercise.check("A new agent gets the job and the notes, and no history", 2, [hands_off])
def starts_clean(seed: int, evidence: Evidence) -> str | None:
    run = evidence["whole"]
    for notes, first in _handoffs(run):
        if not set(markers_in(run["job"])) <= set(markers_in(first.request.body)):
            return "A new agent was not given the whole job. The notes do not replace it."
        if not leaked(markers_in(text_of(notes.reply))[:1], first.request.body):
            return "A new agent was not given all the text of the latest notes."
        allowed = [run["job"], _facts(seed)]
        if first.request.results or leaked(_logs(seed), first.request.body, allowed=allowed):
            return (
                f"A new agent's first request has {first.tokens:,} tokens, with turns or tool "
                "output of the agent before it.\nExpected only the job and the notes."
            )
    return None


@exercise.check("The job is finished, with no step done twice", 2, [hands_off])
def finishes(seed: int, evidence: Evidence) -> str | None:
    run, patient = evidence["whole"], evidence["patient"]
    if run["error"]:
        return _crash(run)
    counts = Counter(run["migrated"])
    for number, path in enumerate(_logs(seed), 1):
        if not counts[path]:
            return f"{_name(run)} stopped before file {number} of {_FILES} was migrated."
        if counts[path] > 1:
            problem = f"{_name(run)} migrated the same file {counts[path]} times."
            for notes, first in _handoffs(run):
                if (done := f"DONE {path}") in text_of(
                    notes.reply
                ) and done not in first.request.text:
                    return f"{problem}\nThe notes said it was done, but that was not passed on."
            return (
                f"{problem}\nThe notes did not say that it was done. The agent that writes them "
                "must see the earlier notes and every result, including the last one."
            )
    return _crash(patient) if patient["error"] and not _lateness(patient) else None


@exercise.check("Decisions and open bugs reach the last agent", 1, [hands_off])
def facts_survive(seed: int, evidence: Evidence) -> str | None:
    run = evidence["whole"]
    for number, (path, fact) in enumerate(zip(_logs(seed), _facts(seed), strict=True), 1):
        for notes, first in _handoffs(run):
            if f"DONE {path}" in first.request.text and fact not in first.request.text:
                cause = (
                    "It was in the notes, but that part of them was not passed on."
                    if fact in text_of(notes.reply)
                    else "It was not in the request in which you asked for those notes."
                )
                return f"A handoff lost this line from the log of file {number}: {fact}\n{cause}"
    return None


@exercise.check("The notes do not pile up", 1, [hands_off])
def only_the_latest_notes(seed: int, evidence: Evidence) -> str | None:
    if (held := _most_notes_given(evidence["whole"])) > 1:
        return (
            f"A new agent was given {held} sets of notes, so they grow with every handoff.\n"
            "Expected only the latest set, which already covers the earlier ones."
        )
    return None


@exercise.check("handoff_at decides how long an agent works", 2, [hands_off])
def follows_handoff_at(seed: int, evidence: Evidence) -> str | None:
    runs = evidence["whole"], evidence["patient"]
    few, many = (len(next(_turns_before_notes(run), _steps(run))) for run in runs)
    if many > few:
        return None
    return (
        f"The first agent took {few} turn(s) with handoff_at={runs[0]['handoff_at']}, and {many} "
        f"with handoff_at={runs[1]['handoff_at']}.\nExpected more turns with the higher number. "
        "Compare it with reply.usage.input_tokens after each turn."
    )


@exercise.check("It hands off neither early nor late", 1, [hands_off])
def on_time(seed: int, evidence: Evidence) -> str | None:
    for run in _runs(evidence):
        if problem := _lateness(run):
            return f"{_name(run)} handed off late.\n{problem}"
        if problem := _earliness(run):
            if _adds_up_the_usage(evidence):
                problem += "\nEach reply's usage counts the whole window, so do not add them up."
            return f"{_name(run)} handed off early.\n{problem}"
    return None


@exercise.check("It stops at a final reply, or after max_agents", 1, [hands_off])
def stops(seed: int, evidence: Evidence) -> str | None:
    whole = [] if evidence["whole"]["error"] else [evidence["whole"]]
    for run in *whole, *evidence["short"]:
        if problem := _ending_problem(run):
            return problem
    piles_up = _most_notes_given(evidence["whole"]) > 1
    return next(filter(None, (_cap_problem(run, piles_up) for run in evidence["capped"])), None)
