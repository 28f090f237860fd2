"""The entries for prompts, thinking and what Foldline itself has to say."""

import math
import time
from dataclasses import dataclass

from tui.conversation.entry import Entry, head, more, tail
from tui.conversation.lines import Line, indent, wrap
from tui.text import counted

_PROMPT_ROWS = 10
_THINKING_ROWS = 3
_USUAL_ROW = (
    100  # Characters. Whether an entry folds must not depend on the width, which a search does not know.
)


def _is_longer(text: str, rows: int) -> bool:
    return len(text) > rows * _USUAL_ROW or text.count("\n") > rows


@dataclass(eq=False)
class Said(Entry):
    """The user's words."""

    @property
    def foldable(self) -> bool:
        return _is_longer(self.text, _PROMPT_ROWS)

    def lines(self, width: int) -> list[Line]:
        if self.foldable and not self.open:
            lines = self.text.count("\n") + 1
            size = counted(lines, "line") if lines > _PROMPT_ROWS else counted(len(self.text), "character")
            rows = head(self.text, _PROMPT_ROWS // 2, width - 3, fill="band")
            rows.append(Line(more(f"{size} in all"), fill="band"))
        else:
            rows = self.whole(width - 3, fill="band")
        if self.state == "cleared":
            rows.append(Line((("(shortened or removed for the model)", "muted italic"),), fill="band"))
        return indent(rows, ("› ", "band bold primary"), ("  ", "band"))


@dataclass(eq=False)
class Thought(Entry):
    """Thinking. It shows its end while it streams, and then its beginning."""

    @property
    def foldable(self) -> bool:
        return _is_longer(self.text, _THINKING_ROWS)

    def lines(self, width: int) -> list[Line]:
        roles = "muted italic"
        if self.open or not self.foldable:
            rows = self.whole(width - 2, roles)
        elif self.record:
            rows = head(self.text.replace("\n\n", "\n"), _THINKING_ROWS - 1, width - 2, roles)
            rows.append(Line(more(f"thought for {counted(len(self.text.split()), 'word')}")))
        else:
            rows = tail(self.text.replace("\n\n", "\n"), _THINKING_ROWS, width - 2, roles)
        return indent(rows, ("∴ ", "muted"))


@dataclass(eq=False)
class Aside(Entry):
    """A notice, or a line on something that is not worth drawing in full."""

    level: str = "info"

    terse = True
    sent = False

    def lines(self, width: int) -> list[Line]:
        glyph, roles = {"warning": ("! ", "warning"), "error": ("✗ ", "error")}.get(
            self.level, ("· ", "muted")
        )
        return indent(self.whole(width - 2, roles), (glyph, f"bold {roles}"))


@dataclass(eq=False)
class Countdown(Entry):
    attempt: int = 1
    until: float = 0.0  # On the monotonic clock.

    @property
    def clock(self) -> int:
        return max(math.ceil(self.until - time.monotonic()), 0)

    def lines(self, width: int) -> list[Line]:
        when = f"retrying in {self.clock} s" if self.clock else "retrying now"
        spans = [
            (self.text.rstrip("."), "warning"),
            (f" · {when} · attempt {self.attempt} · esc stops", "muted"),
        ]
        return indent(wrap(spans, width - 2), ("↻ ", "bold warning"))
