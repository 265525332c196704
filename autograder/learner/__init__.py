"""What a learner calls in a notebook, and what their copy of the course remembers."""
