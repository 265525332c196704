"""The calls that are recorded. The lessons' cells make the same calls, word for word."""

from collections.abc import Callable

from anthropic import Anthropic

from cleanwindow.experiments import (
    check_reports,
    compare_briefs,
    compare_isolation,
    compare_notes,
    compare_subagent_prompts,
    fill_window,
)
from cleanwindow.experiments.results import Result

DOCUMENTS = [8, 20, 40, 80]

SUBAGENT_PROMPTS = {
    "Vague": "Report what you found.",
    "Specific": (
        "Another agent will see only your reply. Write one short sentence for each of the two "
        "things in the task, with its name and its current value. Do not copy the files."
    ),
}

BRIEFS = {
    "One line": "Find the timeouts.",
    "As we discussed": "Find the setting that we discussed, for each service.",
    "Full brief": (
        "We are checking which services give up too early. "
        "Find the value of TIMEOUT_MS in each of the four files above. "
        "Ignore OLD_TIMEOUT_MS, which is no longer used. "
        "You are done when you have one value for each file. "
        "Answer with four lines in the form service: value, and nothing else."
    ),
}

REPORT_PROMPT = (
    "You search tickets for another agent. Reply with one JSON object in this form:\n"
    '{"findings": [{"claim": "...", "source": "..."}], "not_found": ["..."], "confidence": "..."}\n'
    "A claim is one sentence, and its source is the path of the file that shows it. "
    "If the files do not have the answer, leave findings empty and say so in not_found. "
    "Confidence is high, medium or low."
)

NOTE_PROMPTS = {
    "Bare summary": "Summarize the conversation above.",
    "Guided notes": (
        "Write notes for an agent who will take over, and who cannot see the conversation above. "
        "List every decision, every problem that is still open, and every exact name or number "
        "that the work will need. Leave out routine steps."
    ),
}

DESIGNS: dict[str, Callable[[Anthropic], list[Result]]] = {
    "isolation": lambda client: [
        compare_isolation(client, SUBAGENT_PROMPTS["Specific"]),
        compare_subagent_prompts(client, SUBAGENT_PROMPTS),
    ],
    "window": lambda client: [fill_window(client, DOCUMENTS)],
    "briefs": lambda client: [compare_briefs(client, BRIEFS)],
    "notes": lambda client: [compare_notes(client, NOTE_PROMPTS)],
    "reports": lambda client: [check_reports(client, REPORT_PROMPT)],
}
