"""A command's output as it arrives, bounded in memory and on disk however much there is."""

import asyncio
import codecs
from collections.abc import Callable

from tools.base import Output
from tools.limits import inline_limit, new_spill_path, previewed
from tools.store import open_private
from tools.workspace import Workspace

MAX_SAVED_CHARACTERS = 50_000_000  # Past this, only the tail is kept.
TAIL_CHARACTERS = 100_000
PROGRESS_SECONDS = 0.05
PROGRESS_CHARACTERS = 8_000  # The most that one report carries: nobody reads faster.


class Capture:
    def __init__(self, workspace: Workspace, progress: Callable[[str], None] | None = None) -> None:
        self.progress = progress
        self._workspace = workspace
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._spool = _Spool(workspace)
        self._unreported = ""

    def feed(self, data: bytes) -> None:
        text = self._workspace.redact(self._held + self._decoder.decode(data))
        ready = len(text) - _secret_begun(text, self._workspace.secrets)
        text, self._held = text[:ready], text[ready:]
        self._spool.add(text)
        if self.progress and text:
            if not self._unreported:
                asyncio.get_running_loop().call_later(PROGRESS_SECONDS, self._report)
            self._unreported = (self._unreported + text)[-PROGRESS_CHARACTERS:]

    async def take(self, ended: bool) -> Output:
        """What has arrived since the last time."""
        self._report()
        spool, self._spool = self._spool, _Spool(self._workspace)
        if ended:
            spool.add(self._held + self._decoder.decode(b"", final=True))
            self._held = ""
        return await spool.finish()

    def _report(self) -> None:
        if self.progress and self._unreported:
            self.progress(self._unreported)
        self._unreported = ""


class _Spool:
    """Text that stays in memory while it is small enough to send, and then runs to a file."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._limit = inline_limit(workspace)
        self._path = new_spill_path(workspace)
        self._size = 0
        self._head = self._tail = ""
        self._unsaved: list[str] = []
        self._saving: asyncio.Task[None] | None = None
        self._failure: OSError | None = None

    def add(self, text: str) -> None:
        room = MAX_SAVED_CHARACTERS - self._size
        self._size += len(text)
        self._head += text[: self._limit - len(self._head)]
        self._tail = (self._tail + text[-TAIL_CHARACTERS:])[-TAIL_CHARACTERS:]
        if room > 0:
            self._save(text[:room])

    async def finish(self) -> Output:
        if self._saving is None and self._size <= self._limit:
            return Output(self._head)
        if (beyond := self._size - MAX_SAVED_CHARACTERS) > 0:
            lost = beyond - TAIL_CHARACTERS
            self._save((f"\n[{lost:,} characters not kept]\n" if lost > 0 else "") + self._tail[-beyond:])
        if self._saving:
            await self._saving
        saved = self._failure or self._path
        return previewed(Output(""), self._head, self._tail, self._size, saved, self._workspace)

    def _save(self, text: str) -> None:
        if self._failure:
            return
        self._unsaved.append(text)
        if self._size > self._limit and self._saving is None:
            self._saving = asyncio.create_task(self._write())

    async def _write(self) -> None:
        try:
            while self._unsaved:
                async with open_private(self._path) as file:
                    while self._unsaved:
                        batch, self._unsaved = self._unsaved, []
                        await file.writelines(piece.encode() for piece in batch)
        except OSError as error:
            self._failure, self._unsaved = error, []
        self._saving = None


def _secret_begun(text: str, secrets: tuple[str, ...]) -> int:
    """How many of the last characters could be the start of a secret that the next chunk completes."""
    sizes = (size for secret in secrets for size in range(1, len(secret)) if text.endswith(secret[:size]))
    return max(sizes, default=0)
