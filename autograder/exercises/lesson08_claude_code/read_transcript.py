"""Tests the tokens that each subagent used and returned, as read from a session's transcripts."""

import json
import random
from dataclasses import dataclass
from typing import Any, TypedDict

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.legacy import Exercise, Namespace
from cleanwindow import estimate_tokens
from cleanwindow.messages import Json
from cleanwindow.testing import Markers

FIGURES = ("process", "conclusion", "billed")

# Texts can be estimated one by one or joined, which differs by a token or two.
_ESTIMATE_MARGIN = 3


class Evidence(TypedDict):
    tallies: dict[str, Attempt]
    """By the name of the session."""


@dataclass(frozen=True)
class _Reply:
    id: str
    blocks: list[Json]
    """One for each of its lines."""
    fresh: int
    written: int
    read: int
    output: int

    @property
    def size(self) -> int:
        return self.fresh + self.written + self.read

    @property
    def texts(self) -> list[int]:
        return [estimate_tokens(each["text"]) for each in self.blocks if each["type"] == "text"]

    @property
    def calls_a_tool(self) -> bool:
        return any(block["type"] == "tool_use" for block in self.blocks)

    def lines(self) -> list[Json]:
        lines = []
        for block in self.blocks:
            usage = {
                "input_tokens": self.fresh,
                "cache_creation_input_tokens": self.written,
                "cache_read_input_tokens": self.read,
                "output_tokens": self.output if block is self.blocks[-1] else 1,
            }
            lines.append(_line("assistant", id=self.id, content=[block], usage=usage))
            if block["type"] == "tool_use":
                result = {"type": "tool_result", "tool_use_id": block["id"], "content": "ok"}
                lines.append(_line("user", content=[result]))
        return lines


@dataclass(frozen=True)
class _Run:
    id: str | None
    """None for the main agent."""
    replies: list[_Reply]

    def lines(self) -> list[str]:
        owner = {"isSidechain": True, "agentId": self.id} if self.id else {"isSidechain": False}
        replies = [line for reply in self.replies for line in reply.lines()]
        brief = _line("user", content="Look into the shop.")
        return [json.dumps(line | owner) + "\n" for line in [brief, *replies]]


def _line(role: str, **message: Any) -> Json:
    return {"type": role, "message": {"role": role, **message}}


def _runs(seed: int) -> list[_Run]:
    """The main agent, and then the subagents."""
    rng, markers = random.Random(f"transcript {seed}"), Markers(f"{seed} agents")

    def block(kind: str) -> Json:
        if kind == "tool_use":
            call_id = f"toolu_{rng.getrandbits(48):x}"
            return {"type": kind, "id": call_id, "name": "Read", "input": {"file_path": "shop.py"}}
        return {"type": kind, kind: "Look." * rng.randrange(20, 200)}

    def reply(size: int, kinds: str, cold: bool = False) -> _Reply:
        reply_id, blocks = f"msg_{rng.getrandbits(48):x}", list(map(block, kinds.split()))
        written, read = rng.randrange(200, 900), size + rng.randrange(900)
        cache = (written + read, 0) if cold else (written, read)
        return _Reply(reply_id, blocks, rng.randrange(20, 90), *cache, rng.randrange(900, 1500))

    def searching(*ending: _Reply) -> list[_Reply]:
        start = [reply(4000, "thinking text tool_use"), reply(30_000, "text tool_use tool_use")]
        return [*start, *ending]

    after_compaction = [reply(size, "tool_use") for size in range(5000, 17_000, 2000)]
    subagents = [
        searching(reply(50_000, "text")),
        searching(reply(35_000, "thinking text")),
        searching(reply(40_000, "thinking text text text")),
        searching(reply(45_000, "text tool_use")),
        searching(reply(60_000, "tool_use", cold=True), *after_compaction, reply(18_000, "text")),
    ]
    main = _Run(None, searching(reply(70_000, "text")))
    return [main, *(_Run(f"a{markers.new()[2:]}", replies) for replies in subagents)]


def _mixed(runs: list[_Run]) -> list[str]:
    numbered = (pair for run in runs for pair in enumerate(run.lines()))
    return [line for _, line in sorted(numbered, key=lambda pair: pair[0])]


