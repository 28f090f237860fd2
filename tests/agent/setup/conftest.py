import json

import pytest


class Folder:
    def __init__(self, path):
        self.path = path
        path.mkdir()

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """The user's home folder. Foldline's own files are in its `foldline`."""
    folder = Folder(tmp_path.resolve() / "user")
    monkeypatch.setenv("HOME", str(folder.path))
    monkeypatch.setenv("FOLDLINE_HOME", str(folder.path / "foldline"))
    for name in ("CLAUDE_CONFIG_DIR", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def repo(tmp_path):
    return Folder(tmp_path.resolve() / "repo")
