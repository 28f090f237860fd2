"""What the scrollback is a list of."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from compaction.records import State
from tui.conversation.lines import Line, Spans, chunks, wrap
from tui.text import counted

CHUNK = 4_000  # Characters that lay out well within a frame. Longer text is several entries.

# An open entry shows this much. The reader shows the rest.
_MOST_LINES = 1_000
_MOST_CHARACTERS = 60_000


@dataclass(eq=False)
class Entry:
    """Plain text, and the base of everything else that is drawn."""

    text: str = ""  # What a search looks through, and the reader shows.
    record: int = 0  # The record that it draws, if any.
    joined: bool = False  # It goes on from the entry above, with no gap.
    open: bool = False
    language: str = ""  # That of its code.
    state: State | None = "verbatim"  # How the model sees the record now; None if it does not.
    beside_calls: bool = False  # Clearing its reply takes only the calls' arguments.

    terse: ClassVar[bool] = False  # One-row entries that are terse need no gap between them.
    sent: ClassVar[bool] = True  # Its record is a message, which the model may cease to see.

    @property
    def foldable(self) -> bool:
        return False

    @property
    def hidden(self) -> bool:
        return self.state is None or (self.state == "cleared" and not self.beside_calls)

    @property
    def clock(self) -> int | None:
        """A number that its rows show, and that changes with time alone."""
        return None

    @property
    def overflows(self) -> bool:
        """Even open, it does not show all of its text."""
        return self.foldable and len(shown_part(self.text)) < len(self.text)

    def stamp(self) -> Hashable:
        """Changes whenever its rows would."""
        return self.text, self.open, self.state, self.clock

    def lines(self, width: int) -> list[Line]:
        *rows, last = wrap([(self.text.removesuffix("\n").removesuffix("\r"), "")], width)
        return [*rows, last._replace(wrapped=not self.text.endswith("\n"))]

    def whole(self, width: int, roles: str = "", fill: str = "") -> list[Line]:
        """The rows of its text when open."""
        return [*wrap([(shown_part(self.text), roles)], width, fill), *self.overflow()]

    def overflow(self) -> list[Line]:
        if not self.overflows:
            return []
        rest = counted(len(self.text) - len(shown_part(self.text)), "more character")
        return [Line(((f"… {rest} · click here or press o to read it all", "muted"),))]


def shown_part(text: str) -> str:
    return "\n".join(text[:_MOST_CHARACTERS].split("\n", _MOST_LINES)[:_MOST_LINES])


def plain(text: str) -> list[Entry]:
    parts = chunks(text.removesuffix("\n") + "\n", CHUNK)
    return [Entry(part, joined=number > 0) for number, part in enumerate(parts)]


def head(text: str, rows: int, width: int, roles: str = "", fill: str = "") -> list[Line]:
    """The first rows of a text, at a cost that does not grow with it."""
    return wrap([(text[: rows * (width + 1)], roles)], width, fill)[:rows]


def tail(text: str, rows: int, width: int, roles: str = "") -> list[Line]:
    # Whole lines where it can, so that the rows do not shift as the text grows.
    recent = "\n".join(text[-CHUNK:].rstrip().split("\n")[-rows:])
    return wrap([(recent, roles)], width)[-rows:]


def more(what: str) -> Spans:
    return ((f"▸ {what}", "muted"),)
