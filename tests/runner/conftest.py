import pytest
from support.runner import IMPATIENT, SMALL

from autograder.runner import Runner, grading

# Where there is a choice, spawning is the slow way: each child imports the SDK afresh.
LAUNCHERS = (
    ["fork", pytest.param("spawn", marks=pytest.mark.slow)] if grading.CAN_FORK else ["spawn"]
)


@pytest.fixture(scope="module", params=LAUNCHERS)
def launcher(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grading, "CAN_FORK", request.param == "fork")
        yield request.param


@pytest.fixture(scope="module")
def runner(launcher):
    with Runner("if-available", limits=SMALL) as runner:
        yield runner


@pytest.fixture(scope="module")
def impatient(launcher):
    with Runner("if-available", limits=IMPATIENT) as runner:
        yield runner
