"""Errors that say more about the grading machine than about the code that met them."""

import re
import sys

_NO_FILE = "it reads a file or folder that the grader does not have"
_ANYWHERE = {
    r"No module named \\?'([\w.]+)": "it imports {}, which is not installed where it was graded",
    r"cannot import name \\?'(\w+)": "it imports {}, which the grader's packages do not have",
    r"(?:\[Errno |Error\()(?:1|13|38|-\d)[\],] |getpwuid\(|No username set": (
        "confinement refused something that it does"
    ),
    r"Shell commands are not run": "it runs a shell command, which the grader refuses",
    r"No such file or directory: ": _NO_FILE,
    r"KeyError: '\w+'(?:\n|\\n)Your line [^\n\\]*\benviron\b": (
        "it reads an environment variable that the grader does not have"
    ),
    r"(?:\[Errno |Error\()(?:11|12|28)[\],] |can't start new thread": (
        "the machine ran out of memory, threads or disk space"
    ),
    r"The scripted model failed": "the course's scripted model failed",
}
_AT_TOP_LEVEL = {
    r"FileNotFoundError|File `.*` not found": _NO_FILE,
    r"EOFError": "it asks for input, which the grader cannot give",
}
_LAZY_ANNOTATIONS = (3, 14)


def graders_limit_in(observed: str, failures: list[str], python: tuple[int, ...]) -> str | None:
    """A sentence on why an answer that did not pass here may be right all the same.

    `observed` is the text of its observation, where an error shows even if the answer caught it
    and passed it on. `failures` are those of the top-level statements that it depends on.
    """
    anywhere, top_level, here = dict(_ANYWHERE), dict(_AT_TOP_LEVEL), sys.version_info[:2]
    if python > here:
        theirs, ours = (".".join(map(str, each)) for each in (python, here))
        newer = f"it was written on Python {theirs}, and fails on the grader's {ours}"
        anywhere["AttributeError.{1,2}module "] = top_level["SyntaxError"] = newer
        if python >= _LAZY_ANNOTATIONS > here:
            top_level["NameError"] = newer
    places = [(text, anywhere | top_level, f" {text}") for text in failures]
    for text, causes, quote in [*places, (observed, anywhere, "")]:
        for pattern, cause in causes.items():
            if found := re.search(pattern, text):
                return f"This has no score, as {cause.format(*found.groups())}.{quote}"
    return None
