"""What passes between grader and child: a job and verdicts in, events out, each a line of JSON."""

import json
from typing import IO, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from autograder.judging.exercise import Evidence
from autograder.judging.observe import Trouble

LONGEST_EVENT = 32_000_000
WHOLE_STEP = -1


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    def send(self, pipe: IO[bytes]) -> None:
        pipe.write(json.dumps(self, default=vars).encode() + b"\n")
        pipe.flush()


class RunCell(Message):
    label: str
    source: str
    roles: list[str] = []
    """The ids of the exercises that it is an answer to, among others."""


class RunAgain(Message):
    """Runs the statements that failed for want of a name which a later cell has defined."""

    label: str = "A statement that was run again"


class Observe(Message):
    exercise: str


Step = RunCell | RunAgain | Observe


class Began(Message):
    step: int = Field(ge=0)
    statement: int = WHOLE_STEP
    line: int = 0


class Job(Message):
    steps: list[Step]
    seeds: dict[str, int]
    """The exercises that are still to be observed."""
    skipped: list[Began]
    """Statements that hung or crashed, and observations that an earlier child has made."""
    is_script: bool
    python: tuple[int, ...]
    """The version that the notebook was last run on, if it says."""


class Judged(Message):
    """The grader's answer to an observation."""

    passed: bool


class Ready(Message):
    ready: Literal[True] = True


class Raised(Message):
    error: str
    cause: str | None
    """Why the grading machine may be to blame for it."""


class Needs(Message):
    failed: list[Began]
    """The failed statements on which the answer that is about to be observed depends."""


class Slow(Message):
    lines: str
    """Where the learner's code stands."""


class Observed(Message):
    evidence: Evidence


class Troubled(Message):
    trouble: Trouble
    message: str


class Done(Message):
    """The child stops here, perhaps before the job's end."""

    done: Literal[True] = True


Event = Ready | Began | Raised | Needs | Slow | Observed | Troubled | Done
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


def event_from(line: bytes) -> Event | None:
    """None for anything else: the learner's code can write to the pipe too."""
    try:
        return _EVENT.validate_python(json.loads(line))
    except (ValueError, RecursionError):
        return None
