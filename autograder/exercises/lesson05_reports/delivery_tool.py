"""Tests a strict schema for reviews, and that only a complete delivery is believed."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NoReturn, TypedDict

import fastjsonschema

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.legacy import Exercise, Namespace
from cleanwindow import MODEL, connect
from cleanwindow.messages import Json, strings_in
from cleanwindow.mock.script import Call, Reply, StopReason
from cleanwindow.testing import Markers

NAME = "deliver_review"
MOST_FINDINGS = 5

_BROKEN: list[StopReason] = [
    "max_tokens",
    "refusal",
    "model_context_window_exceeded",
    "schema_enforcement_failed",
]


class Evidence(TypedDict):
    tool: Any
    offered: Attempt
    """A request that offers the tool."""
    objections: Attempt
    """What the tool's schema says of the good reviews, and then of the bad ones."""
    calls: dict[str, list[Attempt]]
    """The calls of review_in, by group of replies."""


def _review(seed: int, severities: list[int], confidence: str = "high") -> Json:
    markers = Markers(f"{seed} {severities}")
    findings = [
        {"claim": f"{markers.new()} is never closed", "source": f"app/db.py:{line}", "severity": n}
        for line, n in enumerate(severities, 10)
    ]
    return {"findings": findings, "not_found": [f"no {markers.new()}"], "confidence": confidence}


def _good(seed: int) -> list[Json]:
    return [
        _review(seed, [1, 3, 2]),
        _review(seed, [2], "medium") | {"not_found": []},
        _review(seed, [], "low"),
    ]


def _bad(seed: int, tool: Any) -> Iterator[tuple[str, str, Json]]:
    """Reviews with a fault each: the fault, what would prevent it, and the review."""
    review = _review(seed, [2])
    finding = review["findings"][0]
    for key in review:
        rest = {k: v for k, v in review.items() if k != key}
        yield f"without the field {key}", f"List {key} under “required”.", rest
    for key in finding:
        rest = {k: v for k, v in finding.items() if k != key}
        advice = f"List {key} under the finding's own “required”."
        yield f"whose finding has no {key}", advice, review | {"findings": [rest]}
    words = [word for word in strings_in(tool) if word not in ("high", "medium", "low")]
    changes: list[tuple[str, str, list[Any]]] = [
        ("findings", "an array of objects", ["none", finding, ["a leak"]]),
        ("not_found", "an array of strings", ["nothing", [7]]),
        ("confidence", "an enum of just “high”, “medium” and “low”", ["certain", 1, *words]),
        ("severity", "an enum of just 1, 2 and 3", [0, 4, 5, 1.5, "2"]),
        ("claim", "a string", [7]),
        ("source", "a string", [7]),
    ]
    for key, kind, values in changes:
        for value in values:
            change = {key: value} if key in review else {"findings": [finding | {key: value}]}
            yield f"with {key} = {shown(value)}", f"Make {key} {kind}.", review | change


def _long(seed: int) -> list[Json]:
    shapes = [[1, 3, 2, 2, 3, 2], [1, 1, 3, 1, 2, 3, 1, 2, 3], [2] * 7, [1, 2, 1, 3, 2], [1, 3]]
    return [_review(seed, severities, "medium") for severities in shapes]


def _replies(seed: int) -> dict[str, list[Reply]]:
    grep, whole = Call("grep", {"pattern": "close"}), _review(seed, [3, 1])
    delivery, cut = Call(NAME, whole), Call(NAME, {"findings": whole["findings"]})
    return {
        "good": [Reply("Here it is.", [delivery], "Done.")],
        "also good": [
            Reply("Here it is.", [grep, grep, delivery, grep, grep], "Done."),
            Reply(calls=[Call(NAME, _review(seed, []))]),
        ],
        "long": [Reply(calls=[Call(NAME, each)]) for each in _long(seed)],
        "none": [
            Reply(calls=[cut], stop_reason="max_tokens"),
            *(Reply(calls=[delivery], stop_reason=reason) for reason in _BROKEN),
            Reply("It all looks fine to me."),
            Reply(),
            Reply(calls=[grep]),
        ],
    }


def _refuse_to_fetch(address: str) -> NoReturn:
    raise ValueError(f"A $ref may only point inside the schema, and not to {address}.")


def _objections(tool: Any, reviews: list[Json]) -> list[str | None]:
    """For each review, why the tool's schema refuses it, or None."""
    handlers = dict.fromkeys(("http", "https", "ftp", "file", "data", ""), _refuse_to_fetch)
    validate = fastjsonschema.compile(deepcopy(tool)["input_schema"], handlers, use_default=False)

    def objection(review: Json) -> str | None:
        try:
            validate(review)
        except fastjsonschema.JsonSchemaValueException as error:
            return str(error).replace("data", "review", 1)
        return None

    return [objection(review) for review in reviews]


def scenario(namespace: Namespace, seed: int) -> Evidence:
    tool, replies = attempt(lambda: namespace["REVIEW_TOOL"])["value"], _replies(seed)
    queue = [reply for group in replies.values() for reply in group]
    client = connect(script=lambda request: queue[int(request.instructions)])

    def ask(number: int, **options: Any) -> Any:
        messages: Any = [{"role": "user", "content": str(number)}]
        return client.messages.create(model=MODEL, max_tokens=4096, messages=messages, **options)

    def read(reply: Reply) -> Attempt:
        message = ask(queue.index(reply))
        return attempt(lambda: namespace["review_in"](message))

    reviews = _good(seed) + [review for _, _, review in _bad(seed, tool)]
    return {
        "tool": tool,
        "offered": attempt(lambda: ask(0, tools=[namespace["REVIEW_TOOL"]]).id),
        "objections": attempt(lambda: _objections(tool, reviews)),
        "calls": {kind: list(map(read, group)) for kind, group in replies.items()},
    }


