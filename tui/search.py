"""The box that searches the conversation."""

from typing import ClassVar

from textual import work
from textual.binding import Binding, BindingType
from textual.widgets import Input

from tui.conversation.view import ConversationView

_KEYS = "enter older · ↓ newer · esc close"


class SearchBox(Input):
    DEFAULT_CSS = """
    SearchBox, SearchBox:focus {
        padding: 0 1; background: $background; background-tint: transparent;
        border: round $primary; border-subtitle-color: $text-muted;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,up,ctrl+f", "find(True)"),
        Binding("down,shift+enter", "find(False)"),
        Binding("escape,ctrl+c", "close"),
    ]

    def __init__(self, view: ConversationView) -> None:
        super().__init__(placeholder="Find in the conversation")
        self.border_subtitle = _KEYS
        self._view = view

    def on_input_changed(self) -> None:
        self._view.clear_find()
        self.action_find(backwards=True)

    def action_find(self, backwards: bool) -> None:
        self._find(backwards)

    @work(exclusive=True)
    async def _find(self, backwards: bool) -> None:
        found = not self.value or await self._view.find(self.value, backwards)
        self.border_subtitle = _KEYS if found else f"no match · {_KEYS}"

    def action_close(self) -> None:
        self._view.clear_find()
        self.screen.query_one("PromptBox").focus()
        self.remove()
