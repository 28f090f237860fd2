"""What the user has typed in a project: a private JSONL file, and a place in it."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from agent.paths import state_dir
from agent.setup.files import digest

LOADED_BYTES = 4_000_000  # Of the file's end.


class _Entry(Struct, frozen=True, omit_defaults=True):
    text: str
    unsent: bool = False  # It was in the prompt when Foldline closed.


class PromptHistory:
    def __init__(self, root: Path) -> None:
        self._path = state_dir() / "history" / f"{digest(str(root))}.jsonl"
        self._texts: list[str] = []
        self._unsaved: list[_Entry] = []
        self._saving = asyncio.Lock()
        self._steps_back = 0
        self._drafts: dict[int, str] = {}  # What the prompt held at each step, edits included.

    @property
    def newest_first(self) -> list[str]:
        return self._texts[::-1]

    async def load(self) -> str:
        """Returns the draft that the last run left, if it left one."""
        async with self._saving:
            entries = await asyncio.to_thread(self._read)
        self._texts = _last_of_each([entry.text for entry in entries if entry.text] + self._texts)
        if not entries or not entries[-1].unsent:
            return ""
        self._unsaved.insert(0, _Entry(""))  # So that it is offered only once.
        return entries[-1].text

    def add(self, text: str, unsent: bool = False) -> None:
        # A draft set aside to browse outlives the sending of something else.
        added = [_Entry(self._drafts.get(0, "") if self._steps_back else ""), _Entry(text, unsent)]
        added = [entry for entry in added if entry.text.strip()]
        self._texts = _last_of_each(self._texts + [entry.text for entry in added])
        self._unsaved += added
        self._steps_back, self._drafts = 0, {}

    def step(self, back: int, draft: str) -> str | None:
        """The text one step older (1) or newer (-1) than `draft`, or None at either end."""
        target = self._steps_back + back
        if not 0 <= target <= len(self._texts):
            return None
        self._drafts[self._steps_back] = draft
        self._steps_back = target
        return self._drafts[target] if target in self._drafts else self._texts[-target]

    async def save(self) -> None:
        async with self._saving:
            entries, self._unsaved = self._unsaved, []
            if entries:
                await asyncio.to_thread(self._append, entries)

    def _read(self) -> list[_Entry]:
        entries = []
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - LOADED_BYTES))
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # Cut by the seek, or by a crash.
                    entries.append(msgspec.json.decode(line, type=_Entry))
        return entries

    def _append(self, entries: list[_Entry]) -> None:
        from agent.hygiene import cleaned

        lines = msgspec.json.Encoder().encode_lines([_Entry(cleaned(e.text), e.unsent) for e in entries])
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(lines)


def _last_of_each(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(reversed(texts)))[::-1]
