"""The main screen: it shows one agent's events, and takes the keys that the prompt leaves."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar, Literal

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from agent.events import Event, Notice, Question, Recorded, TurnEnded, TurnStarted
from agent.setup.schema import PermissionMode, Settings
from tui.activity import Activity
from tui.conversation.view import ConversationView
from tui.gauge import MODES, gauge_line
from tui.inbox import Inbox
from tui.launch import Launch
from tui.menu import Row, one_line
from tui.prompt.box import PromptBox
from tui.prompt.completion import Completions
from tui.prompt.history import PromptHistory
from tui.text import printable
from tui.welcome import welcome

if TYPE_CHECKING:
    from agent.agent import Agent
    from tui.questions.panel import QuestionPanel

FRAME_SECONDS = 0.08
LONG_TURN_SECONDS = 20  # By then the user may have looked away.


class Chat(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = """
    Chat {
        overflow: hidden;
        & > #banner { padding: 0 1; background: $panel; color: $warning; text-style: bold; }
        & > #welcome { padding: 1 2; text-wrap: nowrap; text-overflow: ellipsis; }
        & > ConversationView { height: 1fr; background: $background; }
        & > #prompt { height: auto; border: round $border-blurred; }
        & > #prompt:focus-within { border: round $border; }
        & > #prompt.shell { border: round $accent; }
        & #mark { width: 3; padding: 0 1; color: $primary; text-style: bold; }
        &.-tall > Activity { margin-top: 1; }
        & > #gauge { height: 1; padding: 0 1; text-wrap: nowrap; }
    }
    """
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "escape"),
        Binding("ctrl+c,super+c", "cancel"),
        Binding("shift+tab", "next_mode"),
        Binding("ctrl+r", "search_history"),
        Binding("ctrl+g", "edit"),
        Binding("ctrl+f", "find"),
        Binding("ctrl+o", "details"),
        Binding("ctrl+up,ctrl+b", "browse"),
        Binding("ctrl+home", "jump(False)"),
        Binding("ctrl+end", "jump(True)"),
    ]

    agent: Agent  # Opened after the first paint.

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self.launch = launch
        self.inbox = Inbox()
        self.view = ConversationView()
        self.activity = Activity()
        self._opened = False
        self._questions: QuestionPanel | None = None
        self._completions = Completions(launch.root, self._command_rows)
        self.box = PromptBox(PromptHistory(launch.root), self._completions, self._claims, self._take_back)
        self._welcome = Static(welcome(launch.root), id="welcome")
        self._welcome.display = launch.conversation_id is None
        self._prompt = Horizontal(Static("›", id="mark"), self.box, id="prompt")
        self._gauge = Static(id="gauge")
        if launch.prompt:
            self.inbox.put(launch.prompt)

    def compose(self) -> ComposeResult:
        if self.launch.banner:
            yield Static(Content(one_line(self.launch.banner)), id="banner")
        yield from (self._welcome, self.view, self.activity, self._completions, self._prompt, self._gauge)

    # The agent's life

    def on_mount(self) -> None:
        self.set_focus(self.box)
        self._frames = self.set_interval(FRAME_SECONDS, self._draw, pause=True)
        self.set_interval(1, self._draw)  # The cache's countdown.

    async def open(self, settings: Settings, conversation_id: str | None) -> None:
        """Shows another conversation, or a new one. If it cannot be opened, the present one stays."""
        from agent.agent import Agent

        agent = await Agent.open(settings, self.launch.root, conversation_id)
        self.workers.cancel_group(self, "events")
        previous, self.agent, self._opened = self.agent if self._opened else None, agent, True
        if previous:
            await previous.close()
        self.activity.reset()
        self._welcome.display = conversation_id is None
        await self.view.attach(agent.history.page, agent.context.state_of, agent.context.size_of)
        self.run_worker(self._listen(agent), group="events")
        self._draw()

    async def reopen(self, settings: Settings) -> None:
        conversation_id = self.resumable_id
        await self.agent.close()  # It holds the transcript's lock.
        await self.open(settings, conversation_id)

    @property
    def resumable_id(self) -> str | None:
        return self.agent.id if self._opened and self.agent.has_transcript else None

    def give_up(self, why: str) -> None:
        self.app.exit(return_code=1, message=Text(printable(why)))

    async def on_unmount(self) -> None:
        unsent = [*self._take_back(), self.box.draft]
        with suppress(OSError):
            await self.box.keep_for_next_time("\n".join(filter(None, unsent)))
        if self._opened:
            await self.agent.close()

    # From the agent

    async def _listen(self, agent: Agent) -> None:
        async for event in agent.events():
            if isinstance(event, Question):
                await self.ask(event)
            else:
                self._handle(event)

    def _handle(self, event: Event) -> None:
        match event:
            case TurnStarted() | Recorded() if self._welcome.display and self.agent.busy:
                self._welcome.display = False
            case TurnEnded(reason) if reason != "interrupted":
                long = time.monotonic() - (self.activity.started or 0) > LONG_TURN_SECONDS
                if long or not self.app.app_focus:
                    self._ring()
        self.view.handle(event)
        self.activity.handle(event)
        self.draw_soon()

    async def ask(self, question: Question) -> None:
        if self._questions is None:
            from tui.questions.panel import QuestionPanel

            panel = QuestionPanel(self.box)
            await self.mount(panel, after=self.activity)
            self._questions = panel
        self._questions.add(question)
        self._ring()
        self.draw_soon()

    def _ring(self) -> None:
        if self.agent.settings.bell:
            self.app.bell()

    def tell(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self.view.handle(Notice(text, level))

    def hint(self, text: str) -> None:
        self.activity.hint(text)
        self._draw()

    # Drawing

    def draw_soon(self) -> None:
        self._frames.resume()

    @property
    def asking(self) -> bool:
        return bool(self._questions and self._questions.asking)

    def _draw(self) -> None:
        asking = self.asking
        if not (asking or self.activity.moving):
            self._frames.pause()
        if self._questions:
            self._questions.draw()
        if not self._opened:
            self.activity.show((), self.inbox.waiting, asking)
            return
        agent, gauge = self.agent, self.agent.gauge()
        self.activity.summarising = gauge.summarising
        self.activity.show(agent.todos, [*agent.queued, *self.inbox.waiting], asking)
        line = gauge_line(gauge, agent.model.name, agent.permissions.mode, self.size.width - 2, time.time())
        if not (isinstance(self._gauge.content, Content) and line.is_same(self._gauge.content)):
            self._gauge.update(line, layout=False)

    def on_resize(self) -> None:
        self.draw_soon()

    def on_screen_suspend(self) -> None:
        self._cover_questions(True)

    def on_screen_resume(self) -> None:
        self._cover_questions(False)

    def _cover_questions(self, covered: bool) -> None:
        if self._questions:
            self._questions.cover(covered)

    # From the user

    def on_prompt_box_submitted(self, event: PromptBox.Submitted) -> None:
        self.inbox.put(event.text)
        self.draw_soon()

    def on_text_area_changed(self) -> None:
        self._prompt.set_class(self.box.text.startswith("!"), "shell")

    def on_menu_clicked(self) -> None:
        self.box.action_complete()

    def on_key(self, event: events.Key) -> None:
        """Typing while in the conversation goes to the prompt."""
        if self.view.has_focus and event.is_printable and event.key not in self.active_bindings:
            event.stop()
            self.set_focus(self.box)
            self.box.insert(event.character or "")

    def on_text_selected(self) -> None:
        if text := self.get_selected_text():
            self.app.copy_to_clipboard(text)
            self.hint("Copied")

    def _claims(self, key: str) -> bool:
        return self._questions is not None and self._questions.claims(key)

    def _take_back(self) -> list[str]:
        self.draw_soon()
        return [*(self.agent.take_back() if self._opened else ()), *self.inbox.take_back()]

    def _command_rows(self) -> list[Row]:
        from tui.commands import rows

        return rows(self.agent.skills.all if self._opened else ())

    def _again(self, hint: str) -> bool:
        """Whether this is the second press of a key that takes two."""
        again = self.activity.hinting == hint
        self.hint("" if again else hint)
        return again

    def _interrupt(self) -> bool:
        if not (self._opened and self.agent.busy):
            return False
        if queued := self._take_back():  # They were written for work that is now stopping.
            self.box.give_back(*queued)
        self.agent.interrupt()
        return True

    def action_escape(self) -> None:
        if not self.box.has_focus:
            self.set_focus(self.box)
            self.view.action_scroll_end()
        elif self._interrupt():
            pass
        elif self.box.text:
            if self._again("Press Esc again to clear the prompt"):
                self.box.shelve()
        elif self.resumable_id and self._again("Press Esc again to rewind"):
            self.inbox.put("/rewind")

    def action_cancel(self) -> None:
        # A draft from the last run comes back wholly selected, and Ctrl+C then means to clear it.
        part = self.box.selected_text if self.box.selected_text != self.box.text else ""
        if selected := part or self.get_selected_text():
            self.app.copy_to_clipboard(selected)
            self.clear_selection()
            self.box.move_cursor(self.box.cursor_location)
            self.hint("Copied")
        elif self._interrupt():
            pass
        elif self.box.text:
            self.box.shelve()
            self.hint("Cleared · ↑ brings it back")
        elif self._again("Press Ctrl+C again to quit"):
            self.app.exit()

    def action_end_of_input(self) -> None:
        if not (self._opened and self.agent.busy) or self._again("Press Ctrl+D again to stop and quit"):
            self.app.exit()

    def action_next_mode(self) -> None:
        if not self._opened:
            return
        modes: list[PermissionMode] = ["default", "acceptEdits", "plan"]
        if "bypassPermissions" in (self.launch.settings.permission_mode, self.agent.permissions.mode):
            modes.append("bypassPermissions")  # Never one stray key away, unless it was asked for.
        self.set_mode(modes[(modes.index(self.agent.permissions.mode) + 1) % len(modes)])

    def set_mode(self, mode: PermissionMode) -> None:
        self.agent.set_mode(mode)
        self.hint(MODES[mode].meaning)

    def action_search_history(self) -> None:
        self.box.search_history()

    def action_edit(self) -> None:
        self.run_worker(self._edit())

    async def _edit(self) -> None:
        from tui.prompt.editor import edit

        try:
            self.box.set_draft(await edit(self.app, self.box.draft))
        except OSError as error:
            self.tell(str(error), "error")
        self._cover_questions(False)

    async def action_find(self) -> None:
        from tui.search import SearchBox

        if not self.query(SearchBox):
            await self.mount(SearchBox(self.view), after=self.view)
        self.set_focus(self.query_one(SearchBox))

    def action_details(self) -> None:
        self.view.toggle_details()

    def action_browse(self) -> None:
        self.set_focus(self.view)
        self.hint("↑↓ move · enter open or fold · o read it all · esc back")

    def action_page(self, direction: int) -> None:
        self.view.action_page_down() if direction > 0 else self.view.action_page_up()

    def action_jump(self, to_end: bool) -> None:
        self.view.action_scroll_end() if to_end else self.view.action_scroll_home()
