"""/context: what the next request holds, and the ways to change it."""

from collections.abc import Callable
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from agent.agent import Agent
from agent.context import Action, CollapseRange, Drop, EditSummary, PinItem, Refused, RestoreItem, Undo
from tui.gauge import share_of_window
from tui.menu import one_line
from tui.screens.context_charts import Chart, breakdown
from tui.screens.context_dialogs import Confirm, SummaryEditor
from tui.screens.context_list import ItemList
from tui.screens.reader import Reader
from tui.text import counted, printable, tokens

_POLL_SECONDS = 0.5  # The agent works on behind this screen.
_PREVIEW_CHARACTERS = 4_000


class ContextScreen(ModalScreen[None]):
    DEFAULT_CSS = """
    ContextScreen {
        background: $background; padding: 0 1;
        #heading { height: 1; text-wrap: nowrap; }
        #pictures { height: 7; margin-top: 1; }
        #breakdown { width: 29; height: 100%; margin-left: 3; content-align: left bottom; }
        #items {
            border-top: solid $border-blurred; border-bottom: solid $border-blurred;
            border-title-color: $text-muted; border-subtitle-color: $text-muted;
        }
        #preview {
            display: none; width: 40%; height: 100%; margin-left: 1; padding-left: 2;
            border-left: solid $border-blurred; color: $text-muted;
        }
        #keys { max-height: 3; }
        &.-wide #preview { display: block; }
        &.-tall #pictures { height: 12; margin: 1 0; }
        &.-short #pictures { display: none; }
    }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (18, "-usual"), (40, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,ctrl+c", "back"),
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "turn(-1)"),
        Binding("pagedown", "turn(1)"),
        Binding("home", "jump(-1)"),
        Binding("end", "jump(1)"),
        Binding("enter", "read"),
        Binding("p", "pin"),
        Binding("d", "drop"),
        Binding("r", "restore"),
        Binding("c", "collapse"),
        Binding("e", "edit"),
        Binding("u", "undo"),
    ]

    def __init__(self, agent: Agent, is_asking: Callable[[], bool]) -> None:
        super().__init__()
        self._is_asking = is_asking
        self._agent = agent
        self._list = ItemList()
        self._chart = Chart()
        self._heading = Static(id="heading")
        self._breakdown = Static(id="breakdown")
        self._preview = Static(id="preview")
        self._frame = Horizontal(self._list, self._preview, id="items")
        self._footer = Static(id="keys")
        self._chart_is_stale = False
        self._drafts: dict[int, str] = {}  # Summaries that were edited and not saved.
        self._changing = False

    def compose(self) -> ComposeResult:
        yield self._heading
        yield Horizontal(self._chart, self._breakdown, id="pictures")
        yield self._frame
        yield self._footer

    @property
    def _is_open(self) -> bool:
        return self in self.app.screen_stack

    def on_mount(self) -> None:
        self._update()
        self.set_interval(_POLL_SECONDS, self._update)

    def _update(self) -> None:
        gauge, entries = self._agent.gauge(), self._agent.context.entries()
        share = f" · {share_of_window(gauge)}"
        heading = Content.assemble(
            ("Context  ", "bold $primary"),
            (f"{tokens(gauge.tokens)} tokens", "bold"),
            (
                " (estimated)" * gauge.estimated + f"{share} · folds at {tokens(gauge.folds_at)}",
                "$text-muted",
            ),
            (" · summarising" * gauge.summarising, "$accent"),
            (" · a question waits (esc)" * self._is_asking(), "bold $warning"),
        )
        self._heading.update(heading)
        self._breakdown.update(breakdown(gauge))
        if entries != self._list.entries:
            self._list.show_entries(entries)
            self._chart_is_stale = True
        if self._chart_is_stale and not any(worker.node is self for worker in self.workers):
            self._chart_is_stale = False
            self._fetch_chart()

    @work
    async def _fetch_chart(self) -> None:
        try:
            self._chart.show(await self._agent.history.chart())
        except OSError as error:
            self._tell(f"Could not read the transcript for the chart: {error}", "$warning")

    def on_item_list_moved(self) -> None:
        items, frame = self._list, self._frame
        if not items.entries:
            return
        frame.border_title = " The next request "
        frame.border_subtitle = f" {items.index + 1:,} of {len(items.entries):,} "
        self._preview.update(Content(printable(self._read()[:_PREVIEW_CHARACTERS]).expandtabs(4)))
        if not self._changing:
            self._footer.update(self._keys())

    def _read(self) -> str:
        try:
            return self._agent.context.read(self._list.entry.id)
        except Refused as refusal:  # It left the context a moment ago.
            return str(refusal)

    def _keys(self) -> Content:
        entry = self._list.entry
        if self._list.anchor_id is not None:
            chosen = self._list.chosen_range
            size = f"{counted(len(chosen), 'item')}, {tokens(sum(entry.tokens for entry in chosen))}"
            keys = [("↑↓", "extend", True), ("enter", f"collapse {size}", True), ("esc", "cancel", True)]
        else:
            is_message = entry.id > 0
            keys = [
                ("enter", "read", True),
                ("p", "unpin" if entry.pinned else "pin", is_message),
                ("d", "drop", is_message),
                ("r", "restore", entry.can_restore),
                ("c", "collapse", is_message),
                ("e", "edit", entry.kind == "summaries"),
                ("u", "undo", bool(self._agent.context.last_boundary)),
                ("esc", "close", True),
            ]
        return Content("  ").join(
            Content.assemble((key, "bold $primary"), f" {name}")
            if applies
            else Content.styled(f"{key} {name}", "dim")
            for key, name, applies in keys
        )

    # Moving

    def action_move(self, by: int) -> None:
        self._list.move(by)

    def action_turn(self, pages: int) -> None:
        self._list.move(pages * self._list.page)

    def action_jump(self, direction: int) -> None:
        self._list.move(direction * len(self._list.entries))

    def action_back(self) -> None:
        if self._list.anchor_id is None:
            self.dismiss()
        else:
            self._start_range(None)

    def action_read(self) -> None:
        if self._list.anchor_id is None:
            self.app.push_screen(Reader(one_line(self._list.entry.label), self._read()))
        else:
            self.action_collapse()

    # Changing

    def action_pin(self) -> None:
        entry = self._list.entry
        self._propose("Unpin this?" if entry.pinned else "Pin this?", PinItem(entry.id, not entry.pinned))

    def action_drop(self) -> None:
        self._propose("Drop this?", Drop(self._list.entry.id))

    def action_restore(self) -> None:
        self._propose("Restore this?", RestoreItem(self._list.entry.id))

    def action_undo(self) -> None:
        # By its id, so that what is undone is what was shown, even if another compaction comes meanwhile.
        self._propose("Undo the last compaction?", Undo(self._agent.context.last_boundary))

    def action_collapse(self) -> None:
        if self._list.anchor_id is None:
            self._start_range(self._list.entry.id)
            return
        chosen = self._list.chosen_range
        self._start_range(None)
        self._propose("Collapse these?", CollapseRange(chosen[0].id, chosen[-1].id))

    def _start_range(self, id: int | None) -> None:
        self._list.anchor_id = id
        self._list.move(0)

    def action_edit(self) -> None:
        entry = self._list.entry
        if entry.kind != "summaries":
            self._tell("Only a summary can be edited.", "$warning")
            return

        def edited(outcome: tuple[str, bool] | None) -> None:
            if outcome:
                self._drafts[entry.id], save = outcome
                if save:
                    self._propose("Use this summary?", EditSummary(entry.id, self._drafts[entry.id]))

        self.app.push_screen(SummaryEditor(self._drafts.get(entry.id) or self._read()), edited)

    def _propose(self, question: str, action: Action) -> None:
        if not self._changing:
            self._changing = True
            # The app owns the worker: a change that was agreed to goes through even if this screen closes.
            self.app.run_worker(self._change(question, action))

    async def _change(self, question: str, action: Action) -> None:
        context = self._agent.context
        try:
            effect = await context.preview(action)
            if self.is_active and await self.app.push_screen_wait(Confirm(question, effect)):
                self._tell(
                    "Working… it waits for any step under way, and goes on if you close this.", "$accent"
                )
                await context.perform(action)
            if self._is_open:
                self._update()
                self._footer.update(self._keys())
        except Refused as refusal:
            self._tell(str(refusal), "$warning")
        finally:
            self._changing = False

    def _tell(self, text: str, style: str) -> None:
        if self._is_open:
            self._footer.update(Content.styled(printable(text), style))
        else:
            self.app.notify(printable(text), severity="warning", markup=False)
