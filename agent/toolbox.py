"""Which tools a conversation has."""

from collections.abc import Callable, Iterable
from typing import Any

from agent.project import Project
from compaction.blocks import Call
from tools.base import Tool

SMALL_WINDOW = 16_000
_NOT_IN_SMALL_WINDOWS = (
    "Task",
    "WebFetch",
    "WebSearch",
    "Compact",
)  # Their schemas would crowd out the work.


class Toolbox:
    def __init__(self, project: Project, window: Callable[[], int]) -> None:
        self._project, self._window = project, window
        self._tools: dict[str, Tool[Any]] = {}

    def add(self, tools: Iterable[Tool[Any]]) -> None:
        chosen, denied = self._project.settings.tools, self._project.settings.permissions.deny
        self._tools |= {
            tool.name: tool
            for tool in tools
            if (chosen is None or tool.name in chosen) and tool.name not in denied
        }

    def offered(self) -> list[Tool[Any]]:
        left_out = _NOT_IN_SMALL_WINDOWS if self._window() < SMALL_WINDOW else ()
        return [
            *(tool for tool in self._tools.values() if tool.name not in left_out),
            *self._project.mcp.tools(),
        ]

    def unwrap(self, call: Call) -> tuple[str, dict[str, Any]]:
        return self._project.mcp.unwrap(call.name, call.input)

    def find(self, name: str) -> Tool[Any] | None:
        return self._tools.get(name) or self._project.mcp.find(name)
