"""A search for calls, as a scripted model reads it out of a brief: names, and folders."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cleanwindow.messages.request import Request, Result
from cleanwindow.mock.script import Call, calls_made
from cleanwindow.scripts.explorer import Match, matches_in, names_in

_FOLDER = re.compile(r"(?<![\w/])(?:\w[\w.-]*/)+(?!\w)")


@dataclass(frozen=True)
class Job:
    names: Sequence[str]
    folders: Sequence[str] = (".",)

    @property
    def searches(self) -> list[Call]:
        """One grep a folder, for a call of any of the names."""
        pattern = rf"\b({'|'.join(map(re.escape, self.names))})\("
        calls = [Call("grep", {"pattern": pattern, "path": folder}) for folder in self.folders]
        return calls if self.names else []

    def results(self, request: Request) -> list[Result]:
        return results_of(self.searches, request)

    def matches(self, request: Request) -> list[Match]:
        outputs = (result.text for result in self.results(request) if not result.is_error)
        return list(dict.fromkeys(matches_in("\n".join(outputs))))


def job_in(brief: str) -> Job:
    """Every folder that is named counts, whatever is said of it. With none, the whole project."""
    return Job(names_in(brief), list(dict.fromkeys(_FOLDER.findall(brief))) or ["."])


def results_of(calls: Sequence[Call], request: Request) -> list[Result]:
    return [result for result in request.results if Call(result.name, result.input) in calls]


def still_to_make(calls: Iterable[Call], request: Request) -> list[Call]:
    """The calls that are on offer and have no result in the window."""
    made = calls_made(request)
    return [call for call in calls if call.name in request.tools and call not in made]


def in_prose(matches: Sequence[Match]) -> str:
    said = [f"In {match.path} I saw `{match.text.strip()}`." for match in matches]
    return "\n".join(["I had a look.", *(said or ["Nothing stood out."])])
