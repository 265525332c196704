"""Tests the tokens that each subagent used and returned, as read from a session's transcripts."""

import json
import random
from dataclasses import dataclass, field
from typing import TypedDict

from autograder.judging.attempts import Attempt, attempt, shown
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow import estimate_tokens
from cleanwindow.messages import Json, of_type
from cleanwindow.testing import Markers

FIGURES = ("process", "conclusion", "billed")

_WRITTEN, _READ = "cache_creation_input_tokens", "cache_read_input_tokens"


class Evidence(TypedDict):
    tallies: dict[str, Attempt]
    """By the name of the session."""


@dataclass
class _Run:
    """One agent's lines, with the figures that they add up to."""

    id: str | None
    description: str
    rng: random.Random
    lines: list[Json] = field(default_factory=list)
    figures: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FIGURES, 0))

    def user(self, content: str | list[Json]) -> None:
        self._add("user", {"content": content})

    def reply(
        self, size: int, *lines: str, output: int = 400, cache: Json | None = None, early: int = 0
    ) -> None:
        """Each of `lines` names the kinds of its blocks. Only the last has the true usage.

        `cache` replaces the two cache counters, and `early` is added to the input and output
        counts of the other lines.
        """
        size, output = size + self.rng.randrange(900), output + self.rng.randrange(500)
        written = self.rng.randrange(200, 900)
        if cache is None:
            cache = {_WRITTEN: written, _READ: size - written - 40}
        fresh = size - sum(filter(None, cache.values()))
        usage = {
            "input_tokens": fresh,
            **cache,
            "output_tokens": output,
            "service_tier": "standard",
        }
        placeholder = usage | {"input_tokens": fresh + early, "output_tokens": 1 + early}
        reply_id = f"msg_{self.rng.getrandbits(48):x}"
        contents = [list(map(self._block, kinds.split())) for kinds in lines]
        for content in contents:
            counted = usage if content is contents[-1] else placeholder
            self._add("assistant", {"id": reply_id, "content": content, "usage": counted})
            for call in of_type("tool_use", {"content": content}):
                self.user([{"type": "tool_result", "tool_use_id": call["id"], "content": "ok"}])
        blocks = [block for content in contents for block in content]
        said = sum(estimate_tokens(block.get("text")) for block in blocks)
        self.figures["process"] = max(self.figures["process"], size)
        self.figures["conclusion"] = 0 if of_type("tool_use", {"content": blocks}) else said
        self.figures["billed"] += size + output

    def _block(self, kind: str) -> Json:
        if kind == "tool_use":
            call_id = f"toolu_{self.rng.getrandbits(48):x}"
            return {"type": kind, "id": call_id, "name": "Read", "input": {"file_path": "shop.py"}}
        if kind == "short":  # The line break starts a token, so joining or stripping shows.
            return {"type": "text", "text": "Done.\n"}
        return {"type": kind, kind: "Look." * self.rng.randrange(20, 200)}

    def _add(self, role: str, message: Json) -> None:
        owner = {"agentId": self.id} if self.id else {}
        record = {"type": role, "isSidechain": bool(self.id), "message": {"role": role, **message}}
        self.lines.append(record | owner)


