import subprocess
import sys

import pytest

from tools.base import Todo, ToolError


async def test_todos_are_checked_and_handed_on(call):
    todos = [
        {"content": "a\ud99c", "status": "completed", "activeForm": "x"},
        {"content": "b", "status": "pending"},
    ]
    output = await call("TodoWrite", todos=todos)
    assert (output.todos, output.brief) == (
        (Todo("a\ufffd", "completed"), Todo("b", "pending")),
        "1 of 2 done",
    )
    with pytest.raises(ToolError, match="status"):
        await call("TodoWrite", todos=[{"content": "a", "status": "done"}])
    with pytest.raises(ToolError, match="at most 50"):
        await call("TodoWrite", todos=todos * 26)


def test_neither_the_tools_nor_a_bare_bash_rule_load_a_heavy_library():
    program = """
import sys
from pathlib import Path
from tools.base import Access
from tools.builtin import builtin_tools
from tools.permissions import Permissions
[tool.schema() for tool in builtin_tools()]
here = Path.cwd()
command = Access(command="a 2>&1 | b $((1))")
print(Permissions(here, here, allow=["Bash"]).judge("Bash", command, here).decision)
print({"PIL", "pypdf", "httpx2", "markdownify", "tree_sitter", "difflib"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-I", "-c", program], text=True) == "allow\nset()\n"
