"""The terminal app: its themes, its one screen, and how it ends."""

import asyncio
import signal
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from rich.text import Text
from textual.app import App
from textual.widget import AwaitMount

from agent.setup.schema import Settings
from tui.chat import Chat
from tui.launch import Launch, start
from tui.pasting import keep_pastes_whole
from tui.text import printable
from tui.theme import DARK, LIGHT, colourless, theme_for

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class FoldlineApp(App[str]):
    """`run()` returns the id of the conversation that was open at the end, if it can be resumed."""

    TITLE = "Foldline"
    ENABLE_COMMAND_PALETTE = False

    def __init__(
        self,
        settings: Settings,
        root: Path,
        conversation_id: str | None = None,
        prompt: str = "",
        pick: bool = False,
        reload_settings: Callable[[], Awaitable[Settings]] | None = None,
        banner: str = "",
    ) -> None:
        super().__init__(ansi_color=colourless())
        keep_pastes_whole()
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = theme_for(settings.theme)
        self._launch = Launch(settings, root, conversation_id, prompt, pick, reload_settings, banner)

    def get_default_screen(self) -> Chat:
        self.chat = Chat(self._launch)
        return self.chat

    @property
    def return_value(self) -> str | None:
        return self.chat.resumable_id

    async def on_mount(self) -> None:
        for number in _ENDING_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
        self.app_resume_signal.subscribe(self, lambda app: self.refresh(layout=True))  # After Ctrl+Z.
        # Keys typed during start-up wait until the prompt can take them.
        await AwaitMount(self.chat, [self.chat])

    def on_ready(self) -> None:
        self.chat.call_after_refresh(lambda: self.chat.run_worker(start(self.chat)))

    def copy_to_clipboard(self, text: str) -> None:
        """Both ways at once: the escape sequence crosses SSH, but not every terminal obeys it."""
        import pyperclip

        def copy() -> None:
            with suppress(pyperclip.PyperclipException):
                pyperclip.copy(text)

        super().copy_to_clipboard(text)
        if not self.is_headless:
            self.run_worker(copy, thread=True, exit_on_error=False)

    def _handle_exception(self, error: Exception) -> None:
        from agent.hygiene import cleaned

        # Textual's own report shows every frame's variables, and the API key may be among them.
        report = "".join(traceback.format_exception(getattr(error, "error", error)))
        self._exception = self._exception or error
        self._return_code = 1
        self.panic(Text(f"{printable(cleaned(report))}\nFoldline stopped on an unexpected error."))
