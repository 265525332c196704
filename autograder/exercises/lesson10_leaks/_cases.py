"""A case: the harness, its features and its leaks, all of which follow from the case's id."""

import json
import random
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2

LEVELS = (1, 2, 3)
FEATURES = ("retry", "footer", "meter", "background")

_ID = re.compile(r"practice (?P<level>[123])-\d+|student (?P<student>.+)")


class Leak(NamedTuple):
    name: str
    """As the template calls it."""
    path: str
    """When it happens, for the second hint."""
    why: str
    needs: str | None = None
    """The feature that it hides in."""


# A case of level N has one leak from each of the first N groups. A later group's leak lets
# something cross that no leak of the first does, so the judge can tell them apart.
LEAKS = (
    (
        Leak("parent-calls", "on the way in", "The brief quotes the main agent's tool calls."),
        Leak("user-goal", "on the way in", "The system prompt quotes the user's first message."),
        Leak("commentary", "in the report", "The report has every reply, not only the last."),
        Leak("thinking", "in the report", "The report has every block, thinking included."),
        Leak("call-list", "in the report", "The footer lists the calls that it counts.", "footer"),
        Leak("progress", "outside the report", "Progress is added to the main agent's own list."),
    ),
    (
        Leak("cap-progress", "at the turn cap", "The last step is reported, with its output."),
        Leak("cut-off-sources", "after max_tokens", "Tool output stands in for the answer."),
        Leak("refusal-review", "after a refusal", "The last tool results are quoted."),
        Leak("error-request", "after an API error", "The failed request holds the whole window."),
        Leak("empty-fallback", "after an empty reply", "Tool output stands in for the answer."),
        Leak("retry-context", "after an API error", "The retry gets the main history.", "retry"),
    ),
    (
        Leak("warm-start", "from one dispatch to the next", "A subagent's messages are reused."),
        Leak("shared-options", "from one dispatch to the next", "Each task stays in the prompt."),
        Leak("earlier-reports", "from one dispatch to the next", "Reports go into later briefs."),
        Leak("job-record", "in a background job", "The job's steps are returned.", "background"),
    ),
)


class Domain(NamedTuple):
    app: str
    corpus: str
    rule: str
    opening: str
    calls: str
    agent: str


_DOMAINS = [
    Domain(*row.split("|"))
    for row in (
        "a help desk|support tickets|Give ticket numbers.|From the help desk:|lookups|triage",
        "a law firm|contracts|Cite each clause.|A question from a lawyer:|searches|clerk",
        "an on-call bot|server logs|Give times in UTC.|About an open incident:|queries|scout",
        "a review bot|source code|Give paths and lines.|From a code review:|reads|reviewer",
        "a travel agency|fare rules|Name the airline.|About a booking:|checks|fares",
        "a library|the catalogue|Give shelf marks.|A reader asks:|lookups|finder",
        "a newsroom|the archive|Date every quote.|From the news desk:|searches|archivist",
        "a warehouse|stock records|Count in pallets.|About an order:|queries|stock",
    )
]
_LABELS = ("[{}]", "<{}>", "{} reports:", "From {}:", "## {}:", "({} agent)")
_FAILED = ("INCOMPLETE", "UNFINISHED", "NO RESULT", "GAVE UP", "NOT DONE")
_LOGS = ("audit_log", "trail", "journal", "call_log", "records")
_METERS = ("tokens_used", "token_total", "spent")


@dataclass(frozen=True)
class Case:
    id: str
    student: str | None
    """The id that a student typed, or None for a practice case."""
    leaks: tuple[Leak, ...]
    features: tuple[str, ...]
    domain: Domain
    label: str
    failed: str
    log: str
    meter: str
    max_turns: int

    def source(self, leaks: Collection[Leak]) -> str:
        """The harness with these of its leaks left in."""
        chosen = {"leaks": [leak.name for leak in leaks]}
        case_id = json.dumps(self.id, ensure_ascii=False)
        return _template().render(vars(self) | chosen, case_id=case_id)


def case_named(case_id: str) -> Case | None:
    if not (found := _ID.fullmatch(case_id)):
        return None
    student = found["student"]
    rng = random.Random(f"student {id_key(student)}" if student else case_id)
    level = max(LEVELS) if student else int(found["level"])

    # Of a seeded generator, only random() is sure to be the same in every version of Python.
    def index(size: int) -> int:
        return int(rng.random() * size)

    unused = list(FEATURES)
    features = unused.pop(index(len(unused))), unused.pop(index(len(unused)))
    leaks: list[Leak] = []
    for group in LEAKS[:level]:
        fitting = [leak for leak in group if leak.needs in (None, *features)]
        if (
            leaks and leaks[0].name == "user-goal"
        ):  # The API rejects old thinking under a new prompt.
            fitting = [leak for leak in fitting if leak.name != "warm-start"]
        leaks.append(fitting[index(len(fitting))])
    domain = _DOMAINS[index(len(_DOMAINS))]
    label, failed, log, meter = (
        each[index(len(each))] for each in (_LABELS, _FAILED, _LOGS, _METERS)
    )
    label = label.format(domain.agent)
    return Case(
        case_id, student, tuple(leaks), features, domain, label, failed, log, meter, 4 + index(3)
    )


def id_key(student_id: str) -> str:
    """The same for every harmless way to type an id: capitals, spaces, dashes, leading zeros."""
    folded = unicodedata.normalize("NFKC", student_id).casefold()
    return re.sub(r"^0+(?=.)", "", "".join(filter(str.isalnum, folded)))


@cache
def _template() -> jinja2.Template:
    text = Path(__file__).with_name("_harness.jinja").read_text(encoding="utf-8")
    return jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined).from_string(text)
