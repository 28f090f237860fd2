"""The user's own edits, as layers: they go through the same policy and invariants as any other."""

from msgspec.structs import replace

from compaction import invariants, wording, words
from compaction.items import Item, blocks_of, counted_note, without_thinking
from compaction.layers.microcompact import cleared
from compaction.policy import uncached
from compaction.records import Boundary, Edit, Fold, Restore, Unthink
from compaction.situation import Layer, Proposal, Situation, counted
from compaction.survivors import Folding, fold
from compaction.view import View

_BY_HAND = "you asked"


def drop(item: Item) -> Layer:
    edit = cleared(item)
    return lambda situation: Proposal("drop", _BY_HAND, (edit,), (_named(item),))


def restore(item: Item) -> Layer:
    return lambda situation: Proposal(
        "restore", _BY_HAND, (_restored(item),), (f"{_named(item)}, whole again",)
    )


def is_altered(item: Item) -> bool:
    return item.state == "cleared" and item.blocks != without_thinking(blocks_of(item.record))


def collapse(start: int, stop: int, summary: str) -> Layer:
    return lambda situation: fold(situation, Folding("collapse", _BY_HAND, start, stop, summary))


def rewrite_summary(item: Item, text: str) -> Layer:
    def layer(situation: Situation) -> Proposal:
        note = counted_note(situation.view.next_id, situation.now, "summary", text)
        return Proposal("edit", _BY_HAND, (Fold((item.id,), (note,)),), (f"{_named(item)}, in your words",))

    return layer


def undo(situation: Situation, boundary: int, restored: View) -> Boundary:
    """`restored` is the view without that boundary. Thinking that was written since is bound to the other one."""
    live = situation.view
    # A pin may have been what restored an item, and it still holds.
    edits: tuple[Edit, ...] = tuple(
        _restored(item) for item in restored.items if item.id in live.pins and is_altered(item)
    )
    if situation.binds_thinking:
        edits += (Unthink(invariants.stale_thinking(live.items, restored.edited(edits).items)),)
    after = restored.edited(edits)
    after.cache = replace(live.cache)
    after.cache.changed_at(invariants.first_difference(live.items, after.items))
    present = {item.id for item in live.items}
    back = [item.id for item in after.items if item.id not in present]
    return Boundary(
        layers=("undo",),
        trigger=_BY_HAND,
        edits=edits,
        first=min(back, default=0),
        last=max(back, default=0),
        tokens_before=live.size,
        tokens_after=after.size,
        tokens_rewritten=uncached(after, situation.now),
        changes=(
            f"{counted(sum(id >= boundary for id in live.boundaries), 'edit')} of the context taken back",
        ),
        undoes=boundary,
    )


def _restored(item: Item) -> Edit:
    """An old message comes back in its frame, or it would read as a new one."""
    if not item.frame:
        return Restore(item.id)
    original = replace(item, blocks=blocks_of(item.record), state="verbatim", frame=None)
    return words.framed(original, item.frame, whole=True)


def _named(item: Item) -> str:
    return f"#{item.id} {wording.speaker(item.record)[:80]}"
