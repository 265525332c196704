"""Output that is still readable where it cannot be Unicode, as in a pipe or a file on Windows."""

import codecs
import io
import sys

_STAND_INS = str.maketrans(
    {
        "✓": "PASS",
        "✗": "FAIL",
        "“": '"',
        "”": '"',
        "’": "'",
        "–": "-",
        "×": "x",
        "•": "*",
        "…": "...",
        "→": "->",
    }
)


def keep_output_readable() -> None:
    """What the output's encoding lacks becomes a stand-in or, failing that, a `\\u` escape."""
    codecs.register_error("cleanwindow.stand_in", _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="cleanwindow.stand_in")


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    text = error.object[error.start : error.end].translate(_STAND_INS)
    return text.encode("ascii", "backslashreplace").decode(), error.end
