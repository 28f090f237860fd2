"""What a layer is shown, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from compaction.invariants import can_cut
from compaction.items import replies_in, size_of
from compaction.prices import Prices
from compaction.records import Edit, Reply
from compaction.settings import CompactionSettings
from compaction.view import View


@dataclass(frozen=True)
class Proposal:
    layer: str
    trigger: str
    edits: tuple[Edit, ...]
    changes: tuple[str, ...] = ()
    required: bool = True  # Otherwise the policy takes it only if it repays the rewrite.
    covers: int = 0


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

    @property
    def reserve(self) -> int:
        return min(self.settings.reserve, self.window // 5)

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
    def folds_at(self) -> int:
        if not self.view.restored_size:
            return self.working_set
        return min(max(self.working_set, self.view.restored_size + self.room // 2), self.ceiling)

    @property
    def collapses(self) -> bool:
        return self.settings.collapse and self.can_summarise

    @property
    def result_limit(self) -> int:
        return min(self.settings.result_tokens, self.room // 3)

    @property
    def summary_words(self) -> int:
        return min(900, self.room // 20)

    @cached_property
    def size(self) -> int:
        return self.view.size

    @cached_property
    def tail(self) -> int:
        """The position from which everything stays word for word."""
        return self.tail_of(min(self.settings.verbatim, self.room // 3))

    def tail_of(self, tokens: int) -> int:
        """The last legal cut that leaves this much after it, and always the newest reply and what answers it."""
        items, seen_reply = self.view.items, False
        for position in reversed(range(len(items))):
            tokens -= items[position].size - items[position].thinking
            seen_reply |= isinstance(items[position].record, Reply)
            if tokens <= 0 and seen_reply and can_cut(items, position):
                return position
        return 0

    @property
    def calls_until_fold(self) -> float:
        """For how many calls a saving would count, before a fold takes those tokens anyway."""
        work = self.view.items[self.view.head :]
        growth = size_of(work) / max(1, len(replies_in(work)))
        return max(0, self.folds_at - self.size) / max(100, growth)


Layer = Callable[[Situation], Proposal | None]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
