"""Lesson 2: four searches done three ways, and what a subagent's prompt does to its summary.

The model calls no tools here. Code reads each folder into the window, and the model writes.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from anthropic import Anthropic

from cleanwindow.experiments.asking import Answer, Part, ask
from cleanwindow.experiments.documents import MATERIALS, Document, Material, text_from
from cleanwindow.experiments.results import Result
from cleanwindow.experiments.scores import Trial
from cleanwindow.experiments.window import quiz

SEARCHES = 4
FOLDER = 10
_WANTED = (2, 7)


@dataclass(frozen=True)
class Search:
    """Two facts to find in one folder."""

    material: Material
    folder: list[Document]

    @property
    def wanted(self) -> list[Document]:
        return [self.folder[place] for place in _WANTED]

    @property
    def task(self) -> Part:
        facts = (self.material.fact.format(document.name) for document in self.wanted)
        return Part("task", f"Task: find {' and '.join(facts)}.")

    @property
    def reading(self) -> Part:
        return Part("tool result", text_from(self.folder))

    def by_subagent(self, client: Anthropic, prompt: str) -> Answer:
        return ask(client, [self.task, self.reading], prompt, longest=150)


def _searches(material: Material, seed: int) -> list[Search]:
    documents = material.documents(SEARCHES * FOLDER, f"isolation {seed}")
    starts = range(0, len(documents), FOLDER)
    return [Search(material, documents[start : start + FOLDER]) for start in starts]


def compare_isolation(client: Anthropic, prompt: str, *, seed: int = 0) -> Result:
    """Quiz a main agent after four searches. `prompt` tells a subagent what to send back.

    Every main window holds the same tasks and gets the same questions. They differ only in what
    follows each task: the folder, the folder and a subagent's summary, or the summary.
    """
    result = Result(client, "The main agent's answers, after four searches")
    subagents: dict[Part, Answer] = {}

    def summary(search: Search) -> Part:
        if search.task not in subagents:
            subagents[search.task] = search.by_subagent(client, prompt)
        return Part("summary", subagents[search.task].text)

    def trials(what_crosses: Callable[[Search], list[Part]]) -> Iterator[Trial]:
        for material in MATERIALS:
            searches = _searches(material, seed)
            main = [part for each in searches for part in (each.task, *what_crosses(each))]
            for search in searches:
                yield from (quiz(client, main, material, each) for each in search.wanted)

    result.run("Inline", trials(lambda search: [search.reading]))
    result.run("Fake isolation", trials(lambda search: [search.reading, summary(search)]))
    result.run("Isolated", trials(lambda search: [summary(search)]))

    for way, (first, *_) in result.trials.items():
        helpers = [] if way == "Inline" else list(subagents.values())[:SEARCHES]
        result.windows[way] = [
            first.answer.window("main", len(helpers) + 1),
            *(each.window(f"subagent {turn}", turn) for turn, each in enumerate(helpers, 1)),
        ]
    return result


def compare_subagent_prompts(
    client: Anthropic, prompts: Mapping[str, str], *, seed: int = 0
) -> Result:
    """Run the same twelve searches with each prompt, and score what the subagents send back."""

    def trials(prompt: str) -> Iterator[Trial]:
        for material in MATERIALS:
            for search in _searches(material, seed):
                answer = search.by_subagent(client, prompt)
                values = material.values_in(answer.text)
                wanted = {document.answer for document in search.wanted}
                truth = ", ".join(f"{each.name}: {each.answer}" for each in search.wanted)
                marks = {"Has both facts": [values >= wanted], "And no others": [values == wanted]}
                yield Trial(answer, truth, marks)

    result = Result(client, "What the subagents send back")
    for label, prompt in prompts.items():
        result.run(label, trials(prompt))
    return result
