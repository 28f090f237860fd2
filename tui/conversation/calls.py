"""The entries for tool calls: running, finished, and the todo list."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from compaction.records import Todo
from tui.conversation.diff import diff_lines
from tui.conversation.entry import CHUNK, Entry, head, more, shown_part, tail
from tui.conversation.lines import Line, Span, Spans, clip, indent, spread, width_of, wrap
from tui.text import counted, printable, tokens

SHORT_BODY = 40  # Lines. A diff, or the output of the user's own command, starts open up to this length.

_PREVIEW_ROWS = 10
_LIVE_ROWS = 6
_ERROR_ROWS = 3
_SPINNER = "◐◓◑◒"
_TURNS_A_SECOND = 4
_BAR = ("  │ ", "faint")
_TODO_LOOKS = {
    "completed": ("✓ ", "success", "muted"),
    "in_progress": ("▶ ", "primary", "bold"),
    "pending": ("○ ", "muted", ""),
}


@dataclass(eq=False)
class _Call(Entry):
    tool: str = ""
    subject: str = ""

    terse = True

    def headline(self, glyph: Span, after: Spans, right: str, width: int) -> Line:
        name = clip([(self.tool.ljust(4), "bold")], width // 3)
        room = width - 2 - len(right) - 2
        after = clip(after, room // 2)
        subject = (
            clip([("  " + self.subject, "")], room - width_of(name) - width_of(after)) if self.subject else ()
        )
        return Line(spread((*name, *subject, *after), ((right, "muted"),), width - 2), margin=(glyph,))


@dataclass(eq=False)
class Running(_Call):
    """A call that the model is writing, or that has started. Its text is the end of the output so far."""

    started: float = field(default_factory=time.monotonic)

    @property
    def clock(self) -> int:
        return int((time.monotonic() - self.started) * _TURNS_A_SECOND)

    def add_output(self, text: str) -> None:
        self.text = (self.text + text[-CHUNK:])[-CHUNK:]

    def lines(self, width: int) -> list[Line]:
        seconds = self.clock // _TURNS_A_SECOND
        glyph = (_SPINNER[self.clock % len(_SPINNER)] + " ", "primary")
        headline = self.headline(glyph, (), f"{seconds} s" if seconds else "", width)
        # A progress bar redraws itself after a carriage return: its last state is the one to show.
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in self.text.split("\n"))
        return [headline, *indent(tail(output, _LIVE_ROWS, width - 4, "muted") if output else [], _BAR, _BAR)]


@dataclass(eq=False)
class Finished(_Call):
    """A call and its result. The text is the subject, which the headline may clip, and then the output."""

    output: str = ""
    brief: str = ""
    size: int = 0  # In tokens.
    failed: bool = False

    @property
    def foldable(self) -> bool:
        return bool(self.text)

    def stamp(self) -> Hashable:
        return self.open, self.state, self.size

    def lines(self, width: int) -> list[Line]:
        glyph = ("✗ ", "bold error") if self.failed else ("● ", "success")
        brief = f"{' · ' if self.subject else '  '}{self.brief}" if self.brief else ""
        chevron = (" ▾" if self.open else " ▸") if self.foldable else ""
        size = tokens(self.size) if self.size else ""
        right = size if self.state == "verbatim" else self.state or "not in context"
        headline = self.headline(glyph, ((brief, "muted"), (chevron, "faint")), right, width)
        return [headline, *self.body(width, printable(self.subject) in headline.text)]

    def body(self, width: int, subject_shown: bool) -> list[Line]:
        if self.open:
            subject = [] if subject_shown else wrap([(shown_part(self.subject), "")], width - 4)
            output = wrap([(shown_part(self.output), "muted")], width - 4) if self.output else []
            return indent([*subject, *output, *self.overflow()], _BAR, _BAR)
        if self.failed and self.output:
            return indent(tail(self.output, _ERROR_ROWS, width - 4, "muted"), _BAR, _BAR)
        return []


class Shell(Finished):
    """The user's own command, whose output they want to see."""

    def body(self, width: int, subject_shown: bool) -> list[Line]:
        lines = self.output.count("\n") + 1
        if self.open or lines <= SHORT_BODY:
            return super().body(width, subject_shown)
        rows = [
            Line(more(f"{counted(lines, 'line')} in all")),
            *tail(self.output, _PREVIEW_ROWS, width - 4, "muted"),
        ]
        return indent(rows, _BAR, _BAR)


class Change(Finished):
    """An edit. Its output is the diff."""

    def body(self, width: int, subject_shown: bool) -> list[Line]:
        lines = self.output.count("\n") + 1
        if self.open:
            rows = [*diff_lines(shown_part(self.output), self.language, width - 2), *self.overflow()]
        elif lines > SHORT_BODY:
            start = "\n".join(self.output[:CHUNK].split("\n")[: 2 * _PREVIEW_ROWS])
            rows = diff_lines(start, self.language, width - 2)[:_PREVIEW_ROWS]
            rows.append(Line(more(f"{counted(lines, 'line')} of diff in all")))
        else:
            rows = []
        return indent(rows, ("  ", ""))


@dataclass(eq=False)
class Todos(Finished):
    todos: tuple[Todo, ...] = ()

    def body(self, width: int, subject_shown: bool) -> list[Line]:
        rows = []
        for todo in self.todos if self.open else ():
            glyph, ink, roles = _TODO_LOOKS[todo.status]
            rows += indent(head(todo.content, _ERROR_ROWS, width - 4, roles), (f"  {glyph}", ink))
        return rows
