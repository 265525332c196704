"""Which of a repository's services a brief asks for, as opposed to those that it only mentions."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_BETWEEN_ITEMS = re.compile(r"(?:[^\w.;!?]|\./|\d+[.)]|\b(?:and|or|nor)\b)*")
_SENTENCE_END = re.compile(r"[.;!?](?:\s|$)|\n")
_RULED_OUT_BEFORE = re.compile(
    r"n[o'’]t\b|\b(?:never|except|exclud|skip|ignor|leave|avoid|(?:an)?other|sibling|done|already"
    r"|out of|off.limits|example)",
    re.IGNORECASE,
)
_RULED_OUT_AFTER = re.compile(
    r"\W*(?:is|are|belongs?|has|have)\b.*(?:other|else|sibling|done|already|not yours|out of)",
    re.IGNORECASE,
)


class _Mention(NamedTuple):
    """Services that stand together in a list."""

    services: list[str]
    ruled_out: bool


def services_in(text: str, services: Sequence[str]) -> list[str]:
    """All that are mentioned. A path such as billing/api.py mentions none."""
    return list(dict.fromkeys(each for m in _mentions(text, services) for each in m.services))


def asked_for(brief: str, services: Sequence[str]) -> list[str]:
    mentions = list(_mentions(brief, services))
    wanted = [each.services for each in mentions if not each.ruled_out]
    if not wanted:  # As in "Do not look outside billing/".
        return min((each.services for each in mentions), key=len, default=[])
    # Beside a shorter list, a list of the whole repository is only background.
    wanted = [each for each in wanted if len(each) < len(services)] or wanted
    named = list(dict.fromkeys(service for each in wanted for service in each))
    for mention in mentions:
        if mention.ruled_out:
            named = [each for each in named if each not in mention.services] or named
    return named


def _mentions(brief: str, services: Sequence[str]) -> Iterator[_Mention]:
    text = brief.replace("\\n", "\n").replace("e.g.", "example")  # The brief may be in JSON.
    name = rf"\b({'|'.join(re.escape(each.rstrip('/')) for each in services)})"
    # Many names are also common words, so a bare one counts only if no folder is named.
    found = list(re.finditer(rf"{name}/(?!\w)", text)) or re.finditer(rf"{name}\b(?!/)", text)
    lists: list[list[re.Match[str]]] = []
    for match in found:
        if lists and _BETWEEN_ITEMS.fullmatch(text, lists[-1][-1].end(), match.start()):
            lists[-1].append(match)
        else:
            lists.append([match])
    for index, items in enumerate(lists):
        start = lists[index - 1][-1].end() if index else 0
        lead = re.sub(r":\s*\n[\W\d]*$", "", text[start : items[0].start()])  # A list's heading.
        before = _SENTENCE_END.split(lead)[-1]
        after = _SENTENCE_END.split(text[items[-1].end() :])[0]
        ruled_out = _RULED_OUT_BEFORE.search(before) or _RULED_OUT_AFTER.match(after)
        yield _Mention(list(dict.fromkeys(f"{each[1]}/" for each in items)), bool(ruled_out))
