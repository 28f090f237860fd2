"""Every test gets its own home and project, a dummy key, and nothing of this machine's own set-up."""

import os

import pytest

from bench.testbed.script import Script
from bench.testbed.server import Server
from tests.driver import Driver

DUMMY_KEY = "sk-dummy-0123456789abcdef"


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "CLAUDE_", "AWS_", "XDG_")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("FOLDLINE_HOME", str(home / "foldline"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", DUMMY_KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")  # So that no test can reach the real one.
    return home


@pytest.fixture
def root(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    return project.resolve()


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def server(script, monkeypatch):
    with Server(script) as running:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", running.url)
        yield running


@pytest.fixture
async def start(root, server):
    """`await start(**flags)` opens an agent on the project, with the tools that tests lean on allowed."""
    drivers = []

    async def opened(**flags):
        defaults = {"model": "claude-opus-5-5", "permissions": {"allow": ["Bash", "Edit", "Write"]}}
        drivers.append(await Driver(root, defaults | flags).open())
        return drivers[-1]

    yield opened
    for driver in drivers:
        await driver.agent.close()
