"""Keeps a flow of entries in step with the agent's events and the log's older pages."""

import time
from collections.abc import Awaitable, Callable, Sequence

from agent.events import (
    Discarded,
    Event,
    Notice,
    Recorded,
    Retrying,
    Streamed,
    ToolProgress,
    ToolStarted,
    TurnEnded,
)
from compaction.records import Boundary, Note, Record, Reply, Result, Rewind, Settled, Usage
from tui.conversation.calls import Running
from tui.conversation.divider import Divider
from tui.conversation.entry import Entry
from tui.conversation.flow import Flow
from tui.conversation.messages import Aside, Countdown, Thought
from tui.conversation.pieces import Splitter
from tui.conversation.records import entries_for

Page = Callable[[int | None, int], Awaitable[Sequence[Record]]]

_PAGE_RECORDS = 100
_KEPT_ABOVE = 400  # Entries above the screen that stay in memory. At twice as many, the rest are let go.


class Draft:
    """The reply that is being streamed. Text waits here until a frame needs it."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.entries: list[Entry] = []
        self._unfinished = 0  # How many of the last entries the next text may change.
        self._kind = ""
        self._waiting: list[str] = []
        self._splitter = Splitter()
        self._thought = Thought()

    def add(self, event: Streamed) -> None:
        kind = f"call {event.text}" if event.kind == "call" else event.kind
        if kind != self._kind:
            self.flush()
            self._kind, self._unfinished, self._splitter, self._thought = kind, 0, Splitter(), Thought()
            if event.kind == "call":
                self._show([Running(tool=event.text)], [])
        if event.kind != "call":
            self._waiting.append(event.text)

    def flush(self) -> None:
        text = "".join(self._waiting)
        self._waiting.clear()
        if text and self._kind == "text":
            self._show(self._splitter.feed(text), self._splitter.rest())
        elif text:
            self._thought.text += text
            self._show([], [self._thought])

    def _show(self, finished: Sequence[Entry], unfinished: Sequence[Entry]) -> None:
        kept = len(self.entries) - self._unfinished
        last_kept = self.entries[
            max(kept - 1, 0) : kept
        ]  # It holds the draft's place, should a notice follow it.
        self._flow.replace([*last_kept, *self.entries[kept:]], [*last_kept, *finished, *unfinished])
        self.entries[kept:] = [*finished, *unfinished]
        self._unfinished = len(unfinished)


class Feed:
    def __init__(self, flow: Flow, page: Page | None = None) -> None:
        self.flow = flow
        self.has_older = page is not None
        self.draft = Draft(flow)
        self.open_all = False
        self._page = page
        self._oldest: int | None = None  # The id before which older records are to be fetched.
        self._newest = -1
        self._undone: list[range] = []  # The ids of boundaries that were undone.
        self._running: dict[str, Running] = {}
        self._countdown: list[Entry] = []
        self._settled: dict[int, Usage] = {}  # For boundaries that are in pages not fetched yet.

    def handle(self, event: Event) -> bool:
        """Whether the event is one that is drawn."""
        match event:
            case Streamed():
                self._count_down()
                self.draft.add(event)
            case Recorded(record) if record.id > self._newest:  # Or else a page has brought it already.
                self._record(record)
            case Discarded():
                self._end_draft([])
            case Retrying(cause, attempt, seconds):
                self._count_down(Countdown(cause, attempt=attempt, until=time.monotonic() + seconds))
            case ToolStarted(call, tool, subject):
                self._running[call] = Running(tool=tool, subject=subject)
                self.add([self._running[call]])
            case ToolProgress(call, text) if call in self._running:
                self._running[call].add_output(text)
            case Notice(text, level):
                self.add([Aside(text, level=level)])
            case TurnEnded():
                self._end_turn(event)
            case _:
                return False
        return True

    def add(self, entries: Sequence[Entry]) -> None:
        self.draft.flush()
        self.flow.replace([], entries)

    def _record(self, record: Record) -> None:
        self._newest = record.id
        if self._oldest is None:
            self._oldest = record.id
        self._note_undos([record])
        entries = self._entries_for(record)
        match record:
            case Reply():
                self._end_draft(entries)
            case Result() if record.call in self._running:
                self.flow.replace([self._running.pop(record.call)], entries)
            case Note(topic="shell"):
                self._end_running(entries)
            case Rewind(to=to):
                self._rewind(to)
                self.add(entries)
            case Settled():
                self._settle(record)
            case _:
                self.add(entries)

    def _entries_for(self, record: Record) -> list[Entry]:
        entries = entries_for(record)
        self._mark_undone(entries)
        for entry in entries:
            entry.open |= self.open_all
            if isinstance(entry, Divider):
                entry.settled = self._settled.pop(record.id, None)
        return entries

    def _note_undos(self, records: Sequence[Record]) -> None:
        if undos := [range(r.undoes, r.id) for r in records if isinstance(r, Boundary) and r.undoes]:
            self._undone += undos
            self._mark_undone(self.flow.entries)

    def _mark_undone(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Divider) and entry.boundary.edits:
                entry.undone = any(entry.boundary.id in span for span in self._undone)

    def _count_down(self, *countdown: Entry) -> None:
        self.flow.replace(self._countdown, countdown)
        self._countdown = list(countdown)

    def _end_draft(self, entries: Sequence[Entry]) -> None:
        self._count_down()
        self.flow.replace(self.draft.entries, entries)
        self.draft = Draft(self.flow)

    def _end_running(self, entries: Sequence[Entry]) -> None:
        self.flow.replace(list(self._running.values()), entries)
        self._running.clear()

    def _end_turn(self, event: TurnEnded) -> None:
        self._end_draft([])
        self._end_running([])
        if event.reason == "interrupted":
            self.add([Aside(event.text or "Interrupted.")])
        elif event.reason != "done":
            self.add([Aside(event.text or event.reason.replace("_", " "), level="error")])

    def _rewind(self, to: int) -> None:
        entries = self.flow.entries
        del entries[
            next((index for index, entry in enumerate(entries) if entry.record >= to), len(entries)) :
        ]
        self._oldest = min(self._oldest or to, to)
        self.flow.following = True

    def _settle(self, settled: Settled) -> None:
        for entry in reversed(self.flow.entries):
            if isinstance(entry, Divider) and entry.record == settled.boundary:
                entry.settled = settled.usage
                return
        self._settled[settled.boundary] = settled.usage

    async def fetch_older(self) -> None:
        if self._page is None:
            return
        asked = self._oldest
        records = await self._page(asked, _PAGE_RECORDS)
        if asked is not None and asked != self._oldest:
            return  # The top moved meanwhile, and this page no longer meets it.
        self.has_older = bool(records)
        records = [record for record in records if self._oldest is None or record.id < self._oldest]
        if records:
            self._oldest, self._newest = records[0].id, max(self._newest, records[-1].id)
            self._settled |= {
                record.boundary: record.usage for record in records if isinstance(record, Settled)
            }
            self._note_undos(records)
            self.flow.prepend([entry for record in records for entry in self._entries_for(record)])

    def let_go(self) -> None:
        """Forgets entries far above the screen, which can be paged back."""
        flow = self.flow
        top = flow.serials.stop if flow.following else flow.top.serial
        if self._page is None or top - flow.first < 2 * _KEPT_ABOVE:
            return
        # The cut goes before the first entry of a record.
        record = next((flow[n].record for n in range(top - _KEPT_ABOVE, flow.first, -1) if flow[n].record), 0)
        cut = next((serial for serial in flow.serials if flow[serial].record >= record), flow.first)
        if cut > flow.first:
            self._oldest, self.has_older = flow[cut].record, True
            flow.forget_before(cut)
