"""Small pieces of English, for messages to people."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """As in "1 file" and "1,200 files"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(things: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *most, last = things
    return f"{', '.join(most)} and {last}" if most else last
