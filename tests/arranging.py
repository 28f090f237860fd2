"""Setting a project up for a test of the whole agent, and reading what the model got back."""

import json
import sys
from pathlib import Path

from bench.testbed import Reply, blocks, text_of

SAMPLE_SERVER = {
    "command": sys.executable,
    "args": [str(Path(__file__).parent / "agent/setup/mcp_server.py")],
}
NO_RULES = {"allow": []}


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def results(request):
    """The texts of the tool results that a request ends with."""
    content = blocks(request["messages"][-1]["content"])
    return [text_of(block["content"]) for block in content if block["type"] == "tool_result"]


def tool_names(request):
    return [tool["name"] for tool in request.get("tools", [])]


def thinking(*content):
    return Reply(list(content), thinking_tokens=50)


def long_answer(words=600):
    """Enough that a compaction makes the context smaller."""
    return "Here is what I found. " + "detail " * words


def holding(fifo):
    """A command that holds a named pipe open until it is ended, from the time that its output is being read."""
    return f"seq 100000; sleep 90 > {fifo}"
