"""Tests a strict schema for reviews, and that only a complete delivery is believed."""

import json
from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NoReturn, TypedDict, get_args

import fastjsonschema

from autograder.judging.attempts import Attempt, attempt, outcome_of, shown
from autograder.judging.exercise import Exercise, Namespace
from cleanwindow import MODEL, connect
from cleanwindow.messages import Json, strings_in
from cleanwindow.mock.script import Call, Reply, StopReason
from cleanwindow.testing import Markers

NAME = "deliver_review"
MOST_FINDINGS = 5

_UNTRUSTED = [reason for reason in get_args(StopReason) if reason != "tool_use"]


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
    odd = {"claim": "", "source": " Das Menü\n", "severity": 1}
    return [
        _review(seed, [1, 3, 2]),
        _review(seed, [2] * MOST_FINDINGS, "medium"),
        _review(seed, [], "low") | {"not_found": []},
        _review(seed, []),
        {"findings": [odd, odd], "not_found": ["", "", *"abcdef"], "confidence": "low"},
    ]


def _bad(seed: int, tool: Any) -> Iterator[tuple[str, Json]]:
    """Reviews with a fault each. The tool's own words are tried as extra fields and values."""
    words = dict.fromkeys(["notes", *strings_in(tool)])
    samples: list[Any] = ["more", 1, True, [], {}, None]
    review = _review(seed, [2])
    finding = review["findings"][0]
    for key in review:
        yield f"no {key}", {k: v for k, v in review.items() if k != key}
    for key in finding:
        rest = {k: v for k, v in finding.items() if k != key}
        yield f"a finding with no {key}", review | {"findings": [rest]}
    changes: list[tuple[str, Any]] = [
        *(("findings", value) for value in ("none", ["a leak"], [None], finding, None)),
        *(("not_found", value) for value in ("nothing", [7], [None], None)),
        *(("confidence", value) for value in ("certain", "High", "", 1, None)),
        *(("confidence", word) for word in words if word not in ("high", "medium", "low")),
        *((word, value) for word in words if word not in review for value in samples),
    ]
    for key, value in changes:
        yield f"{key} = {value!r}", review | {key: value}
    changes = [
        *(("severity", value) for value in (0, 4, -1, 5, 1.5, "2", None)),
        *((key, value) for key in ("claim", "source") for value in (7, None)),
        *((word, value) for word in words if word not in finding for value in samples),
    ]
    for key, value in changes:
        yield f"a finding with {key} = {value!r}", review | {"findings": [finding | {key: value}]}


def _long(seed: int) -> list[Json]:
    shapes = [[1, 3, 2, 2, 3, 2], [1, 1, 3, 1, 2, 3, 1, 2, 3], [2] * 7, [1] * 6, [3] * 6]
    shapes += [[1, 1, 1, 1, 1, 1, 2], [2, 1] * 10 + [3] * 3]
    reviews = [_review(seed, severities, "medium") for severities in shapes]
    twice = _review(seed, [3, 1, 2])
    return [*reviews, twice | {"findings": twice["findings"] * 2}]


def _replies(seed: int) -> dict[str, list[Reply]]:
    grep, whole = Call("grep", {"pattern": "close"}), _review(seed, [3])
    cut, draft = Call(NAME, {"findings": whole["findings"]}), Call(f"{NAME}_draft", whole)
    return {
        "good": [
            Reply("Here.", [*[grep] * count, Call(NAME, each), grep, Call(NAME, whole)], "Done.")
            for count, each in enumerate(_good(seed))
        ],
        "long": [Reply(calls=[Call(NAME, each), grep]) for each in _long(seed)],
        "none": [
            Reply(calls=[cut], stop_reason="max_tokens"),
            *(Reply(calls=[Call(NAME, whole)], stop_reason=reason) for reason in _UNTRUSTED),
            Reply("It all looks fine to me."),
            Reply(json.dumps(whole)),
            Reply(),
            *(Reply(calls=[call]) for call in (grep, draft, Call("deliver_report", whole))),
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
            return str(error)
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

    reviews = _good(seed) + [review for _, review in _bad(seed, tool)]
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
        "Which of the limits can a strict schema state in another way, and which can only your "
        "code enforce? And when does strict promise nothing at all?",
        "Three allowed numbers can be listed. A longest length cannot be stated, so review_in "
        "has to cut. The promise holds only if the reply's stop_reason is “tool_use”.",
        "Schema: close both objects and require all their fields; replace the bounds with an "
        "enum; move the limit of five into a description.\n"
        "review_in: return None unless stop_reason is “tool_use” and there is a call by that "
        "name. Sort its findings by falling severity and keep five.",
    ),
)


