import time

import pytest


@pytest.fixture
def wait(monkeypatch):
    """Moves the wall clock on, for the agent and the server alike."""
    real, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])
    return lambda seconds: ahead.__setitem__(0, ahead[0] + seconds)
