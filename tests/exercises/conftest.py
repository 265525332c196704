import pytest

from autograder.exercises.lesson06_fan_out import _waiting as waiting


@pytest.fixture
def short_waits(monkeypatch):
    """Some wrong answers never do what a scenario waits for. Give up on them sooner."""
    monkeypatch.setattr(waiting, "PATIENCE", 0.4)
