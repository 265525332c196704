"""Lesson 1: the same questions, as more and more documents follow the ones that they are about."""

from collections.abc import Iterator, Sequence

from anthropic import Anthropic

from cleanwindow.errors import BadArgument
from cleanwindow.experiments.asking import Part, ask
from cleanwindow.experiments.documents import (
    MATERIALS,
    MOST_DOCUMENTS,
    Document,
    Material,
    text_from,
)
from cleanwindow.experiments.results import Result
from cleanwindow.experiments.scores import Trial

QUESTIONS = 8


def fill_window(client: Anthropic, documents: Sequence[int], *, seed: int = 0) -> Result:
    """For each number of `documents`, ask about the first eight, in each of the three materials."""
    if not all(QUESTIONS <= count <= MOST_DOCUMENTS for count in documents):
        raise BadArgument(f"Give numbers of documents from {QUESTIONS} to {MOST_DOCUMENTS:,}.")

    def trials(count: int) -> Iterator[Trial]:
        for material in MATERIALS:
            read = material.documents(count, f"window {seed}")
            for document in read[:QUESTIONS]:
                yield quiz(client, [Part("tool result", text_from(read))], material, document)

    result = Result(client, "The same questions, as the window fills")
    for count in documents:
        result.run(f"{count:,} documents", trials(count))
    return result


def quiz(
    client: Anthropic, context: Sequence[Part], material: Material, document: Document
) -> Trial:
    """A reply is right if it gives the document's current value, and no other."""
    question = f"{material.question(document)} Answer with one word or number."
    answer = ask(client, context, question, longest=40)
    right = material.values_in(answer.text) == {document.answer}
    return Trial(answer, document.answer, {"Right answers": [right]})
