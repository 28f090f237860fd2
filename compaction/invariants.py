"""What the API demands of a history. Every edit is held to these before it is committed."""

from collections.abc import Sequence

from compaction.blocks import Text
from compaction.items import Item
from compaction.records import Reply, Result


def can_cut(items: Sequence[Item], position: int) -> bool:
    """A call stays with its results, so no cut falls just before a result."""
    return position >= len(items) or not isinstance(items[position].record, Result)


def step_around(items: Sequence[Item], position: int) -> range:
    """The smallest run of items that holds this one and can be moved or dropped."""
    start, stop = position, position + 1
    while not can_cut(items, start):
        start -= 1
    while not can_cut(items, stop):
        stop += 1
    return range(start, stop)


def violation(items: Sequence[Item]) -> str | None:
    if items and isinstance(items[0].record, Reply):
        return "the first message must be the user's"
    due: set[str] = set()
    for item in items:
        if not item.blocks or any(isinstance(block, Text) and block.text.isspace() for block in item.blocks):
            return "no message may be empty"
        if isinstance(item.record, Result):
            if item.record.call not in due:
                return "a result must follow its call"
            due.remove(item.record.call)
        elif due:
            break
        else:
            due = {call.id for call in item.calls}
    return "a call must be followed by its result" if due else None


def first_difference(before: Sequence[Item], after: Sequence[Item]) -> int:
    for position, (old, new) in enumerate(zip(before, after, strict=False)):
        if old is not new and (old.id != new.id or old.blocks != new.blocks):
            return position
    return min(len(before), len(after))


def stale_thinking(before: Sequence[Item], after: Sequence[Item]) -> tuple[int, ...]:
    """Thinking is bound to all that came before it, so none outlives a change to an earlier item."""
    return tuple(item.id for item in after[first_difference(before, after) :] if item.has_thinking)