def _sessions(seed: int) -> dict[str, list[str]]:
    """The same subagents each time, so that one answer can be compared with another."""
    runs = _runs(seed)
    lines = _mixed(runs[1:])
    other = json.dumps({"type": "system", "subtype": "compact_boundary", "agentId": runs[-1].id})
    return {
        "subagents": lines,
        "with the main agent": _mixed(runs),
        "a line that is cut short": [*lines[:9], lines[9][:60] + "\n", *lines[9:], lines[-1][:-9]],
        "a blank line": [*lines[:9], "\n", *lines[9:]],
        "a line of type 'system', which has no message": [*lines[:-2], other, *lines[-2:]],
    }


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def tally(lines: list[str]) -> Attempt:
        return attempt(lambda: namespace["tally_subagents"](lines))

    return {"tallies": {name: tally(lines) for name, lines in _sessions(seed).items()}}


exercise = Exercise(
    id="read-transcript",
    title="Tally a session's subagents",
    names=("tally_subagents",),
    scenario=scenario,
    hints=(
        "One reply takes several lines, and other agents' lines come between them. What do the "
        "lines of one reply have in common, and which of them has its true usage?",
        "Group first and count afterwards: by agentId, then by message id. Keep each reply's "
        "blocks from all its lines, and the usage from its last line.",
        "Parse each line, and skip it if that fails or it has no agentId.\n"
        "If its type is assistant, store its message under the agent and the message id.\n"
        "Then, for each agent: process is the largest sum of the three input counters, billed "
        "adds up input and output over the replies, and conclusion uses the last reply's blocks.",
    ),
)


def _figures(call: Attempt) -> dict[str, list[Any]] | None:
    """An answer without any keys that it added. None if it is not a dict of dicts."""
    tally = call["value"]
    if not (isinstance(tally, dict) and all(isinstance(each, dict) for each in tally.values())):
        return None
    return {agent: [each.get(figure) for figure in FIGURES] for agent, each in tally.items()}


def _answer(evidence: Evidence, run: _Run, figure: str) -> Any:
    return evidence["tallies"]["subagents"]["value"][run.id].get(figure)


def _is_near(got: Any, expected: int, margin: int = 0) -> bool:
    return type(got) in (int, float) and expected - margin <= got <= expected + margin


def _wrong(subagent: str, figure: str, got: Any, expected: int, mistakes: dict[int, str]) -> str:
    """Names a mistake only if that mistake gives this value."""
    margin = _ESTIMATE_MARGIN if figure == "conclusion" else 0
    advice = [words for value, words in mistakes.items() if _is_near(got, value, margin)]
    gave = f"gave no {figure!r}" if got is None else f"gave {figure} = {shown(got)}"
    return "\n".join([f"{subagent}\ntally_subagents {gave}. Expected {expected}.", *advice[:1]])


def _change(evidence: Evidence, session: str) -> str | None:
    """How the answer differs from the one for the subagents' lines alone."""
    call = evidence["tallies"][session]
    got, clean = _figures(call), _figures(evidence["tallies"]["subagents"]) or {}
    if got is None:
        return outcome_of(call)
    if extra := sorted(got.keys() - clean.keys()):
        return f"also returned an entry for {shown(extra[0])}."
    is_same = repr(sorted(got.items())) == repr(sorted(clean.items()))
    return None if is_same else "changed its figures."


@exercise.check("Every subagent has an entry")
def finds_the_subagents(seed: int, evidence: Evidence) -> str | None:
    call, ids = evidence["tallies"]["subagents"], [run.id for run in _runs(seed)[1:]]
    figures = _figures(call)
    asked = f"Given the lines of {len(ids)} subagents, tally_subagents {outcome_of(call)}"
    if call["error"]:
        return f"{asked}\nThose lines are of the types 'assistant' and 'user'."
    if figures is None or set(figures) != set(ids):
        return (
            f"{asked}\n"
            f"Expected a dict with a key for each agentId, such as {ids[0]!r}. Each value is a "
            f"dict with {', '.join(FIGURES)}."
        )
    return None


