"""The entry for a compaction."""

from collections.abc import Hashable
from dataclasses import dataclass

from compaction.records import Boundary, Usage
from tui.conversation.entry import Entry, shown_part
from tui.conversation.lines import BLANK, Line, clip, indent, width_of, wrap
from tui.conversation.markdown import markdown_lines
from tui.text import tokens

HIDDEN_MARK = "┆"

_LABEL_WIDTH = 11
_MOST_CHANGES = 200


@dataclass(eq=False, kw_only=True)
class Divider(Entry):
    boundary: Boundary
    settled: Usage | None = None  # That of the next reply.
    undone: bool = False

    terse = True
    sent = False

    @classmethod
    def of(cls, boundary: Boundary) -> "Divider":
        text = "\n".join([_title(boundary), boundary.trigger, *boundary.changes, boundary.summary])
        return cls(text, boundary.id, boundary=boundary)

    @property
    def foldable(self) -> bool:
        return True

    def stamp(self) -> Hashable:
        return self.open, self.settled, self.undone

    def lines(self, width: int) -> list[Line]:
        if not self.open:
            return [self._rule(width)]
        details = indent(self._details(width - 4), ("  ", ""))
        return [
            self._rule(width),
            BLANK,
            *details,
            BLANK,
            Line(margin=(("─" * width, "faint"),)),
            *self.overflow(),
        ]

    def _rule(self, width: int) -> Line:
        name = _title(self.boundary)
        title = clip(
            [(f" {name} · undone ", "muted") if self.undone else (f" {name} ", "primary")], width - 6
        )
        room = width - width_of(title)
        left, right = room // 2, room - room // 2
        hint = " ▾" if self.open else " ▸"
        if right > 14:
            hint += " summary" if self.boundary.summary else " details"
        return Line((("─" * left, "faint"), *title, ("─" * (right - len(hint)), "faint"), (hint, "muted")))

    def _details(self, width: int) -> list[Line]:
        boundary = self.boundary
        changes = [*boundary.changes[:_MOST_CHANGES]]
        if len(boundary.changes) > _MOST_CHANGES:
            changes.append(f"… and {len(boundary.changes) - _MOST_CHANGES:,} more")
        fields = {
            "Why": boundary.trigger,
            "What went" if boundary.tokens_after <= boundary.tokens_before else "Changes": "\n".join(changes),
            "Predicted": self._saving(boundary.tokens_after, boundary.tokens_rewritten),
            "Real": self._real_saving(),
        }
        rows = []
        for label, value in fields.items():
            if value:
                rows += indent(
                    wrap([(value, "")], width - _LABEL_WIDTH), (label.ljust(_LABEL_WIDTH), "muted")
                )
        if boundary.summary:
            rows += [BLANK, *markdown_lines(shown_part(boundary.summary), width)]
        legend = f"{HIDDEN_MARK} in the margin marks what the model no longer sees."
        return [*rows, BLANK, *wrap([(legend, "muted italic")], width)]

    def _real_saving(self) -> str:
        if self.settled is None:
            return "not measured until the next reply"
        saving = self._saving(self.settled.prompt, self.settled.written)
        return f"{saving} · {tokens(self.settled.cache_read)} read from it"

    def _saving(self, after: int, written: int) -> str:
        saved = self.boundary.tokens_before - after
        verb = "saved" if saved >= 0 else "added"
        return f"{tokens(abs(saved))} {verb} · {tokens(written)} written to the cache"


def _title(boundary: Boundary) -> str:
    return (
        f"{' + '.join(boundary.layers)} · {tokens(boundary.tokens_before)} → {tokens(boundary.tokens_after)}"
    )
