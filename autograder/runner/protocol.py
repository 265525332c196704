"""What passes between grader and child: one job in, then events out, each a line of JSON."""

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
    answers: list[str] = []
    """The exercises that this cell is, or seems to be, an answer to."""


class Observe(Message):
    exercise: str
    last_chance: bool
    """If not, an exercise whose names are still undefined waits for a later step."""


class Began(Message):
    step: int = Field(ge=0)
    statement: int = WHOLE_STEP
    line: int = 0


class Job(Message):
    steps: list[RunCell | Observe]
    seeds: dict[str, int]
    """The exercises that are still to be observed."""
    skipped: list[Began]
    is_script: bool
    scenario_seconds: float


class Ready(Message):
    ready: Literal[True] = True


class Raised(Message):
    error: str


class Observed(Message):
    evidence: Evidence


class Troubled(Message):
    trouble: Trouble
    message: str


class Done(Message):
    """The child stops here, perhaps before the job's end."""

    done: Literal[True] = True


Event = Ready | Began | Raised | Observed | Troubled | Done
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


def event_from(line: bytes) -> Event | None:
    """None for anything else: the learner's code can write to the pipe too."""
    try:
        return _EVENT.validate_python(json.loads(line))
    except (ValueError, RecursionError):
        return None
