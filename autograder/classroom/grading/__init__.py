"""Reads each student's work, grades it, and stores it in nbgrader's gradebook."""