def _differs(value: Any, review: Json) -> bool:
    """The order of the findings is the learner's choice, and so is which of a tie are kept."""
    if not isinstance(value, dict) or not isinstance(kept := value.get("findings"), list):
        return True
    given = review["findings"]
    return (
        value | {"findings": []} != review | {"findings": []}
        or any(kept.count(finding) > given.count(finding) for finding in kept)
        or _severities(kept) != _severities(given)[:MOST_FINDINGS]
    )


def _miscount(value: Any, review: Json) -> str:
    """A sentence for a diagnosis if the wrong number of findings came back."""
    expected = min(len(review["findings"]), MOST_FINDINGS)
    match value:
        case {"findings": list(kept)} if len(kept) != expected:
            return f"\nFindings returned: {len(kept)}. Expected: {expected}, repeats included."
    return ""


def _severities(findings: list[Json]) -> list[int]:
    return sorted((finding["severity"] for finding in findings), reverse=True)


@exercise.check("The API accepts the strict tool", 2)
def accepted(seed: int, evidence: Evidence) -> str | None:
    tool = evidence["tool"]
    if error := evidence["offered"]["error"]:
        return f"A request with tools=[REVIEW_TOOL] raised {error}"
    if not isinstance(tool, dict) or tool.get("name") != NAME or not tool.get("description"):
        return f"REVIEW_TOOL is {shown(tool)}. Expected a dict named {NAME}, with a description."
    if tool.get("strict") is not True:
        return "REVIEW_TOOL lacks “strict”: True, so nothing holds the model to its schema."
    return None


@exercise.check("The schema admits reviews, and nothing else", 2, [accepted])
def exact_shape(seed: int, evidence: Evidence) -> str | None:
    if error := evidence["objections"]["error"]:
        return f"input_schema is not a valid JSON schema: {error}"
    objections = iter(evidence["objections"]["value"])
    for review in _good(seed):
        if objection := next(objections):
            return f"input_schema refuses the valid review {shown(review)}: {objection}."
    for fault, _ in _bad(seed, evidence["tool"]):
        if not next(objections):
            return f"input_schema admits a review with {fault}. Look at type, enum and required."
    return None


@exercise.check("review_in returns a delivered review")
def returns_the_review(seed: int, evidence: Evidence) -> str | None:
    for review, call in zip(_good(seed), evidence["calls"]["good"], strict=True):
        if _differs(call["value"], review):
            return (
                f"For a reply with thinking, text, other calls and two deliveries, review_in "
                f"{outcome_of(call)}\nExpected the input of the first {NAME} call: {shown(review)}."
                f"{_miscount(call['value'], review)}"
            )
    return None


@exercise.check("Anything else gives None", 3, [returns_the_review])
def nothing_else_counts(seed: int, evidence: Evidence) -> str | None:
    for reply, call in zip(_replies(seed)["none"], evidence["calls"]["none"], strict=True):
        if call["error"] or call["value"] is not None:
            calls = f"a call of {reply.calls[0].name}" if reply.calls else "no call"
            reason = reply.stop_reason or ("tool_use" if reply.calls else "end_turn")
            return (
                f"For a reply with {calls} and the stop_reason “{reason}”, review_in "
                f"{outcome_of(call)}\nExpected None. Look at stop_reason, then at the exact name."
            )
    return None


@exercise.check("Only the five most severe findings are kept", 1, [returns_the_review])
def five_at_most(seed: int, evidence: Evidence) -> str | None:
    for review, call in zip(_long(seed), evidence["calls"]["long"], strict=True):
        if _differs(call["value"], review):
            severities = [finding["severity"] for finding in review["findings"]]
            return (
                f"For findings of the severities {severities}, review_in {outcome_of(call)}\n"
                "Expected the same review, with five of its findings, of the severities "
                f"{_severities(review['findings'])[:MOST_FINDINGS]}."
                f"{_miscount(call['value'], review)}"
            )
    return None