def _runs(seed: int) -> list[_Run]:
    """The subagents, and last the main agent."""
    rng, markers = random.Random(f"transcript {seed}"), Markers(f"{seed} agents")
    runs: list[_Run] = []

    def agent(description: str, *, searches: bool = True, is_main: bool = False) -> _Run:
        runs.append(run := _Run(None if is_main else f"a{markers.new()[2:]}", description, rng))
        run.user("Look into the shop.")
        if searches:
            run.reply(4000, "thinking", "text", "tool_use")
            run.reply(30_000, "text", "tool_use", "tool_use")
        return run

    agent("finished normally").reply(50_000, "thinking", "text")
    run = agent("was compacted, and ended with two text blocks")
    run.lines.append({"type": "system", "subtype": "compact_boundary", "agentId": run.id})
    run.reply(6000, "text", "text")
    agent("was stopped after a tool call")
    agent("wrote more text after a tool call, in its last reply").reply(33_000, "tool_use", "text")
    agent("has text and a tool call on one line").reply(33_000, "text tool_use text")
    agent("has several blocks on a line").reply(33_000, "thinking text text", "text")
    agent("ended with three short, equal text blocks").reply(33_000, *["short"] * 3)
    agent("ended with a reply that has no text").reply(33_000, "thinking")
    agent("wrote a very long reply to a smaller request").reply(28_000, "text", output=9000)
    agent("has too high a usage on an early line").reply(33_000, "thinking", "text", early=2000)

    run = agent("made its largest request with a cold cache, and many more after a compaction")
    run.reply(60_000, "tool_use", cache={_WRITTEN: 59_000, _READ: 0})
    for size in range(5000, 17_000, 1000):
        run.reply(size, "tool_use")
    agent("ended with a reply of many lines").reply(33_000, "thinking", *["text"] * 6)

    run = agent("was resumed after a first report, and has no cache counters", searches=False)
    run.reply(3000, "text", cache={})
    run.user("Now look at the tests.")
    run.reply(5000, "thinking", "text", cache={})
    run = agent("has one cache counter missing or null", searches=False)
    run.reply(3000, "tool_use", cache={_WRITTEN: 2000})
    run.reply(5000, "tool_use", cache={_WRITTEN: 1500, _READ: None})
    run.reply(7000, "tool_use", cache={_WRITTEN: None, _READ: 3500})
    run.reply(9000, "text", cache={_READ: 3500})
    run = agent("has lines of other types after its last reply, one of them with a usage")
    run.reply(33_000, "text")
    run.user([{"type": "text", "text": "Are you still there?"}])
    echo = {"id": "msg_echo", "content": [], "usage": {"input_tokens": 90_000, "output_tokens": 9}}
    run.lines.append({"type": "progress", "agentId": run.id, "message": echo})
    agent("was stopped before it replied", searches=False)
    run = agent("has only a line without a message", searches=False)
    run.lines = [{"type": "system", "agentId": run.id}]

    main = agent("is the main agent", is_main=True)
    main.lines[-1]["toolUseResult"] = {"agentId": "a0elsewhere"}
    main.lines.append({"type": "file-hidescription-snapshot", "snapshot": {}})
    main.reply(40_000, "text")
    return runs


def _sessions(seed: int) -> dict[str, tuple[list[str], list[_Run]]]:
    """Each session's lines, and the subagents in it."""
    runs = _runs(seed)
    *subagents, main = runs
    in_turns = sorted((n, which) for which, run in enumerate(runs) for n in range(len(run.lines)))
    mixed = [json.dumps(runs[which].lines[n]) + "\n" for n, which in in_turns]
    whole = [json.dumps(line) + "\n" for line in subagents[0].lines]
    cut = [whole[1][:60] + "\n", whole[1][: whole[1].index("}") + 1]]
    not_objects = ["", "\n", "[]\n", "null\n", "7\n", '"agentId"\n', '["agentId"]\n']
    damaged = [*cut, whole[0], *not_objects, *whole[1:], whole[-1][:-9]]
    return {
        "a session": (mixed, subagents),
        "a session without subagents": ([json.dumps(line) for line in main.lines], []),
        "an empty list": ([], []),
        "damaged": (damaged, subagents[:1]),
    }


def scenario(namespace: Namespace, seed: int) -> Evidence:
    def tally(lines: list[str]) -> Attempt:
        return attempt(lambda: namespace["tally_subagents"](lines))

    return {"tallies": {name: tally(lines) for name, (lines, _) in _sessions(seed).items()}}


