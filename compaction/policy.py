"""The policy: it prices what the layers propose, and seals what is worth doing into one boundary."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from compaction import invariants
from compaction.items import replies_in, size_of, without_thinking
from compaction.layers import collapse, microcompact, snip
from compaction.records import Boundary, Edit, Unthink
from compaction.situation import Layer, Proposal, Situation
from compaction.view import View

# A staged summary is paid for already, so it goes first. Whatever follows it rides on the same rewrite.
LAYERS: tuple[Layer, ...] = (
    collapse.collapse,
    snip.long_middle,
    snip.covered_steps,
    microcompact.microcompact,
    snip.worthless_steps,
)
_LISTED_CHANGES = 40
_DISCOUNT = 0.6
_RECENT_ITEMS = 20


class InvalidEdit(Exception):
    """An edit would make a request that the API refuses."""


def decide(situation: Situation) -> Boundary | None:
    """What to commit before the next call. The layers' edits share one rewrite, so they go together."""
    if situation.size < situation.held_until or _better_to_wait(situation):
        return None
    proposals, draft = _propose(replace(situation, opportune=_might_repay(situation)), LAYERS)
    if due := [proposal for proposal in proposals if proposal.required or not situation.settings.priced]:
        return _seal(situation, proposals, _triggers(due))
    if proposals and _repays(situation, situation.size - draft.size, uncached(draft, situation.now)):
        trigger = "the cache is cold" if _is_cold(situation) else "the saving beats the rewrite"
        return _seal(situation, proposals, trigger)
    return None


def enact(situation: Situation, *layers: Layer) -> Boundary | None:
    """These layers' edits, at any price: for recovery, and for the user. Raises InvalidEdit."""
    proposals, _ = _propose(situation, layers)
    return _seal(situation, proposals, _triggers(proposals)) if proposals else None


def uncached(view: View, now: float) -> int:
    """What the next request must write to the cache."""
    length = view.cache.length(now)
    return view.size if length < 0 else size_of(view.items[length:])


def _repays(situation: Situation, freed: int, to_write: int) -> bool:
    """Whether to free these tokens now, at the price of writing `to_write` to the cache.

    Waiting would not lose the saving, only put it off. So it counts for the calls that it takes for as much to
    pile up again, halved: the economic order quantity. The discount allows for what has to be fetched back,
    and for the next summary, which comes that much sooner.
    """
    prices = situation.prices
    calls = _DISCOUNT * freed / situation.view.growth / 2
    rewritten = to_write - uncached(situation.view, situation.now)
    saving = freed * prices.cache_read * (calls + 1)
    return freed > situation.room // 16 and saving > rewritten * prices.rewrite


def _might_repay(situation: Situation) -> bool:
    """The best case. It spares the layers writing placeholders at every step, only to have them turned down."""
    items, kept = situation.view.items, situation.verbatim_from
    most = size_of(items[situation.view.head : kept])
    return not situation.settings.priced or _repays(situation, most, size_of(items[kept:]))


def _better_to_wait(situation: Situation) -> bool:
    """An edit costs the newest reply its thinking. If some replies have none, one is worth a short wait."""
    thought = [reply.has_thinking for reply in replies_in(situation.view.items[-_RECENT_ITEMS:])]
    if not (situation.binds_thinking and situation.settings.priced) or all(thought) or not thought[-1]:
        return False
    pressed = situation.size > min(situation.folds_at + situation.room // 8, situation.ceiling)
    return not pressed and not _is_cold(situation)


def _is_cold(situation: Situation) -> bool:
    return situation.view.cache.length(situation.now) <= situation.view.head


def _propose(situation: Situation, layers: Sequence[Layer]) -> tuple[list[Proposal], View]:
    """Each layer sees the view as those before it leave it."""
    # Notes that layers write take the ids after the boundary's own.
    draft = replace(situation, view=structs.replace(situation.view, next_id=situation.view.next_id + 1))
    proposals = []
    for layer in layers:
        if proposal := layer(draft):
            proposals.append(proposal)
            edited = draft.view.edited(_with_unthinking(draft, proposal.edits))
            draft = replace(draft, view=edited, opportune=True)
    return proposals, draft.view


def _triggers(proposals: Sequence[Proposal]) -> str:
    return "; ".join(dict.fromkeys(proposal.trigger for proposal in proposals))


def _with_unthinking(situation: Situation, edits: Sequence[Edit]) -> tuple[Edit, ...]:
    view = situation.view
    stale = (
        invariants.stale_thinking(view.items, view.edited(edits).items) if situation.binds_thinking else ()
    )
    return (*edits, Unthink(stale)) if stale else tuple(edits)


def _seal(situation: Situation, proposals: Sequence[Proposal], trigger: str) -> Boundary:
    before = situation.view
    edits = _with_unthinking(situation, [edit for proposal in proposals for edit in proposal.edits])
    after = before.edited(edits)
    if broken := invariants.violation(after.items):
        raise InvalidEdit(broken)
    remaining = {item.id: without_thinking(item.blocks) for item in after.items}
    messages = (item for item in before.items if not item.topic)
    touched = [item.id for item in messages if remaining.get(item.id) != without_thinking(item.blocks)]
    changes = [change for proposal in proposals for change in proposal.changes]
    if len(changes) > _LISTED_CHANGES:
        changes[_LISTED_CHANGES:] = [f"and {len(changes) - _LISTED_CHANGES} more"]
    return Boundary(
        layers=tuple(dict.fromkeys(proposal.layer for proposal in proposals)),
        trigger=trigger,
        edits=edits,
        first=min(touched, default=0),
        last=max(touched, default=0),
        tokens_before=before.size,
        tokens_after=after.size,
        tokens_rewritten=uncached(after, situation.now),
        changes=tuple(changes),
        words_lost=sum(proposal.words_lost for proposal in proposals),
        covers=max(proposal.covers for proposal in proposals),
    )
