"""Which tools a conversation has."""

from collections.abc import Callable, Sequence
from typing import Any

from agent.project import Project
from agent.setup.validation import SettingsError
from compaction.blocks import Call
from tools.base import Tool

SMALL_WINDOW = 16_000
_NOT_IN_SMALL_WINDOWS = ("Task", "WebFetch", "WebSearch", "Compact")  # They would crowd out the work.
_NOT_IN_SUBTASKS = ("Task", "ExitPlanMode")


class Toolbox:
    def __init__(
        self, project: Project, tools: Sequence[Tool[Any]], window: Callable[[], int], is_subtask: bool
    ) -> None:
        """Raises SettingsError."""
        self._project, self._window = project, window
        names = [tool.name for tool in tools]
        if unknown := [name for name in project.settings.tools or () if name not in names]:
            origin = "--tools" if "tools" in project.settings.from_flags else "The setting `tools`"
            raise SettingsError(f"{origin} names {unknown[0]!r}. The built-in tools are {', '.join(names)}.")
        self._tools = {
            tool.name: tool
            for tool in tools
            if project.offers(tool.name) and not (is_subtask and tool.name in _NOT_IN_SUBTASKS)
        }

    def offered(self) -> list[Tool[Any]]:
        project = self._project
        crowded = self._window() < SMALL_WINDOW and project.settings.tools is None
        return [
            *(tool for tool in self._tools.values() if not (crowded and tool.name in _NOT_IN_SMALL_WINDOWS)),
            *(tool for tool in project.mcp.tools() if project.offers(tool.name)),
        ]

    def unwrap(self, call: Call) -> tuple[str, dict[str, Any]]:
        return self._project.mcp.unwrap(call.name, call.input)

    def find(self, name: str) -> Tool[Any] | None:
        return self._tools.get(name) or self._project.mcp.find(name)
