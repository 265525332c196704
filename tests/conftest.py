import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
    del os.environ[name]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

# Class grading refuses to run where it cannot confine students' code.
NEED_LINUX = [Path(__file__).parent / "classroom" / "grading"]


def pytest_collection_modifyitems(items):
    for item in items:
        if sys.platform != "linux" and any(map(item.path.is_relative_to, NEED_LINUX)):
            item.add_marker(pytest.mark.skip(reason="class grading needs Linux"))


def pytest_addoption(parser):
    parser.addoption("--seeds", type=int, default=2, help="seeds to try each banked answer on")


@pytest.fixture
def seeds(request):
    return range(request.config.getoption("--seeds"))
