"""What grading tells each student, and the instructor."""
