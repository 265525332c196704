"""What an exercise is, running it, and its verdict. An exercise imports these names."""

from autograder.judging.clients import following, scripted, scripted_for
from autograder.judging.conversations import Conversation
from autograder.judging.exercise import Exercise
from autograder.judging.repository import WatchedToolbox, files_using
from autograder.judging.rows import Matching, Row
from autograder.judging.runs import Namespace, Run
from autograder.judging.wording import shown

__all__ = [
    "Conversation",
    "Exercise",
    "Matching",
    "Namespace",
    "Row",
    "Run",
    "WatchedToolbox",
    "files_using",
    "following",
    "scripted",
    "scripted_for",
    "shown",
]
