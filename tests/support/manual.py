"""The examples in docs/testing.md, by the file name in their first line."""

import re

from autograder.course import COURSE

PAGE = (COURSE / "docs" / "testing.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL))


def run_example(name, probe, *edits):
    """Run the example's one test, after replacing each old text with its new one."""
    source, names = EXAMPLES[name], {"__name__": "example"}
    for old, new in edits:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    exec(compile(source, name, "exec"), names)
    (test,) = [value for key, value in names.items() if key.startswith("test_")]
    test(probe)
