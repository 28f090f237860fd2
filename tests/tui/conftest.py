import gc
import threading
from contextlib import asynccontextmanager

import pytest

from agent.setup.settings import load_settings
from tests.tui.user import User
from tui.app import FoldlineApp


@pytest.fixture
def foldline(root, server, monkeypatch):
    """Opens the app on the project, with the real agent talking to the fake API."""
    monkeypatch.setattr("tui.questions.panel.SETTLE_SECONDS", 0.02)
    for name in ("NO_COLOR", "COLORFGBG"):
        monkeypatch.delenv(name, raising=False)

    @asynccontextmanager
    async def run(size=(80, 24), flags=None, **options):
        def settings():
            return load_settings(root, {"model": "claude-opus-5-5", **(flags or {})})

        app = FoldlineApp(await settings(), root, reload_settings=settings, **options)
        async with app.run_test(size=size) as pilot:
            user = User(pilot)
            await user.until(lambda: hasattr(app.chat, "agent") or app.return_code)
            yield user
            app.workers.cancel_all()  # As a real exit does first, and run_test does not.

    yield run
    gc.unfreeze()


@pytest.fixture
def gate():
    """`hold=gate.wait` keeps a reply back until `gate.set()`."""
    gate = threading.Event()
    yield gate
    gate.set()