exercise = Exercise(
    id="delivery-tool",
    title="A strict delivery tool",
    names=("REVIEW_TOOL", "review_in"),
    scenario=scenario,
    hints=(
        "Strict mode rejects minimum, maximum and maxItems. Which of these limits can a schema "
        "state in another way, and which one must your code enforce?",
        "An enum can list the three allowed numbers. Each object, the inner one too, needs "
        "“required” and “additionalProperties”: False.",
        "Schema: give both objects “required” and “additionalProperties”. Add not_found. Use an "
        "enum for severity and for confidence. Remove maxItems.\n"
        "review_in: return None unless stop_reason is “tool_use”. Look for the block with the "
        "right name. Sort its findings with the highest severity first, and keep five.",
    ),
)


def _findings_in(call: Attempt) -> list[Any] | None:
    findings = call["value"].get("findings") if isinstance(call["value"], dict) else None
    return findings if isinstance(findings, list) else None


def _severities(findings: list[Json]) -> list[int]:
    return sorted((finding["severity"] for finding in findings), reverse=True)


def _described(reply: Reply) -> str:
    names = ", ".join(call.name for call in reply.calls)
    reason = reply.stop_reason or ("tool_use" if names else "end_turn")
    calls = f"calls {names}" if names else "has no call"
    return f"For a reply that {calls}, with the stop_reason “{reason}”, review_in"


def _missed_review(seed: int, evidence: Evidence, group: str) -> str | None:
    """How many findings are kept, and which, is left to `five_at_most`."""
    for reply, call in zip(_replies(seed)[group], evidence["calls"][group], strict=True):
        [review] = (each.input for each in reply.calls if each.name == NAME)
        kept = _findings_in(call)
        if kept is None or (review["findings"] and not kept):
            return (
                f"{_described(reply)} {outcome_of(call)}\n"
                f"Expected the input of the {NAME} call: {shown(review)}."
            )
    return None


@exercise.check("The API accepts the strict tool", 2)
def accepted(seed: int, evidence: Evidence) -> str | None:
    tool = evidence["tool"]
    if not isinstance(tool, dict) or tool.get("name") != NAME:
        return f"REVIEW_TOOL is {shown(tool)}. Expected a dict with the name {NAME}."
    if error := evidence["offered"]["error"]:
        return f"A request with tools=[REVIEW_TOOL] raised {error}"
    if tool.get("strict") is not True:
        return "REVIEW_TOOL does not have “strict”: True, so the model can ignore its schema."
    return None


@exercise.check("The schema allows reviews, and nothing else", 2)
def exact_shape(seed: int, evidence: Evidence) -> str | None:
    if not isinstance(evidence["tool"], dict) or "input_schema" not in evidence["tool"]:
        return "REVIEW_TOOL has no input_schema."
    if error := evidence["objections"]["error"]:
        return f"input_schema is not a valid JSON schema: {error}"
    objections = iter(evidence["objections"]["value"])
    for _ in _good(seed):
        if objection := next(objections):
            return (
                f"input_schema rejects a valid review, with the error “{objection}”.\n"
                "Expected it to allow that review."
            )
    for fault, advice, _ in _bad(seed, evidence["tool"]):
        if not next(objections):
            return f"input_schema allows a review {fault}. {advice}"
    return None


@exercise.check("review_in returns a delivered review")
def returns_the_review(seed: int, evidence: Evidence) -> str | None:
    return _missed_review(seed, evidence, "good")


@exercise.check("review_in accepts a complete delivery, and nothing else", 3, [returns_the_review])
def nothing_else_counts(seed: int, evidence: Evidence) -> str | None:
    for reply, call in zip(_replies(seed)["none"], evidence["calls"]["none"], strict=True):
        if call["error"] or call["value"] is not None:
            why = (
                "a review can be trusted only when stop_reason is “tool_use”"
                if reply.stop_reason
                else f"there is no {NAME} call"
            )
            return f"{_described(reply)} {outcome_of(call)}\nExpected None, because {why}."
    return _missed_review(seed, evidence, "also good")


@exercise.check("Only the five most severe findings are kept", 1, [returns_the_review])
def five_at_most(seed: int, evidence: Evidence) -> str | None:
    for review, call in zip(_long(seed), evidence["calls"]["long"], strict=True):
        given, kept = review["findings"], _findings_in(call)
        called = f"For findings with the severities {[f['severity'] for f in given]}, review_in"
        if kept is None:
            return f"{called} {outcome_of(call)}\nExpected the review."
        for finding in kept:
            if kept.count(finding) > given.count(finding):
                return f"{called} changed or repeated a finding: {shown(finding)}."
        if _severities(kept) != (expected := _severities(given)[:MOST_FINDINGS]):
            return (
                f"{called} kept {len(kept)}: {_severities(kept)}.\n"
                f"Expected the {len(expected)} most severe: {expected}."
            )
        for key in ("not_found", "confidence"):
            if call["value"].get(key) != review[key]:
                return f"{called} lost or changed the review's {key}. Change only its findings."
    return None
