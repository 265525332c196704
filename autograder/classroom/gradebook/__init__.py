"""Grading a class into nbgrader's gradebook."""
