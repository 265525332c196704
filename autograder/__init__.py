"""Grades the course's exercises, in a notebook, from a terminal, or for a whole class."""

from autograder.learner.checks import check, hint

__all__ = ["check", "hint"]
