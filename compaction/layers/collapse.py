"""Collapse: a summary is written in the background while work goes on, and committed between two steps.

The summary tells of everything that the model had seen when it was asked for. The cut is chosen later, at the
commit, so that exactly the verbatim tail is left however long the summary took.
"""

from dataclasses import dataclass

from compaction.items import replies_in, size_of
from compaction.records import Prompt, Reply, Result
from compaction.situation import Proposal, Situation
from compaction.survivors import Folding, fold, pinned_steps


@dataclass(frozen=True)
class Order:
    """A summary to start: of the first `length` items, which the cache holds."""

    length: int
    merges: bool
    replaces: int  # The tokens that it must be smaller than.


def order_summary(situation: Situation) -> Order | None:
    view = situation.view
    lead = situation.room // 8  # About what the work adds while a summary is written.
    if not situation.collapses or view.staged or situation.size < situation.folds_at - lead:
        return None
    length = view.cache.length(situation.now)
    foldable = _foldable(situation, min(length, situation.tail))
    if foldable < situation.room // 5:
        return None
    head = view.items[: view.head]
    summaries = size_of([item for item in head if item.topic in ("summary", "gap")])
    words = size_of([item for item in head if isinstance(item.record, Prompt)])
    merges = summaries > situation.room // 20 or words > min(
        situation.settings.user_words, situation.room // 3
    )
    return Order(length, merges, foldable)


def collapse(situation: Situation) -> Proposal | None:
    # A commit costs the newest reply its thinking, so while there is room it waits for a reply that has none.
    newest = replies_in(situation.view.items)[-1:] if situation.view.staged else []
    if situation.binds_thinking and situation.size < situation.folds_at and newest and newest[0].has_thinking:
        return None
    return drain(situation, "the working set is full")


def drain(situation: Situation, trigger: str) -> Proposal | None:
    view, staged = situation.view, situation.view.staged
    if not staged:
        return None
    start, stop = 0 if staged.merges else view.head, min(situation.tail, view.position_after(staged.last))
    if stop <= start:
        return None
    return fold(situation, Folding("collapse", trigger, start, stop, staged.text, covers=staged.last))


def _foldable(situation: Situation, stop: int) -> int:
    pinned = pinned_steps(situation.view)
    span = situation.view.items[: max(0, stop)]
    return size_of(
        [item for item in span if isinstance(item.record, Reply | Result) and item.id not in pinned]
    )
