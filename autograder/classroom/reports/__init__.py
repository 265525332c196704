"""All that students and instructors see, drawn from what is stored. No student's code runs."""
