"""The widget that paints a flow of entries, scrolls it and selects from it."""

import asyncio
from collections.abc import Hashable, Sequence
from itertools import takewhile
from typing import NamedTuple

from rich.segment import Segment
from textual import events
from textual.cache import LRUCache
from textual.geometry import Offset, Region, Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip
from textual.timer import Timer

from tui.conversation import highlight
from tui.conversation.entry import Entry
from tui.conversation.flow import Flow, Place
from tui.conversation.lines import BLANK, Line, Span, marked, text_in
from tui.conversation.palette import Palette

_FRAME_SECONDS = 1 / 30
_TICK_SECONDS = 0.2
_WHEEL_ROWS = 3
_EDGES = 3  # The gutter on the left; a space and the thumb on the right.
_ROWS_AN_ENTRY = 1 << 20  # Textual selects by one number a row, so a place is packed into one.


class Row(NamedTuple):
    """All that decides how a row of the screen looks."""

    line: Line
    gutter: Span = (" ", "")
    thumb: bool = False


class Scroller(ScrollView):
    """Textual's own scrolling needs the height of everything, so it is off, and its keys move the flow."""

    DEFAULT_CSS = """
    Scroller { overflow: hidden hidden; }
    """

    def __init__(self, entries: Sequence[Entry] = (), *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.flow = Flow(self.lay_out)
        self.flow.prepend(entries)
        self.places: list[Place] = []  # Those of the rows on screen.
        self._rows: list[Row] = []
        self._drawn_size = Size(0, 0)
        self._layouts: LRUCache[Entry, tuple[Hashable, list[Line]]] = LRUCache(200)
        self._strips: LRUCache[Row, Strip] = LRUCache(300)
        self._palette: Palette | None = None
        self._lexers_asked: set[str] = set()
        self._frame: Timer | None = None
        self._tick: Timer | None = None
        self._painting = False

    # Scrolling

    def scroll_rows(self, rows: int) -> None:
        """Down, or up if negative."""
        self.flow.move(rows)
        self.draw()

    def action_scroll_up(self) -> None:
        self.scroll_rows(-1)

    def action_scroll_down(self) -> None:
        self.scroll_rows(1)

    def action_page_up(self) -> None:
        self.scroll_rows(-max(self.size.height - 2, 1))

    def action_page_down(self) -> None:
        self.scroll_rows(max(self.size.height - 2, 1))

    def action_scroll_home(self) -> None:
        self.flow.hold(Place(self.flow.first, 0))
        self.draw()

    def action_scroll_end(self) -> None:
        self.flow.following = True
        self.draw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_rows(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_rows(_WHEEL_ROWS)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button and self.text_selection and not 0 < event.y < self.size.height - 1:
            self.scroll_rows(1 if event.y > 0 else -1)

    # Layout

    def lay_out(self, entry: Entry) -> list[Line]:
        width = max(self.size.width - _EDGES, 1)
        coloured = highlight.is_loaded(entry.language)
        if not coloured and entry.language not in self._lexers_asked:
            self._lexers_asked.add(entry.language)
            self.run_worker(self._load_lexer(entry.language))
        stamp = (width, coloured, entry.stamp())
        cached = self._layouts.get(entry)
        if cached and cached[0] == stamp:
            return cached[1]
        lines = entry.lines(width)
        self._layouts.discard(entry)
        self._layouts[entry] = (stamp, lines)
        return lines

    async def _load_lexer(self, language: str) -> None:
        await asyncio.to_thread(highlight.load, language)
        self.draw_soon()

    def draw_soon(self) -> None:
        """However often it is called, there is one layout a frame."""
        if self._frame is None and self.is_running:
            self._frame = self.set_timer(_FRAME_SECONDS, self._on_frame)

    def _on_frame(self) -> None:
        self._frame = None
        self.draw()

    def draw(self) -> None:
        """Lays out what is on screen, and repaints the rows that changed."""
        before = self._rows
        self._compose_rows()
        changed = [y for y, row in enumerate(self._rows) if y >= len(before) or row != before[y]]
        if changed:
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))
        if self._tick is None and any(self.flow[serial].clock is not None for serial, _ in self.places):
            self._tick = self.set_timer(_TICK_SECONDS, self._on_tick)

    def _on_tick(self) -> None:
        self._tick = None
        self.draw_soon()

    def _compose_rows(self) -> None:
        width, height = size = self.size
        if not width or not height:
            self.places = []
            return
        if width != self._drawn_size.width:
            self._strips.clear()
            self._keep_place()
        self._drawn_size = size
        window = self.flow.window(height)
        self.places = [place for place, _ in window]
        thumb = self._thumb()
        rows = [
            self._selected(place, row) for place, row in zip(self.places, self.dress(window), strict=True)
        ]
        rows += [Row(BLANK)] * (height - len(rows))
        self._rows = [row._replace(thumb=True) if y in thumb else row for y, row in enumerate(rows)]

    def _keep_place(self) -> None:
        """At a new width, the same text stays at the top."""
        serial, row = self.flow.top
        cached = self._layouts.get(self.flow[serial]) if serial in self.flow.serials else None
        if cached and not self.flow.following:
            characters = sum(len(line.text) + (not line.wrapped) for line in cached[1][:row])
            for row, line in enumerate(self.flow.rows(serial)):
                self.flow.top = Place(serial, row)
                characters -= len(line.text) + (not line.wrapped)
                if characters < 0:
                    break

    def dress(self, window: list[tuple[Place, Line]]) -> list[Row]:
        """The rows for what is on screen, with any marks of the moment."""
        return [Row(line) for _, line in window]

    def _thumb(self) -> range:
        """Entries stand in for rows, most of which have never been counted."""
        if self.flow.following or not self.places:
            return range(0)

        def progress(place: Place) -> float:
            within = place.row / len(self.flow.rows(place.serial))
            return (place.serial - self.flow.first + within) / len(self.flow.entries) * self.size.height

        start = int(progress(self.places[0]))
        return range(start, max(round(progress(self.places[-1])), start + 1))

    # Painting

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palette = None

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.size != self._drawn_size:
            self._compose_rows()
        self._painting = True
        try:
            return super().render_lines(crop) if any(self.styles.gutter) else self._bare_lines(crop)
        finally:
            self._painting = False

    def _bare_lines(self, crop: Region) -> list[Strip]:
        """With no border to add, our strips go out as they are, and so keep what Textual has cached in them."""
        strips = [self.render_line(y) for y in crop.line_range]
        for line_filter in self.get_line_filters():
            background = self.background_colors[1]
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return [strip.crop(*crop.column_span) for strip in strips]

    def render_line(self, y: int) -> Strip:
        if self._palette is None:
            self._palette = Palette(self.app.theme_variables, self.background_colors[1])
            self._strips.clear()
        row = self._rows[y] if y < len(self._rows) else Row(BLANK)
        strip = self._strips.get(row)
        if strip is None:
            strip = self._strips[row] = _paint(row, self.size.width, self._palette)
        # Offsets make every style unique, which defeats Textual's caches. Only the pointer needs them.
        if self._painting or not self.places:
            return strip
        if y >= len(self.places):
            return strip.apply_offsets(_ROWS_AN_ENTRY, _packed(self.places[-1]))
        return strip.apply_offsets(-1 - len(text_in(row.line.margin)), _packed(self.places[y]))

    # Selection

    def selection_updated(self, selection: Selection | None) -> None:
        self.draw()

    def _selected(self, place: Place, row: Row) -> Row:
        selection = self.text_selection
        if selection is None or (span := _span_of(selection, place, row.line)) is None:
            return row
        return row._replace(line=row.line._replace(spans=marked(row.line.spans, *span, "selected")))

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        if not self.places:
            return None
        # A drag that leaves the widget has no end in it, and takes what is on screen.
        first = _unpacked(selection.start) if selection.start else self.places[0]
        last = _unpacked(selection.end) if selection.end else self.places[-1]
        parts = []
        for place, line in takewhile(lambda row: row[0] <= last, self.flow.downwards(first)):
            start, end = _span_of(selection, place, line) or (0, 0)
            parts.append(line.text[start:end] + ("" if line.wrapped or place == last else "\n"))
        return "".join(parts), "\n"


def _packed(place: Place) -> int:
    return place.serial * _ROWS_AN_ENTRY + place.row


def _unpacked(offset: Offset) -> Place:
    return Place(*divmod(offset.y, _ROWS_AN_ENTRY))


def _span_of(selection: Selection, place: Place, line: Line) -> tuple[int, int] | None:
    y = _packed(place)
    start, end = selection
    if (start and y < start.y) or (end and y > end.y):
        return None
    return (
        max(start.x, 0) if start and y == start.y else 0,
        max(end.x, 0) if end and y == end.y else len(line.text),
    )


def _paint(row: Row, width: int, palette: Palette) -> Strip:
    line = row.line
    segments = [Segment(text, palette[roles]) for text, roles in (row.gutter, *line.margin)]
    segments += [Segment(text, palette[f"{line.fill} {roles}"]) for text, roles in line.spans]
    segments = Segment.adjust_line_length(segments, max(width - 2, 0), palette[line.fill])
    return Strip([*segments, Segment(" ▐" if row.thumb else "  ", palette["faint"])], width)
