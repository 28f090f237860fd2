"""A list to choose from. Only the rows on screen are drawn, so its length costs nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from tui.text import printable

_SHOWN_CHARACTERS = 400  # More than any terminal is wide.


class Row(NamedTuple):
    value: str
    label: str
    detail: str = ""


def one_line(text: str) -> str:
    return " ".join(printable(text[:_SHOWN_CHARACTERS]).split())


class Menu(Widget):
    DEFAULT_CSS = """
    Menu { height: auto; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    ALLOW_SELECT = False

    class Clicked(Message):
        pass

    def __init__(self, height: int) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self.index = 0
        self.page = height
        self._top = 0
        self.display = False

    @property
    def chosen(self) -> Row | None:
        return self.rows[self.index] if self.rows else None

    def show(self, rows: Sequence[Row], index: int = 0) -> None:
        if not rows and not self.rows:
            return
        self.rows, self.index, self._top = rows, index, 0
        self.display = bool(rows)
        self.move(0)
        self.refresh(layout=True)

    def move(self, by: int) -> None:
        self.index = max(0, min(self.index + by, len(self.rows) - 1))
        self._top = max(min(self._top, self.index), self.index - self.page + 1)
        self.refresh()

    def render(self) -> Content:
        rows = self.rows[self._top : self._top + self.page]
        cells = [(Content(one_line(row.label)), Content(one_line(row.detail))) for row in rows]
        # Details line up, and long labels give way to them as far as half of the width.
        room = self.size.width - 4
        details = max((detail.cell_length for _, detail in cells), default=0)
        labels = max((label.cell_length for label, _ in cells), default=0)
        width = max(1, min(labels, max(room - details, room // 2)))
        lines = []
        for index, (label, detail) in enumerate(cells, self._top):
            label = label.truncate(width, ellipsis=True, pad=True)
            if index == self.index:
                lines.append(Content.assemble("❯ ", label).stylize("bold $primary") + "  " + detail)
            else:
                lines.append(Content.assemble("  ", label, "  ", detail.stylize("$text-muted")))
        return Content("\n").join(lines)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.move(self._top + offset.y - self.index)
            self.post_message(self.Clicked())

    def on_mouse_scroll_down(self) -> None:
        self.move(1)

    def on_mouse_scroll_up(self) -> None:
        self.move(-1)
