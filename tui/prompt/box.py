"""The box that the user types in. Whatever leaves it unsent goes to the history."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.widgets import TextArea

from tui.menu import Row
from tui.prompt.completion import Completions
from tui.prompt.history import PromptHistory
from tui.prompt.pastes import TOKEN, Pastes


class PromptBox(TextArea):
    DEFAULT_CSS = """
    PromptBox, PromptBox:focus {
        height: auto; border: none; padding: 0;
        background: $background;
        overflow: hidden hidden;  /* TextArea fails when an undo takes its scrollbar away. */
        & .text-area--placeholder { color: $text-muted; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit"),
        Binding("shift+enter,alt+enter,ctrl+j", "newline"),
        Binding("tab", "complete"),
        Binding("up,ctrl+p", "vertical(-1)"),
        Binding("down,ctrl+n", "vertical(1)"),
        Binding("alt+b,alt+left", "cursor_word_left"),
        Binding("alt+f,alt+right", "cursor_word_right"),
        Binding("ctrl+underscore", "undo"),
        Binding("ctrl+d", "delete_or_end"),
        Binding("pageup", "screen.page(-1)"),
        Binding("pagedown", "screen.page(1)"),
        Binding("ctrl+c", "screen.cancel"),
        Binding("escape", "escape"),
        Binding("ctrl+z", "app.suspend_process"),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(
        self,
        history: PromptHistory,
        completions: Completions,
        claims: Callable[[str], bool],
        take_back: Callable[[], list[str]],
    ) -> None:
        """`claims` sees each key first, and says whether it used it."""
        super().__init__(
            highlight_cursor_line=False, placeholder="Ask anything · / commands · @ files · ! shell"
        )
        self.cursor_blink = False
        self.match_cursor_bracket = False
        self.begun_at = 0.0  # When the draft got its first character.
        self._past = history
        self._completions = completions
        self._claims = claims
        self._take_back = take_back
        self._pastes = Pastes()

    @property
    def draft(self) -> str:
        return self._pastes.unfold(self.text)

    @property
    def completing(self) -> bool:
        return bool(self._completions.word)

    def set_draft(self, text: str) -> None:
        self.replace(self._pastes.fold_draft(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)
        self._completions.offer("")

    def give_back(self, *texts: str) -> None:
        """Put texts that were not sent after all before whatever has been typed since."""
        self.set_draft("\n".join(filter(None, [*map(self._pastes.fold_draft, texts), self.text])))

    def shelve(self) -> None:
        """Empty the box into the history."""
        self._past.add(self.draft)
        self.set_draft("")
        self.run_worker(self._past.save(), exit_on_error=False)  # A full disk must not stop the typing.

    async def load_history(self) -> None:
        left = await self._past.load()
        if left and not self.begun_at:
            self.set_draft(left)
            self.select_all()  # Typing replaces it, and it stays in the history.

    async def keep_for_next_time(self, text: str) -> None:
        self._past.add(text, unsent=True)
        await self._past.save()

    def search_history(self) -> None:
        from tui.screens.picker import Picker

        def recall(text: str | None) -> None:
            if text is not None:
                self.shelve()
                self.set_draft(text)

        self.app.push_screen(Picker("History", [Row(text, text) for text in self._past.newest_first]), recall)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(1, min(self.virtual_size.height, viewport.height // 3))

    async def _on_key(self, event: events.Key) -> None:
        # Textual runs a binding only once its key has bubbled up to the app, by when later letters are in.
        # Running ours here keeps a burst of keys in order.
        if not self.text:
            self.begun_at = time.monotonic()
        if not self._claims(event.key):
            before = (self.text, self.cursor_location)
            if bindings := self._bindings.key_to_bindings.get(event.key):
                await self.run_action(bindings[0].action)
            elif event.is_printable:
                await super()._on_key(event)
            else:
                return
            if before != (self.text, self.cursor_location) and event.key not in _BROWSING_KEYS:
                self._suggest()
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self._type(self._pastes.fold_paste(event.text))
        self._completions.offer("")

    def _type(self, text: str, replacing: int = 0) -> None:
        (row, column), end = sorted(self.selection)
        self.move_cursor(self.replace(text, (row, column - replacing), end).end_location)

    def _before_cursor(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    def _suggest(self) -> None:
        self._completions.offer(self._before_cursor())

    def action_newline(self) -> None:
        self._type("\n")

    def action_submit(self) -> None:
        menu = self._completions
        if menu.chosen and menu.current and menu.chosen.value != menu.word:
            is_command = menu.word.startswith("/")
            self.action_complete()
            if not is_command:
                return
        if self._before_cursor().endswith("\\"):
            self._type("\n", replacing=1)
        elif self.draft.strip():
            self.post_message(self.Submitted(self.draft.strip("\n").rstrip()))
            self.shelve()

    async def action_escape(self) -> None:
        if self._completions.rows:
            self._completions.show(())
        else:
            await self.run_action("screen.escape")

    def action_complete(self) -> None:
        if row := self._completions.chosen:
            self._type(row.value + ("" if row.value.endswith("/") else " "), len(self._completions.word))
            self._suggest()

    def action_vertical(self, by: int) -> None:
        at_edge = self.navigator.is_first_wrapped_line if by < 0 else self.navigator.is_last_wrapped_line
        if self._completions.rows:
            self._completions.move(by)
        elif not at_edge(self.cursor_location):
            self.action_cursor_up() if by < 0 else self.action_cursor_down()
        elif by < 0 and (queued := self._take_back()):
            self.give_back(*queued)
        elif (text := self._past.step(-by, self.draft)) is not None:
            self.set_draft(text)

    async def action_delete_or_end(self) -> None:
        await self.run_action("delete_right" if self.text else "screen.end_of_input")

    def action_delete_left(self) -> None:
        before = self._before_cursor()
        token = TOKEN.fullmatch(before, max(0, before.rfind("[")))
        if token and self.selection.is_empty:
            self._type("", replacing=len(token[0]))
        else:
            super().action_delete_left()


_BROWSING_KEYS = ("up", "down", "ctrl+p", "ctrl+n")  # A recalled command must not open the menu over them.
