"""The conversation on screen."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType

from agent.events import Event, Notice, TurnStarted
from compaction.records import State
from tui.conversation.calls import Finished
from tui.conversation.divider import HIDDEN_MARK
from tui.conversation.entry import Entry, plain
from tui.conversation.feed import Feed, Page
from tui.conversation.flow import Flow, Place
from tui.conversation.lines import Line, Spans, marked
from tui.conversation.markdown import parser
from tui.conversation.pieces import Piece, pieces_of
from tui.conversation.scroller import Row, Scroller
from tui.conversation.search import Match, Query
from tui.screens.reader import Reader

StateOf = Callable[[int], State | None]
SizeOf = Callable[[int], int | None]

_FETCH_WITHIN = 60  # Older records are fetched when fewer entries than this are above the screen.
_SEARCH_STRIDE = 100  # Entries that a search reads before it lets a frame through.


class ConversationView(Scroller):
    """Scroll it from outside with `scroll_rows` and the page and scroll actions."""

    FOCUS_ON_CLICK = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)", "Previous", show=False),
        Binding("down", "step(1)", "Next", show=False),
        Binding("enter,space", "toggle_entry", "Open or fold", show=False),
        Binding("o", "read_entry", "Read it all", show=False),
    ]

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._feed = Feed(self.flow)
        self._state_of: StateOf = lambda record: "verbatim"
        self._size_of: SizeOf = lambda record: None
        self._fetching = asyncio.Lock()
        self._cursor: int | None = None  # The serial of the entry that Enter opens.
        self._query: Query | None = None
        self._found: tuple[int, Match] | None = None
        self._opened_to_find: Entry | None = None
        self._searches = 0  # Under way. Meanwhile, what they have fetched must stay.

    # What is shown

    async def attach(self, page: Page, state_of: StateOf, size_of: SizeOf = lambda record: None) -> None:
        """Clears, and shows the end of another conversation.

        A result is shown at the size that `size_of` gives it, which is the gauge's, or else at its own count.
        """
        self.flow = Flow(self.lay_out)
        self._feed, self._state_of, self._size_of = Feed(self.flow, page), state_of, size_of
        self._cursor = self._query = self._found = None
        self._layouts.clear()
        await self._fetch_older()
        self.draw()

    def handle(self, event: Event) -> None:
        if self._feed.handle(event):
            self.draw_soon()
        elif isinstance(event, TurnStarted) and not parser.cache_info().currsize:
            self.run_worker(asyncio.to_thread(parser))  # It loads while the model is being asked.

    def say(self, text: str, markdown: bool = False) -> None:
        """Shows text that is no part of the conversation."""
        entries = (
            pieces_of(text) if markdown else [Piece(part.text, joined=part.joined) for part in plain(text)]
        )
        self._feed.add(entries)
        self.action_scroll_end()

    def last_reply(self) -> str:
        pieces = (entry for entry in reversed(self.flow.entries) if isinstance(entry, Piece))
        return next((piece.reply for piece in pieces if piece.reply), "")

    def lay_out(self, entry: Entry) -> list[Line]:
        if entry.record and entry.sent:
            entry.state = self._state_of(entry.record)
        if isinstance(entry, Finished):
            entry.size = self._size_of(entry.record) or entry.size
        return super().lay_out(entry)

    def draw(self) -> None:
        self._feed.draft.flush()
        if not self._searches:
            self._feed.let_go()
        super().draw()
        near_top = self.places and self.flow.top.serial - self.flow.first < _FETCH_WITHIN
        if (near_top or not self.flow.entries) and self._feed.has_older and not self._fetching.locked():
            self.run_worker(self._fetch_older())

    def on_resize(self) -> None:
        self.draw_soon()

    async def _fetch_older(self) -> None:
        async with self._fetching:
            feed = self._feed
            try:
                await feed.fetch_older()
            except OSError as error:
                feed.has_older = False
                feed.handle(Notice(f"Could not read older messages: {error}", "error"))
        self.draw_soon()

    def dress(self, window: list[tuple[Place, Line]]) -> list[Row]:
        marks = self._match_marks({place.serial for place, _ in window})
        rows = []
        for place, line in window:
            gutter = (" ", "")
            entry = self.flow[place.serial]
            if entry.hidden:
                gutter = (HIDDEN_MARK, "muted")
                line = line._replace(spans=_faded(line.spans), margin=_faded(line.margin))
            if place.serial == self._cursor and self.has_focus and place.row < len(self.lay_out(entry)):
                gutter = ("▌", "primary")
            for start, end, role in marks[place]:
                line = line._replace(spans=marked(line.spans, start, end, role))
            rows.append(Row(line, gutter))
        return rows

    # Folding

    def toggle_details(self) -> None:
        """Opens every entry, or folds every one."""
        self._feed.open_all = not self._feed.open_all
        for entry in self.flow.entries:
            entry.open = self._feed.open_all
        self.draw()

    def on_focus(self) -> None:
        if not self._cursor_is_shown():
            self._cursor = next((serial for serial, _ in reversed(self.places) if self._folds(serial)), None)
        self.draw_soon()

    def on_blur(self) -> None:
        self.draw_soon()

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # A double click would select everything.
        offset = event.get_content_offset(self)
        if offset is None or offset.y >= len(self.places) or self.text_selection:
            return
        serial, row = self.places[offset.y]
        if self._folds(serial):
            self._cursor, entry = serial, self.flow[serial]
            if entry.open and entry.overflows and row == len(self.lay_out(entry)) - 1:
                self.action_read_entry()
            else:
                self.action_toggle_entry()

    def action_step(self, direction: int) -> None:
        if not self.places:
            return
        if self._cursor is not None and self._cursor_is_shown():
            start = self._cursor + direction
        else:
            start = self.places[0 if direction > 0 else -1].serial
        onwards = range(start, self.flow.serials.stop if direction > 0 else self.flow.first - 1, direction)
        serial = next(filter(self._folds, onwards), None)
        if serial is None:
            self.scroll_rows(direction)
        else:
            self._cursor = serial
            self._reveal(Place(serial, 0))

    def action_toggle_entry(self) -> None:
        if self._cursor is None or not self._folds(self._cursor):
            return
        entry = self.flow[self._cursor]
        entry.open = not entry.open
        # Its first row stays where it is, unless that would leave what was opened below the screen.
        first, height = Place(self._cursor, 0), self.size.height
        spare = max(height - len(self.lay_out(entry)), 0)
        self.flow.hold(min(max(self.flow.top, self.flow.above(first, spare)), first))
        self.draw()

    def action_read_entry(self) -> None:
        if self._cursor is not None and self._folds(self._cursor):
            entry = self.flow[self._cursor]
            self.app.push_screen(Reader(f"#{entry.record}" if entry.record else "Thinking", entry.text))

    def _folds(self, serial: int) -> bool:
        return serial in self.flow.serials and self.flow[serial].foldable

    def _cursor_is_shown(self) -> bool:
        return any(place.serial == self._cursor for place in self.places)

    def _reveal(self, place: Place) -> None:
        if place not in self.places:
            self.flow.hold(self.flow.above(place, self.size.height // 2))
        self.draw()

    # Search

    async def find(self, query: str, backwards: bool = True) -> bool:
        """Shows the next match, in any case. A new query starts from the end, or forwards from the screen."""
        if self._query is None or query != self._query.text:
            self.clear_find()
            self._query = Query(query) if query else None
        self._searches += 1
        try:
            return self._query is not None and await self._search(self._query, -1 if backwards else 1)
        finally:
            self._searches -= 1
            self.draw_soon()

    def clear_find(self) -> None:
        self._query = self._found = self._opened_to_find = None
        self.draw()

    async def _search(self, query: Query, direction: int) -> bool:
        flow = self.flow
        serial = flow.serials.stop - 1 if direction < 0 else flow.top.serial
        if self._found:
            serial = self._found[0]
        while query is self._query:
            if serial in flow.serials:
                if query.may_match(flow[serial]) and self._show_match(query, serial, direction):
                    return True
                serial += direction
                if serial % _SEARCH_STRIDE == 0:
                    await asyncio.sleep(0)
            elif serial < flow.first and self._feed.has_older:
                await self._fetch_older()
            else:
                break
        return False

    def _show_match(self, query: Query, serial: int, direction: int) -> bool:
        entry = self.flow[serial]
        was_open = entry.open
        entry.open = was_open or (entry.foldable and query.matches_source(entry))
        lines = self.lay_out(entry)
        matches = query.matches(lines) or query.beyond(entry, lines)
        if self._found and self._found[0] == serial:
            last = self._found[1]
            matches = [match for match in matches if (match > last if direction > 0 else match < last)]
        if not matches:
            entry.open = was_open
            return False
        if self._opened_to_find is not entry:
            if self._opened_to_find:
                self._opened_to_find.open = False
            self._opened_to_find = entry if entry.open != was_open else None
        match = matches[0 if direction > 0 else -1]
        self._found, self._cursor = (serial, match), serial
        self.draw()
        self._reveal(Place(serial, match[0].row))
        return True

    def _match_marks(self, serials: set[int]) -> defaultdict[Place, list[tuple[int, int, str]]]:
        marks = defaultdict(list)
        for serial in serials:
            for match in self._query.matches(self.lay_out(self.flow[serial])) if self._query else ():
                role = "found" if self._found == (serial, match) else "match"
                for row, start, end in match:
                    marks[Place(serial, row)].append((start, end, role))
        return marks


def _faded(spans: Spans) -> Spans:
    return tuple((text, roles if "faint" in roles else f"{roles} muted") for text, roles in spans)
