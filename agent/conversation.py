"""One log and its view. Appending a record is the only way that either changes."""

import asyncio
import time
from collections import deque
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from msgspec.structs import replace

from agent import snapshot
from agent.events import Emit, Notice, Recorded
from agent.hygiene import cleaned
from agent.setup.environment import secrets
from agent.transcript import Appender, Reader, TranscriptError
from compaction.items import blocks_of, count_as
from compaction.records import FORMAT_VERSION, Choice, Header, Message, Note, Prompt, Record
from compaction.view import View

AnyRecord = TypeVar("AnyRecord", bound=Record)

_SNAPSHOT_EVERY = 256_000  # Bytes of log.
_TITLE = 100


class Conversation:
    def __init__(self, path: Path, project: Path, emit: Emit, origin: str = "") -> None:
        """A new conversation. It leaves no file until there is a prompt to put in it."""
        self.path, self.emit = path, emit
        self.reader = Reader(path)
        self.view = View()
        self._header = Header(
            id=1, at=time.time(), version=FORMAT_VERSION, project=cleaned(str(project)), origin=origin
        )
        self.view.apply(self._header)
        self._appender: Appender | None = None
        self._closed = False
        self._unwritten: list[bytes] = []
        self._held: deque[Prompt | Note] = deque()
        self._snapshot_offset = self._snapshot_size = 0
        self._secrets = [secret.encode(errors="replace") for secret in secrets()]

    @classmethod
    async def resume(cls, path: Path, project: Path, emit: Emit) -> Self:
        conversation = cls(path, project, emit)
        appender = Appender(path)
        try:
            loaded = await asyncio.to_thread(snapshot.load, path)
            if not loaded.view.project and not loaded.view.items:
                raise TranscriptError(f"{path} holds no record that can be read. It must be JSONL, in UTF-8.")
        except BaseException:
            appender.close()
            raise
        conversation._appender, conversation.view = appender, loaded.view
        conversation._snapshot_offset = loaded.snapshot_offset
        if loaded.damaged:
            lines = ", ".join(map(str, loaded.damaged))
            emit(
                Notice(f"The transcript is damaged at line {lines}. The rest was loaded ({path}).", "warning")
            )
        return conversation

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def store(self) -> Path:
        """The folder for spilled output, backups and sub-tasks."""
        return self.path.with_suffix("")

    @property
    def on_disk(self) -> bool:
        return self._appender is not None

    def append(self, record: AnyRecord) -> AnyRecord:
        record = self._record(record)
        while self._held and not self.view.open_calls:
            self._record(self._held[0])
            self._held.popleft()  # Only now: on a full disk it waits for the next chance.
        return record

    def tell(self, message: Prompt | Note) -> None:
        """Appends it now, or after the last result if calls are open: nothing may come between those."""
        if self.view.open_calls:
            self._held.append(message)
        else:
            self.append(message)

    def note(self, topic: str, text: str, standing: bool = False) -> None:
        self.tell(Note(topic=topic, text=text, standing=standing))

    def choose(self, name: str, value: str) -> None:
        if self.view.choices.get(name) != value:
            self.append(Choice(name=name, value=value))

    async def without(self, takeback: Record) -> View:
        """The view as a rewind or an undo would leave it."""
        takebacks = [*self.view.takebacks, replace(takeback, id=self.view.next_id)]
        return await asyncio.to_thread(snapshot.refold, self.path, takebacks)

    async def take_back(self, takeback: Record) -> None:
        next_id = 0
        while next_id != self.view.next_id:  # A background summary may be recorded while the log is read.
            next_id = self.view.next_id
            view = await self.without(takeback)
        takeback = self._write(takeback)
        view.apply(takeback)
        self.view = view
        self.emit(Recorded(takeback))
        self._snapshot_past(0)

    def close(self) -> None:
        """Nothing can be appended afterwards: another process may hold the file by then."""
        if self._appender and not self._closed:
            if self._appender.size > _SNAPSHOT_EVERY:
                self._snapshot_past(0)
            self._appender.close()
        self._closed = True

    def _record(self, record: AnyRecord) -> AnyRecord:
        record = self._write(record)
        self.view.apply(record)
        self.emit(Recorded(record))
        self._snapshot_past(max(_SNAPSHOT_EVERY, self._snapshot_size))
        return record

    def _write(self, record: AnyRecord) -> AnyRecord:
        if self._closed:
            raise TranscriptError(f"Conversation {self.id} has been closed.")
        record = replace(record, id=self.view.next_id, at=record.at or time.time())
        if isinstance(record, Message) and not record.tokens:
            record = replace(record, tokens=count_as(record, blocks_of(record)))
        record, line = self._encoded(record)
        if self._appender:
            self._appender.append(line)
        elif isinstance(record, Prompt):
            title = " ".join(record.shown[: 2 * _TITLE].split())[:_TITLE]
            _, header = self._encoded(replace(self._header, title=title))
            appender = Appender(self.path)
            try:
                appender.append(b"".join([header, *self._unwritten, line]))
            except TranscriptError:
                appender.close()
                self.path.unlink()
                raise
            self._appender, self._unwritten = appender, []
        else:
            self._unwritten.append(line)
        return record

    def _encoded(self, record: AnyRecord) -> tuple[AnyRecord, bytes]:
        """The view gets the record as it was written, so that a live run and a resumed one agree."""
        try:
            line = msgspec.json.encode(record)
            if not any(secret in line for secret in self._secrets):
                return record, line + b"\n"
        except UnicodeEncodeError:
            pass
        safe = cleaned(msgspec.to_builtins(record))
        return msgspec.convert(safe, type(record)), msgspec.json.encode(safe) + b"\n"

    def _snapshot_past(self, growth: int) -> None:
        if self._appender and self._appender.size - self._snapshot_offset > growth:
            self._snapshot_offset = self._appender.size
            self._snapshot_size = snapshot.save(self.path, self._appender.size, self.view)
