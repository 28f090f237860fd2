"""A long text, to read."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from tui.text import printable


class Reader(ModalScreen[None]):
    BINDINGS = [("escape", "dismiss", "Close")]  # noqa: RUF012

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._text = f"{title}\n\n{text}"

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(printable(self._text), markup=False))
