"""A dialog that narrows a list as the user types, and returns the chosen row's value."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input

from tui.menu import Menu, Row

MAX_ROWS = 20
_FRAME_ROWS = 9


class Picker(ModalScreen[str | None]):
    DEFAULT_CSS = """
    Picker {
        align: center top; background: $background 70%;
        & > Vertical {
            width: 100; max-width: 94%; height: auto; margin-top: 2; padding: 0 1;
            background: $background; border: round $primary;
            border-title-style: bold; border-subtitle-color: $text-muted;
        }
        & Input, & Input:focus {
            height: 2; padding: 0 2; background: $background; background-tint: transparent;
            border: none; border-bottom: solid $border-blurred;
            & > .input--placeholder { color: $text-muted; }
        }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+c", "dismiss", priority=True),
        Binding("up,ctrl+p", "move(-1)"),
        Binding("down,ctrl+n,ctrl+r", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
    ]

    def __init__(
        self,
        title: str,
        rows: Sequence[Row],
        current: str = "",
        rest: Callable[[], Awaitable[list[Row]]] | None = None,
    ) -> None:
        """`rest` fetches the rows after the first few, once those are on screen."""
        super().__init__()
        self._heading = title
        self._rows = list(rows)
        self._current = current
        self._rest = rest
        self._menu = Menu(MAX_ROWS)
        self._filter = Input(placeholder="Type to filter")
        self._frame = Vertical(self._filter, self._menu)

    def compose(self) -> ComposeResult:
        yield self._frame

    def on_mount(self) -> None:
        self._frame.border_title = Content(self._heading)
        self._menu.page = max(1, min(MAX_ROWS, self.app.size.height - _FRAME_ROWS))
        self._narrow(keep=self._current)
        if rest := self._rest:
            self.call_after_refresh(lambda: self.run_worker(self._extend(rest)))

    async def _extend(self, rest: Callable[[], Awaitable[list[Row]]]) -> None:
        self._rows += await rest()
        self._narrow(keep=self._menu.chosen.value if self._menu.chosen else "")

    def _narrow(self, keep: str = "") -> None:
        words = self._filter.value.lower().split()
        rows = [row for row in self._rows if all(word in " ".join(row).lower() for word in words)]
        self._menu.show(rows, next((index for index, row in enumerate(rows) if row.value == keep), 0))
        count = f"{len(rows):,} of {len(self._rows):,} · " if words else ""
        self._frame.border_subtitle = f"{count}↑↓ move · enter choose · esc cancel"

    def on_input_changed(self) -> None:
        self._narrow(keep="" if self._filter.value else self._current)

    def on_input_submitted(self) -> None:
        if self._menu.chosen and self.is_active:
            self.dismiss(self._menu.chosen.value)

    def on_menu_clicked(self) -> None:
        self.on_input_submitted()

    def action_move(self, by: int) -> None:
        self._menu.move(by)
