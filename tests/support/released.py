"""Exercise notebooks as they are released. The checkout's own may hold a learner's answers."""

import json
from functools import cache

from autograder import release
from autograder.course import COURSE


@cache
def released_texts():
    """By the path that each has in the checkout."""
    return release.generate(COURSE)


def released_notebook(assignment_id):
    (text,) = (text for path, text in released_texts().items() if path.parent.name == assignment_id)
    return json.loads(text)
