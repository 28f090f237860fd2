"""Auto compact: one summary of everything, which the agent waits for. The breaker keeps it from looping."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from compaction.items import size_of
from compaction.records import Note
from compaction.situation import Proposal, Situation
from compaction.survivors import Folding, fold

RESTORED_FILES = 5
_RESTORED_TOKENS = 50_000
_STRIKES = 3
_REFILL_STEPS = 3  # A context that is full again this soon was not worth summarising.
_REST_STEPS = 50


def compact(situation: Situation, folding: Folding, files: Sequence[Note]) -> Proposal:
    """The fold, with as many of the recent files as leave it well worth making."""
    size = situation.view.edited(fold(situation, folding).edits).size
    left = min(
        _RESTORED_TOKENS, situation.room // 4, (situation.size - size) // 3, (situation.ceiling - size) // 3
    )
    fitting = []
    for file in files:
        if (tokens := situation.view.scale(file.tokens)) <= left:
            fitting.append(file)
            left -= tokens
    proposal = fold(situation, replace(folding, attachments=fitting))
    return replace(proposal, changes=(*proposal.changes, *(f"restored {file.topic}" for file in fitting)))


def short_tail(situation: Situation) -> int:
    """Where a reactive compaction cuts: it keeps the newest steps, unless they are what is too large."""
    items = situation.view.items
    stop = situation.tail_of(situation.room // 10)
    return stop if stop and size_of(items[stop:]) < situation.room // 3 else len(items)


@dataclass
class Breaker:
    """Stops summaries that keep failing, or that the work keeps undoing. Steps are counted by the view."""

    failures: int = 0
    summarised_at: list[int] = field(default_factory=list)
    turn: int = 0
    open_until: int = 0

    def is_open(self, step: int) -> bool:
        return step < self.open_until

    def failed(self, step: int) -> bool:
        """True if this opened it."""
        self.failures += 1
        return self._trip(step, self.failures >= _STRIKES)

    def succeeded(self, step: int, turn: int) -> bool:
        """True if this opened it: the third compaction in a row, within one turn, to be refilled at once."""
        self.failures = self.open_until = 0
        refilled = turn == self.turn and self.summarised_at and step - self.summarised_at[-1] <= _REFILL_STEPS
        self.summarised_at, self.turn = [*self.summarised_at, step] if refilled else [step], turn
        return self._trip(step, len(self.summarised_at) >= _STRIKES)

    def _trip(self, step: int, tripped: bool) -> bool:
        if tripped:
            self.open_until = step + _REST_STEPS
        return tripped
