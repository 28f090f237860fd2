"""The tools that every conversation has. A new one is one file, and one line here."""

from typing import Any

from tools.base import Tool
from tools.bash import Bash
from tools.bash_output import BashOutput
from tools.edit import Edit
from tools.glob import Glob
from tools.grep import Grep
from tools.read import Read
from tools.todo_write import TodoWrite
from tools.web_fetch import WebFetch
from tools.write import Write


def builtin_tools() -> list[Tool[Any]]:
    return [Read(), Write(), Edit(), Bash(), BashOutput(), Grep(), Glob(), TodoWrite(), WebFetch()]
