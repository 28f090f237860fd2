import os

import pytest

from tools.base import Context
from tools.builtin import builtin_tools
from tools.workspace import Workspace

TOOLS = {tool.name: tool for tool in builtin_tools()}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return (tmp_path / "project").resolve()


@pytest.fixture
async def workspace(root):
    workspace = Workspace(root, root, root.parent / "state" / "store", {"PATH": os.environ["PATH"]})
    yield workspace
    await workspace.close()


@pytest.fixture
def access(workspace):
    async def access(name, **raw):
        return await TOOLS[name].access(TOOLS[name].parse(raw), workspace)

    return access


@pytest.fixture
def call(workspace):
    async def call(name, progress=lambda text: None, **raw):
        return await TOOLS[name].run(TOOLS[name].parse(raw), Context(workspace, progress))

    return call


@pytest.fixture
def make(root):
    def make(name, content=""):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return make
