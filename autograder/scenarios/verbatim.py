"""Texts that must arrive word for word, and what to say when one does not."""

from cleanwindow.testing import Markers, markers_in
from cleanwindow.tools.toolbox import LONGEST_LINE, MOST_LINES


def fragile(text: str, markers: Markers) -> str:
    """`text` with markers, in a form that trimming, wrapping, escaping or cutting would change."""
    code = '    if total < 0 and region == "Zürich":  # {total} & \\d'
    return f"  {markers.plant(text)}\n\n{code}\n{markers.plant('And so on. ' * 12)} \n"


def lengthy(markers: Markers) -> str:
    """A text about as long as a tool's output can be, so that a limit on length would cut it."""
    return markers.plant(f"{'x' * (LONGEST_LINE - 50)}\n" * (MOST_LINES - 1))


def alteration(text: str, whole: str) -> str:
    """A sentence for a diagnosis if `whole` holds a changed `text`, and otherwise nothing."""
    if not any(marker in whole for marker in markers_in(text)):
        return ""
    if " ".join(text.split()) in " ".join(whole.split()):
        return "\nOnly its white space differs. Do not strip, wrap or indent it, or join its lines."
    return "\nSome of it is there. Do not strip, wrap, indent, escape or shorten it."
