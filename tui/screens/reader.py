"""A long text, to read."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen

from tui.conversation.entry import plain
from tui.conversation.flow import Place
from tui.conversation.scroller import Scroller
from tui.text import printable


class Reader(ModalScreen[None]):
    DEFAULT_CSS = """
    Reader { align: center middle; background: $background 70%; }
    Reader Scroller {
        width: 100%; max-width: 132; height: 100%; margin: 1 2;
        background: $background;
        border: round $primary;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
    }
    """
    AUTO_FOCUS = "Scroller"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Close")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._title, self._text = title, text

    def compose(self) -> ComposeResult:
        scroller = Scroller(plain(self._text))
        scroller.flow.hold(Place(scroller.flow.first, 0))
        scroller.border_title = Content(printable(self._title).replace("\n", " "))
        scroller.border_subtitle = "↑↓ scroll · esc close"
        yield scroller
