"""What a layer is shown, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from compaction.invariants import step_around
from compaction.items import size_of
from compaction.prices import Prices
from compaction.records import Edit, Reply
from compaction.settings import CompactionSettings
from compaction.view import View

_SURELY = 0.92  # The share of tiktoken's count that any server will reach.
_MARGIN = 1.02  # The sizes of single items are shares of a measured total, so each may be a little off.
_HELD_GROWTH = 40_000


@dataclass(frozen=True)
class Proposal:
    layer: str
    trigger: str
    edits: tuple[Edit, ...]
    changes: tuple[str, ...] = ()
    required: bool = True  # Otherwise it waits until it repays the rewrite, or can ride on another's.
    covers: int = 0
    words_lost: int = 0


@dataclass(frozen=True)
class Situation:
    """Sizes are in the server's tokens. Every budget is a share of `room`, so all shrink with the window."""

    view: View
    settings: CompactionSettings
    window: int
    prices: Prices
    binds_thinking: bool
    now: float
    jobs: tuple[str, ...] = ()
    can_summarise: bool = True  # False while the breaker is open.
    opportune: bool = False  # The policy would consider an edit that is not required.

    @property
    def reserve(self) -> int:
        """Long instructions take from it too, or the conversation would be compacted at every step."""
        return min(self.settings.reserve, self.window // 5, max(0, self.window - self.instructions) // 3)

    @property
    def ceiling(self) -> int:
        """No request is larger."""
        return self.window - self.reserve

    @property
    def working_set(self) -> int:
        return min(self.settings.working_set or self.ceiling, self.ceiling)

    @cached_property
    def instructions(self) -> int:
        return self.view.setup_size + size_of([item for item in self.view.items if item.standing])

    @property
    def room(self) -> int:
        """The part of the working set that the conversation can have."""
        return max(
            self.working_set - self.instructions,
            min(self.working_set // 2, self.ceiling - self.instructions),
            600,
        )

    @property
    def held_until(self) -> int:
        """After an undo, nothing is taken out again until the context has grown to this."""
        restored = self.view.restored_size
        return restored and min(restored + min(self.room // 2, _HELD_GROWTH), self.ceiling)

    @property
    def folds_at(self) -> int:
        return max(self.working_set, self.held_until)

    @property
    def collapses(self) -> bool:
        return self.settings.collapse and self.can_summarise

    @property
    def result_limit(self) -> int:
        return min(self.settings.result_tokens, self.room * 2 // 5)

    @property
    def words_limit(self) -> int:
        return min(self.settings.user_words, self.room // 3)

    @property
    def summary_words(self) -> int:
        return min(900, self.room // 20)

    @cached_property
    def size(self) -> int:
        return self.view.size

    @cached_property
    def verbatim_from(self) -> int:
        """The position from which every item stays word for word."""
        return self._reach(min(round(self.settings.verbatim * _MARGIN), self.room // 3))

    @property
    def tail(self) -> int:
        """The last legal cut at or before that."""
        return self._cut_at(self.verbatim_from)

    def tail_of(self, tokens: int) -> int:
        return self._cut_at(self._reach(tokens))

    def _reach(self, tokens: int) -> int:
        """How far back this much of the conversation goes: at least to the newest reply."""
        items, seen_reply = self.view.items, False
        for position in reversed(range(len(items))):
            item = items[position]
            if item.topic in ("", "shell"):
                sure = item.measured and not item.shared
                tokens -= item.size - item.thinking if sure else int(min(item.size, item.tokens) * _SURELY)
            seen_reply |= isinstance(item.record, Reply)
            if tokens <= 0 and seen_reply:
                return position
        return 0

    def _cut_at(self, position: int) -> int:
        return position and step_around(self.view.items, position).start


Layer = Callable[[Situation], Proposal | None]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