@exercise.check("Process is the largest request", 2, [finds_the_subagents])
def process_tokens(seed: int, evidence: Evidence) -> str | None:
    for run in _runs(seed)[1:]:
        sizes, got = [reply.size for reply in run.replies], _answer(evidence, run, "process")
        if got != max(sizes):
            mistakes = {
                sizes[-1]: "That is its last request. After a compaction, requests get smaller.",
                sum(sizes): "That is the sum of its requests, not the largest.",
                max(each.fresh for each in run.replies): "That leaves out the two cache counters.",
                max(each.size + each.output for each in run.replies): "That includes the output.",
            }
            subagent = f"A subagent made requests of these sizes, with cached tokens: {sizes}."
            return _wrong(subagent, "process", got, max(sizes), mistakes)
    return None


@exercise.check("The conclusion is the last reply's text", 2, [finds_the_subagents])
def conclusion_tokens(seed: int, evidence: Evidence) -> str | None:
    for run in _runs(seed)[1:]:
        last, got = run.replies[-1], _answer(evidence, run, "conclusion")
        expected = 0 if last.calls_a_tool else sum(last.texts)
        if not _is_near(got, expected, _ESTIMATE_MARGIN if expected else 0):
            every_text = sum(sum(reply.texts) for reply in run.replies)
            mistakes = {
                last.texts[-1]: "That counts only its last line. Use all the lines of the reply.",
                sum(last.texts): "A reply that calls a tool is not a report, so its text counts 0.",
                every_text: "That is the text of all its replies. Only the last is the report.",
                last.output: "That is output_tokens, which includes thinking. Estimate the text.",
                estimate_tokens(last.blocks): "That counts whole blocks. Estimate only their text.",
            }
            kinds = ", ".join(block["type"] for block in last.blocks)
            subagent = (
                f"A subagent's last reply has these blocks, one on each line: {kinds}. "
                f"Its text has {' + '.join(map(str, last.texts))} tokens."
            )
            return _wrong(subagent, "conclusion", got, expected, mistakes)
    return None


@exercise.check("Each reply is billed once", 3, [finds_the_subagents])
def billed_tokens(seed: int, evidence: Evidence) -> str | None:
    for run in _runs(seed)[1:]:
        replies, got = run.replies, _answer(evidence, run, "billed")
        requests, output = (sum(getattr(each, n) for each in replies) for n in ("size", "output"))
        uncached = sum(each.fresh for each in replies) + output
        # Leaving out the cache counters is one slip, and the check on the process has named it.
        named = _answer(evidence, run, "process") == max(each.fresh for each in replies)
        if got != requests + output and not (named and got == uncached):
            lines = sum(len(each.blocks) for each in replies)
            repeats = sum((len(each.blocks) - 1) * (each.size + 1) for each in replies)
            first = sum(1 if each.blocks[1:] else each.output for each in replies)
            mistakes = {
                requests + output + repeats: "That counts every line. Count each message id once.",
                requests
                + first: "That uses each reply's first line. Only the last has its output.",
                requests: "That leaves out output_tokens.",
                uncached: "That leaves out the two cache counters.",
            }
            subagent = (
                f"A subagent has {len(replies)} replies on {lines} lines. Together they have "
                f"{requests} tokens of input, with cached tokens, and {output} of output."
            )
            return _wrong(subagent, "billed", got, requests + output, mistakes)
    return None


def _counts_something(seed: int, evidence: Evidence) -> str | None:
    if (
        len({repr(each) for each in (_figures(evidence["tallies"]["subagents"]) or {}).values()})
        > 1
    ):
        return None
    return "tally_subagents gives every subagent the same figures. Compute them first."


@exercise.check("The main agent has no entry", 1, [finds_the_subagents])
def skips_the_main_agent(seed: int, evidence: Evidence) -> str | None:
    if change := _change(evidence, "with the main agent"):
        return (
            f"With the main agent's lines added, tally_subagents {change}\n"
            "Expected it to skip those lines. They have no agentId."
        )
    return _counts_something(seed, evidence)


@exercise.check("Broken lines and other types of line are skipped", 2, [finds_the_subagents])
def skips_damaged_lines(seed: int, evidence: Evidence) -> str | None:
    for session in list(_sessions(seed))[2:]:
        if change := _change(evidence, session):
            return (
                f"When the session also had {session}, tally_subagents {change}\n"
                "Expected it to skip that line and continue with the next."
            )
    return _counts_something(seed, evidence)
