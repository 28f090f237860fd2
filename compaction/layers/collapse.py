"""Collapse: a summary is written in the background while work goes on, and committed between two steps.

The summary tells of everything that the model had seen when it was asked for. The cut is chosen later, at the
commit, so that exactly the verbatim tail is left however long the summary took.
"""

from dataclasses import dataclass, replace

from compaction import words
from compaction.items import size_of
from compaction.layers.microcompact import would_free
from compaction.records import Prompt, Reply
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
    lead = situation.room // 3  # Time to write it, and then to choose a cheap moment for the commit.
    if not situation.collapses or situation.size < situation.folds_at - lead:
        return None
    if view.staged and view.position_after(view.staged.last) > view.head:  # Else a cut has taken its steps.
        return None
    length = _readable(situation)
    stop = max(0, min(length, situation.tail))
    foldable = _foldable(situation, stop)
    # After a few large reads, clearing them frees nearly as much as a summary would, for nothing.
    if foldable < situation.room // 5 or foldable - would_free(situation, stop) < situation.room // 25:
        return None
    return Order(length, _should_merge(situation), foldable)


def collapse(situation: Situation) -> Proposal | None:
    full = situation.size >= situation.folds_at
    proposal = drain(situation, "the working set is full") if full or situation.opportune else None
    return proposal and replace(proposal, required=full)


def drain(situation: Situation, trigger: str) -> Proposal | None:
    view, staged = situation.view, situation.view.staged
    if not staged:
        return None
    start, stop = 0 if staged.merges else view.head, min(situation.tail, view.position_after(staged.last))
    if stop <= start:
        return None
    return fold(situation, Folding("collapse", trigger, start, stop, staged.text, covers=staged.last))


def _readable(situation: Situation) -> int:
    """How many items a summary's request can repeat: those in the cache, on a server that takes breakpoints."""
    items = situation.view.items
    for position in reversed(range(len(items))):
        if isinstance(reply := items[position].record, Reply):
            return (
                situation.view.cache.length(situation.now) if reply.marks or not reply.sent_at else position
            )
    return 0


def _foldable(situation: Situation, stop: int) -> int:
    """About what folding up to here would free."""
    span, pinned = situation.view.items[:stop], pinned_steps(situation.view)
    going = [
        item
        for item in span
        if not (item.id in pinned or item.standing or item.topic in ("summary", "ledger"))
    ]
    lost = words.crowded_out(situation, span)
    said = [item for item in going if isinstance(item.record, Prompt) and item.id not in lost]
    return size_of(going) - sum(words.kept_size(situation, item) for item in said)


def _should_merge(situation: Situation) -> bool:
    """Each merge is a summary of summaries, and loses a little. So the earlier ones stay until they weigh."""
    items, head = situation.view.items, situation.view.head
    summaries = [item for item in items[:head] if item.topic == "summary"]
    said = size_of([item for item in items[:head] if isinstance(item.record, Prompt)])
    return (
        (len(summaries) > 1 and size_of(summaries) > situation.room // 40)
        or said > situation.words_limit
        or any(item.topic == "summary" for item in items[head:])  # One that the user made lies in the range.
    )
