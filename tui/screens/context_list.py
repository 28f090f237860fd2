"""The items of the next request, one a row."""

from collections.abc import Sequence

from textual.content import Content
from textual.message import Message

from agent.context import Entry
from tui.gauge import KINDS
from tui.menu import Menu, Row, one_line
from tui.text import tokens

_STATE_STYLES = {"verbatim": "$text-muted", "summarised": "$accent"}
_BAR_CELLS = 6


class ItemList(Menu):
    DEFAULT_CSS = "ItemList { width: 1fr; height: 1fr; }"

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__(height=1)
        self.entries: Sequence[Entry] = []
        self.anchor_id: int | None = None  # Where the range that is being chosen starts.

    @property
    def entry(self) -> Entry:
        return self.entries[self.index]

    @property
    def chosen_range(self) -> Sequence[Entry]:
        anchor = self._index_of(self.anchor_id)
        return self.entries[min(anchor, self.index) : max(anchor, self.index) + 1]

    def _index_of(self, id: int | None) -> int:
        return next((index for index, entry in enumerate(self.entries) if entry.id == id), self.index)

    def show_entries(self, entries: Sequence[Entry]) -> None:
        """The cursor stays on its item."""
        chosen = self.entry.id if self.entries else None
        self.entries, self.rows = entries, [Row(str(entry.id), entry.label) for entry in entries]
        self.index, self.display = self._index_of(chosen), True
        self.move(0)

    def move(self, by: int) -> None:
        self._top = max(0, min(self._top, len(self.rows) - self.page))
        super().move(by)
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.page = max(self.size.height, 1)
        self.move(0)

    def render(self) -> Content:
        shown = self.entries[self._top : self._top + self.page]
        if not shown:
            return Content()
        in_range = {entry.id for entry in self.chosen_range} if self.anchor_id is not None else set()
        largest = max(1, *(entry.tokens for entry in self.entries))
        digits = len(str(max(entry.id for entry in self.entries)))
        states = max(len(_state(entry)) for entry in self.entries)
        label_width = max(self.size.width - digits - states - _BAR_CELLS - 16, 1)
        lines = []
        for entry in shown:
            is_cursor = entry is self.entry
            bar = "━" * round(entry.tokens / largest * _BAR_CELLS)
            glyph, colour = KINDS[entry.kind]
            label = Content(one_line(entry.label)).truncate(label_width, ellipsis=True, pad=True)
            line = Content.assemble(
                ("❯ " if is_cursor else "┃ " if entry.id in in_range else "  ", "bold $primary"),
                (f"{entry.id if entry.id > 0 else '':>{digits}} ", "$text-muted"),
                (glyph + " ", colour),
                label.stylize("bold $primary") if is_cursor else label,
                (f"  {_state(entry):<{states}}", _state_style(entry)),
                f" {tokens(entry.tokens):>7} ",
                (bar.ljust(_BAR_CELLS), colour),
            )
            lines.append(line.stylize_before("on $surface") if is_cursor or entry.id in in_range else line)
        return Content("\n").join(lines)


def _state(entry: Entry) -> str:
    if not entry.pinned:
        return entry.state
    return "pinned" if entry.state == "verbatim" else f"pinned, {entry.state}"


def _state_style(entry: Entry) -> str:
    return "bold $success" if entry.pinned else _STATE_STYLES.get(entry.state, "$warning")
