"""Recorded mode: `connect(recorded=True)` replays what one small, real model replied."""
