"""Search tasks for a subagent, and a scripted model that marks all it says while doing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from autograder.scenarios.repository import files_using
from cleanwindow.mock.script import Call, Reply, Script
from cleanwindow.request import Request
from cleanwindow.scripts.explorer import investigate, matches_in
from cleanwindow.testing import Markers

_LINES_A_PEEK = 2


@dataclass(frozen=True)
class Search:
    """A search for the class `name`. Unless it is endless, it takes `replies` replies."""

    seed: int
    label: str
    files: int = 1
    lines: int = 12
    uses: int = 1
    endless: bool = False
    thinks_at_the_end: bool = True

    @cached_property
    def name(self) -> str:
        return f"{self.label}_{Markers(f'{self.seed} {self.label}').new()}"

    @cached_property
    def task(self) -> str:
        rest = Markers(f"{self.seed} task {self.label}").plant(
            'We plan to remove it, so say "none" only if there are none.\n'
            "Give the path and line of each use, and don't quote the code. Look in every package."
        )
        return f"Find every use of `{self.name}`. {rest}"

    @property
    def replies(self) -> int:
        return 2 + (self.files + 1) // 2

    def sources(self) -> dict[str, str]:
        return files_using(self.name, self.seed, files=self.files, lines=self.lines, uses=self.uses)

    def reply(self, request: Request) -> Reply:
        markers = Markers(f"{self.seed} {self.label} reply {request.replies}")
        step = investigate(request, self.name)
        matches = [
            match
            for result in request.results
            if result.name == "grep"
            for match in matches_in(result.text)
            if self.name in match.text
        ]
        calls = step.calls
        if self.endless and matches and "read_file" in request.tools:
            start = 1 + request.replies % self.lines
            peek = {"path": matches[0].path, "start": start, "lines": _LINES_A_PEEK}
            calls = [Call("read_file", peek)]
        thinking = markers.plant(step.thinking or "I have nothing to go on.")
        if calls:
            return Reply(markers.plant("Let me look at that next."), calls, thinking)
        listing = "\n".join(f"- {match.path}:{match.line}" for match in matches)
        texts = [
            f"{markers.new()} {step.text} {markers.new()}",
            f"Every use that I saw:\n{listing}\n{markers.new()}",
            markers.plant("Next, replace each use and delete the class."),
        ]
        return Reply(texts, thinking=thinking if self.thinks_at_the_end else "")


def searching(searches: Sequence[Search]) -> Script:
    """A model that works on the last of `searches` whose class it has been told about."""
    by_name = {search.name: search for search in reversed(searches)}

    def script(request: Request) -> Reply:
        for name, search in by_name.items():
            if name in request.instructions:
                return search.reply(request)
        return Reply("I was not told what to look for.")

    return script
