"""What /context asks: whether to make a change, and what a summary should say."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from agent.context import Effect
from tui.text import dollars, printable, tokens


class Confirm(ModalScreen[bool]):
    DEFAULT_CSS = """
    Confirm {
        align: center middle; background: $background 70%;
        & > Static {
            width: 72; max-width: 94%; padding: 1 2;
            background: $background; border: round $primary;
            border-title-style: bold; border-subtitle-color: $text-muted;
        }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,y", "dismiss(True)"),
        Binding("escape,n,ctrl+c", "dismiss(False)"),
    ]

    def __init__(self, question: str, effect: Effect) -> None:
        super().__init__()
        self._question, self._effect = question, effect

    def compose(self) -> ComposeResult:
        box = Static(_describe(self._effect))
        box.border_title, box.border_subtitle = self._question, "enter do it · esc cancel"
        yield box


def _describe(effect: Effect) -> Content:
    change = effect.tokens_after - effect.tokens_before
    size = Content(f"{tokens(effect.tokens_before)}, no change")
    if change:
        difference = (
            (f"{tokens(-change)} less", "$success") if change < 0 else (f"{tokens(change)} more", "$warning")
        )
        size = Content.assemble(
            f"{tokens(effect.tokens_before)} → {tokens(effect.tokens_after)} · ", difference
        )
    cache = "nothing to write again"
    if effect.tokens_rewritten:
        cost = "price unknown" if effect.dollars is None else dollars(effect.dollars)
        cache = f"{tokens(effect.tokens_rewritten)} to write again · {cost}"
    return Content.assemble(
        printable(effect.description),
        ("\n\nContext  ", "$text-muted"),
        size,
        ("\nCache    ", "$text-muted"),
        cache,
    )


class SummaryEditor(ModalScreen[tuple[str, bool]]):
    """Returns the text and whether to use it, so that closing it loses no typing."""

    DEFAULT_CSS = """
    SummaryEditor {
        align: center middle; background: $background 70%;
        & > TextArea, & > TextArea:focus {
            width: 100%; max-width: 120; height: 100%; margin: 1 2;
            background: $background; border: round $primary;
            border-title-style: bold; border-subtitle-color: $text-muted;
        }
    }
    """
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "close(True)", priority=True),
        Binding("escape", "close(False)", priority=True),
    ]

    def __init__(self, text: str) -> None:
        super().__init__()
        self._area = TextArea(printable(text), highlight_cursor_line=False)

    def compose(self) -> ComposeResult:
        self._area.border_title, self._area.border_subtitle = "Edit the summary", "ctrl+s save · esc close"
        yield self._area

    def action_close(self, save: bool) -> None:
        self.dismiss((self._area.text, save))