exercise = Exercise(
    id="read-transcript",
    title="Tally a session's subagents",
    names=("tally_subagents",),
    scenario=scenario,
    hints=(
        "One reply takes several lines, and other agents' lines come between them. What do the "
        "lines of one reply have in common, and which of them holds its true usage?",
        "Group first and count afterwards: by agentId, then by message id. Keep each reply's "
        "blocks from all its lines, and the usage from its last line.",
        "For each line: parse it or skip it; skip it too without an agentId; note the agent; if "
        "its type is assistant, file it under its message id.\n"
        "For each agent: process is the largest sum of the three input counters, billed adds "
        "input and output over the replies, and conclusion looks at the last reply's blocks.",
    ),
)


def _shape_problem(call: Attempt, subagents: list[_Run]) -> str | None:
    if call["error"]:
        return f"raised {call['error']}"
    expected = {str(run.id) for run in subagents}
    if not isinstance(call["value"], dict):
        return f"returned {shown(call['value'])}. Expected a dict by agentId."
    if (keys := set(call["value"])) != expected:
        return (
            f"returned {len(keys)} entries for {len(expected)} subagents, and is wrong about "
            f"{shown(sorted(keys ^ expected))}. Expected one for each line's own agentId, even "
            "with no reply, and none for the main agent."
        )
    for figures in call["value"].values():
        if not isinstance(figures, dict):
            return f"gave a subagent {shown(figures)}. Expected a dict with {', '.join(FIGURES)}."
    return None


def _figure_problem(seed: int, evidence: Evidence, figure: str, advice: str) -> str | None:
    for run in _runs(seed)[:-1]:
        got = evidence["tallies"]["a session"]["value"][run.id].get(figure)
        if got != run.figures[figure]:
            return (
                f"For a subagent that {run.description}, tally_subagents gave {figure} = "
                f"{shown(got)}. Expected {run.figures[figure]:,}.\n{advice}"
            )
    return None


@exercise.check("Every subagent has an entry")
def finds_the_subagents(seed: int, evidence: Evidence) -> str | None:
    for name, (_, subagents) in _sessions(seed).items():
        if name != "damaged" and (problem := _shape_problem(evidence["tallies"][name], subagents)):
            return f"On {name}, tally_subagents {problem}"
    return None


@exercise.check("Process is the largest request", 2, [finds_the_subagents])
def process_tokens(seed: int, evidence: Evidence) -> str | None:
    advice = (
        "A request is the three input counters on a reply's last line, and the last request is "
        "not always the largest."
    )
    return _figure_problem(seed, evidence, "process", advice)


@exercise.check("The conclusion is the last reply's text", 3, [finds_the_subagents])
def conclusion_tokens(seed: int, evidence: Evidence) -> str | None:
    advice = (
        "Look at every block of the last reply: each text block is estimated as it stands, and a "
        "tool call anywhere makes it 0."
    )
    return _figure_problem(seed, evidence, "conclusion", advice)


@exercise.check("Each reply is billed once", 3, [finds_the_subagents])
def billed_tokens(seed: int, evidence: Evidence) -> str | None:
    advice = "Count each message id once, with the usage on its last line, input and output."
    return _figure_problem(seed, evidence, "billed", advice)


@exercise.check("Damaged lines are skipped", 2, [process_tokens])
def skips_damaged_lines(seed: int, evidence: Evidence) -> str | None:
    call, (_, (run,)) = evidence["tallies"]["damaged"], _sessions(seed)["damaged"]
    problem = _shape_problem(call, [run])
    if not problem:
        got, clean = (
            {figure: each["value"][run.id].get(figure) for figure in FIGURES}
            for each in (call, evidence["tallies"]["a session"])
        )
        problem = None if got == clean else f"gave {shown(got)}, and without them {shown(clean)}."
    return problem and (
        f"With blank lines, cut lines, [], null and the like, tally_subagents {problem}\n"
        "Expected it to skip each of them and read on."
    )
