"""What is going on, above the prompt: the work in hand, the current todo, and messages that wait."""

import time
from collections.abc import Sequence

from textual.content import Content
from textual.widgets import Static

from agent.events import Event, Recorded, Retrying, Streamed, ToolStarted, TurnEnded, TurnStarted
from compaction.records import Result, Todo
from tui.menu import one_line

QUEUED_ROWS = 3
HINT_SECONDS = 2

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_STREAMING = {"text": "Writing", "thinking": "Thinking"}


class Activity(Static):
    DEFAULT_CSS = """
    Activity { height: auto; min-height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self.started: float | None = None
        self.summarising = False
        self._doing = ""
        self._tools: dict[str, str] = {}
        self._lines: list[Content] = []
        self._hint, self._hint_until = "", 0.0

    def handle(self, event: Event) -> None:
        match event:
            case TurnStarted():
                self.started, self._doing = time.monotonic(), ""
            case TurnEnded():
                self.reset()
            case Streamed(kind, text):
                self._doing = _STREAMING.get(kind) or f"Preparing {text}"
            case Retrying():
                self._doing = "Waiting to retry"
            case ToolStarted(call, tool):
                self._tools[call] = tool
            case Recorded(record):
                self._doing = ""
                if isinstance(record, Result):
                    self._tools.pop(record.call, None)

    def reset(self) -> None:
        self.started = None
        self._tools.clear()

    @property
    def moving(self) -> bool:
        return self.started is not None

    def hint(self, text: str) -> None:
        self._hint, self._hint_until = text, time.monotonic() + HINT_SECONDS

    @property
    def hinting(self) -> str:
        return self._hint if time.monotonic() < self._hint_until else ""

    def show(self, todos: Sequence[Todo], queued: Sequence[str], asking: bool) -> None:
        lines = [
            Content.styled(f"↳ {one_line(text)}", "italic $text-muted") for text in queued[-QUEUED_ROWS:]
        ]
        if queued:
            lines.append(Content.styled(f"  {len(queued)} queued · ↑ to take back", "$text-muted"))
        if self.hinting:
            lines.insert(0, Content.styled(self.hinting, "$warning"))
        elif self.started is not None and not asking:
            lines.insert(0, self._status(time.monotonic() - self.started, todos))
        if lines != self._lines:
            self.update(Content("\n").join(lines), layout=max(1, len(lines)) != max(1, len(self._lines)))
            self._lines = lines

    def _status(self, seconds: float, todos: Sequence[Todo]) -> Content:
        tools = ", ".join(dict.fromkeys(self._tools.values()))
        doing = (
            f"Running {tools}" if tools else self._doing or ("Summarising" if self.summarising else "Working")
        )
        minutes, rest = divmod(int(seconds), 60)
        elapsed = f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
        line = Content.assemble(
            (f"{_SPINNER[int(seconds * 10) % len(_SPINNER)]} {one_line(doing)}", "$primary"),
            (f" · {elapsed} · esc to interrupt", "$text-muted"),
        )
        if current := next((todo for todo in todos if todo.status == "in_progress"), None):
            done = sum(todo.status == "completed" for todo in todos)
            line += Content.assemble((f"   {done}/{len(todos)} ", "$text-muted"), one_line(current.content))
        return line
