"""The conversation's past, read from the log on demand: paging, charting, exporting, rewinding and forking."""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from agent import archive, conversations
from agent.assembly import recall_workspace
from agent.context import Refused
from agent.events import Notice
from agent.export import write_markdown
from agent.loop import Loop
from agent.transcript import Reader
from compaction.records import Boundary, FileTouch, Prompt, Record, Reply, Result, Rewind
from compaction.replay import TakenBack
from tools import backups
from tools.base import ToolError
from tools.files import stamp_of

_RECALL_CHARACTERS = 1_000_000


class Point(Struct, frozen=True):
    at: float
    tokens: int
    boundary: bool


class RewindPlan(Struct, frozen=True):
    files: tuple[str, ...]  # Those that Edit and Write have changed since.
    conflicts: tuple[str, ...]  # Those of them that something else has changed too.


class History:
    def __init__(self, loop: Loop) -> None:
        self._loop, self._conversation = loop, loop.conversation
        self._points: dict[int, Point] = {}  # By record.

    async def page(self, before: int | None, limit: int) -> list[Record]:
        """The newest `limit` records before an id, oldest first."""
        records = self._standing(self._conversation.reader.backwards(before))
        return (await asyncio.to_thread(list, islice(records, limit)))[::-1]

    async def prompts(self) -> list[Prompt]:
        records = self._standing(self._conversation.reader.backwards(containing=b'"prompt"'))
        return (await asyncio.to_thread(list, (record for record in records if isinstance(record, Prompt))))[
            ::-1
        ]

    async def chart(self) -> list[Point]:
        """It is asked for again at every step while it shows, so only what is new is read."""

        def points(after: int) -> Iterator[tuple[int, Point]]:
            for record in self._conversation.reader.since(after + 1):
                if isinstance(record, Reply) and record.usage.prompt:
                    yield record.id, Point(record.at, record.usage.prompt + record.usage.output, False)
                elif isinstance(record, Boundary):
                    yield record.id, Point(record.at, record.tokens_after, not record.undoes)

        if self._conversation.on_disk:
            self._points.update(await asyncio.to_thread(list, points(max(self._points, default=0))))
        taken_back = TakenBack(self._conversation.view.takebacks)
        return [point for id, point in self._points.items() if not taken_back.rewound(id)]

    async def recall(self, id_or_query: str) -> str:
        id = id_or_query.strip().removeprefix("#")
        if id.isdecimal() and (record := await archive.fetch(self._conversation, int(id))):
            return await archive.read(self._conversation, record, 0, _RECALL_CHARACTERS)
        return archive.list_hits(await archive.search(self._conversation, id_or_query))

    async def export(self, path: Path) -> None:
        """Raises OSError, and never overwrites."""
        await asyncio.to_thread(write_markdown, self._standing(self._conversation.reader.forwards()), path)

    async def fork(self) -> str:
        if not self._conversation.on_disk:
            raise Refused("There is nothing to fork yet.")
        return await conversations.fork(self._conversation.path, self._loop.project.root)

    async def rewind_plan(self, prompt_id: int) -> RewindPlan:
        changes = await self._changes_since(await self._prompt(prompt_id))
        files, conflicts = [], []
        for path, touches in changes.items():
            original, now = touches[0].before, await stamp_of(path)
            if now != original:
                files.append(path)
                ours = {original, *(touch.stamp for touch in touches)}
                if not {now, *(touch.before for touch in touches)} <= ours:
                    conflicts.append(path)
        return RewindPlan(tuple(files), tuple(conflicts))

    async def rewind(self, prompt_id: int, restore: Collection[str] = ()) -> str:
        """Goes back to just before a prompt, and returns its text. The log keeps all that came after."""
        loop = self._loop
        async with loop.stepping:
            prompt = await self._prompt(prompt_id)
            try:
                for path, touches in (await self._changes_since(prompt)).items():
                    if path in restore:
                        await backups.restore(loop.workspace, path, touches[0].before)
            except ToolError as error:
                raise Refused(str(error)) from None
            await loop.pipeline.abandon()
            choices = self._conversation.view.choices
            await self._conversation.take_back(Rewind(to=prompt.id))
            for name, value in choices.items():  # The model and the mode are the user's present wishes.
                self._conversation.choose(name, value)
            recall_workspace(self._conversation, loop.workspace)
        if restore:
            self._conversation.emit(
                Notice(f"Restored {', '.join(loop.workspace.label(Path(path)) for path in restore)}")
            )
        return prompt.shown

    async def _prompt(self, id: int) -> Prompt:
        prompt = await archive.fetch(self._conversation, id)
        if not isinstance(prompt, Prompt) or TakenBack(self._conversation.view.takebacks).rewound(id):
            raise Refused(f"Record {id} is not one of your messages.")
        return prompt

    async def _changes_since(self, prompt: Prompt) -> dict[str, list[FileTouch]]:
        """Rewound steps count too, as their changes may have been left in place."""

        def collect() -> dict[str, list[FileTouch]]:
            records = list(filter(_changed_a_file, self._conversation.reader.since(prompt.id)))
            for subtask in (self._conversation.store / "tasks").glob("*.jsonl"):
                records += [
                    r for r in filter(_changed_a_file, Reader(subtask).forwards()) if r.at >= prompt.at
                ]
            changes: dict[str, list[FileTouch]] = {}
            for record in sorted(records, key=lambda record: record.at):
                assert isinstance(record, Result) and record.file
                changes.setdefault(record.file.path, []).append(record.file)
            return changes

        return await asyncio.to_thread(collect)

    def _standing(self, records: Iterable[Record]) -> Iterator[Record]:
        if not self._conversation.on_disk:
            return iter(())
        taken_back = TakenBack(self._conversation.view.takebacks)
        return (record for record in records if not taken_back.rewound(record.id))


def _changed_a_file(record: Record) -> bool:
    return isinstance(record, Result) and record.file is not None and record.file.changed
