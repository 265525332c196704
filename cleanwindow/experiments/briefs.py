"""Lesson 4: one job, briefed in different words. The job is the TIMEOUT_MS of four services."""

from collections.abc import Iterator, Mapping

from anthropic import Anthropic

from cleanwindow.experiments.asking import Part, ask
from cleanwindow.experiments.documents import SETTINGS, text_from
from cleanwindow.experiments.results import Result
from cleanwindow.experiments.scores import Trial

CASES = 12
FILES = 4


def compare_briefs(client: Anthropic, briefs: Mapping[str, str], *, seed: int = 0) -> Result:
    """Give each brief to twelve subagents, each with four settings files in its window.

    A reply may have any format, as long as each value comes after the name of its service.
    """

    def trials(brief: str) -> Iterator[Trial]:
        for case in range(CASES):
            files = SETTINGS.documents(FILES, f"briefs {seed} {case}")
            answer = ask(client, [Part("tool result", text_from(files))], brief, longest=200)
            given = SETTINGS.values_given(answer.text, files)
            complete = all(file.answer in given[file.name] for file in files)
            clean = SETTINGS.values_in(answer.text) == {file.answer for file in files}
            truth = ", ".join(f"{file.name}: {file.answer}" for file in files)
            marks = {"Has all four timeouts": [complete], "And no others": [complete and clean]}
            yield Trial(answer, truth, marks)

    result = Result(client, "One job, briefed in different words")
    for label, brief in briefs.items():
        result.run(label, trials(brief))
    return result
