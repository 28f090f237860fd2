"""What the word before the cursor could become: a /command, or an @path."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

from agent.setup.environment import child_environment
from tui.menu import Menu, Row
from tui.prompt.paths import PathIndex

MENU_ROWS = 8
MAX_PATHS = 40

_WORD = re.compile(r"\A/[\w:.-]*\Z|(?<!\S)@\S{0,200}\Z")


class Completions(Menu):
    DEFAULT_CSS = "Completions { padding: 0 2; }"

    def __init__(self, root: Path, commands: Callable[[], list[Row]]) -> None:
        super().__init__(MENU_ROWS)
        self.word = ""
        self.current = True  # The rows answer `word`, not an earlier one.
        self._root = root
        self._commands = commands
        self._index: PathIndex | None = None
        self._listing = False

    def offer(self, before_cursor: str) -> None:
        match = _WORD.search(before_cursor)
        previous, self.word = self.word, match[0] if match else ""
        if self.word == previous:
            return
        self.current = not self.word.startswith("@")
        if self.current:
            self.show(self._matching_commands() if self.word else ())
            return
        if not previous.startswith("@") and not self._listing:
            self._listing = True
            self.run_worker(self._list_files())  # Until it ends, the last listing answers.
        self.run_worker(self._find_paths())

    def _matching_commands(self) -> list[Row]:
        typed = self.word.lower()
        rows = [row for row in self._commands() if typed[1:] in row.value.lower()]
        return sorted(rows, key=lambda row: (row.value != self.word, not row.value.startswith(typed)))

    async def _list_files(self) -> None:
        from tools.base import ToolError
        from tools.ripgrep import list_files

        try:
            files = await list_files(self._root, child_environment())
            self._index = await asyncio.to_thread(PathIndex, files)
        except (ToolError, OSError) as error:
            self.notify(f"The project's files could not be listed: {error}", severity="error", markup=False)
        self._listing = False
        await self._find_paths()

    async def _find_paths(self) -> None:
        word = self.word
        if self._index is None or not word.startswith("@"):
            return
        paths = await self._index.find(word[1:], MAX_PATHS)
        if word == self.word:
            rows = [Row(f'@"{path}"' if " " in path else f"@{path}", path) for path in paths]
            chosen = self.chosen if self.current else None
            self.show(rows, rows.index(chosen) if chosen in rows else 0)
            self.current = True
