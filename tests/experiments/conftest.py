import pytest
from support.loopback import serving

from cleanwindow.live import cap


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(cap, "CAP", cap.Cap())
    with serving() as running:
        yield running
