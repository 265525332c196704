"""How the starter follows from a solution cell.

A region between the two markers becomes its `# starter:` lines or, if it has none, a stub.
"""

import re

_REGION = re.compile(
    r"^(?P<indent>[ \t]*)#+ BEGIN SOLUTION\n(?P<body>.*?)^[ \t]*#+ END SOLUTION$",
    re.MULTILINE | re.DOTALL,
)
_STARTER_LINE = re.compile(r"^[ \t]*# starter: ?(.*)$", re.MULTILINE)
_MARKER_LINE = re.compile(r"^[ \t]*(#+ (BEGIN|END) SOLUTION|# starter:.*)$\n?", re.MULTILINE)
_STUB = ["# YOUR CODE HERE", "raise NotImplementedError"]


def starter_of(solution: str) -> str:
    def replace(region: re.Match[str]) -> str:
        lines = _STARTER_LINE.findall(region["body"]) or _STUB
        return "\n".join((region["indent"] + line).rstrip() for line in lines)

    return _REGION.sub(replace, solution)


def without_markers(solution: str) -> str:
    """The solution as a learner would have typed it."""
    return _MARKER_LINE.sub("", solution)
