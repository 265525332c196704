"""Lesson 7: which facts of a conversation survive when the model writes it down for a successor."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from anthropic import Anthropic

from cleanwindow.experiments.asking import Part, ask
from cleanwindow.experiments.conversations import TOPICS
from cleanwindow.experiments.results import Result
from cleanwindow.experiments.scores import Trial

CASES = 10


def compare_notes(client: Anthropic, prompts: Mapping[str, str], *, seed: int = 0) -> Result:
    """End ten conversations with each prompt. A fact is kept if its key word is in the reply."""

    def trials(prompt: str) -> Iterator[Trial]:
        for case in range(CASES):
            text, facts = TOPICS[case % len(TOPICS)].conversation(f"notes {seed} {case}")
            answer = ask(client, [Part("task", text)], prompt, longest=256)
            marks = defaultdict(list)
            for kind, word in facts:
                marks[kind].append(word.lower() in answer.text.lower())
            yield Trial(answer, ", ".join(word for _, word in facts), dict(marks))

    result = Result(client, "What is left of a conversation")
    for label, prompt in prompts.items():
        result.run(label, trials(prompt))
    return result
