"""Grades the course's exercises, in a notebook, from a terminal, or for a whole class."""

from autograder.learner.cases import draw_case, show_fix
from autograder.learner.checks import check, hint

__all__ = ["check", "draw_case", "hint", "show_fix"]
