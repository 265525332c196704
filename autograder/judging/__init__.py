"""What an exercise is, running its scenario, and its verdict."""
