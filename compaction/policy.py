"""The policy: it prices what the layers propose, and seals what is worth doing into one boundary."""

from collections.abc import Sequence
from dataclasses import replace

from compaction import invariants
from compaction.items import replies_in, size_of
from compaction.layers import collapse, microcompact, snip
from compaction.prices import WRITE_5M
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
_DISCOUNT = 0.9
_RECENT_ITEMS = 20


class InvalidEdit(Exception):
    """An edit would make a request that the API refuses."""


def drafting(situation: Situation) -> Situation:
    """The situation that layers work on: the next id is kept for the boundary itself."""
    view = situation.view.edited([])
    view.next_id += 1
    return replace(situation, view=view)


def decide(situation: Situation, layers: Sequence[Layer] = LAYERS) -> Boundary | None:
    """Each layer sees the view as those before it leave it. Their edits share one rewrite, so they go together."""
    by_itself = layers is LAYERS
    if by_itself and (situation.size < situation.held_until or _better_to_wait(situation)):
        return None
    draft = replace(drafting(situation), opportune=_might_repay(situation))
    proposals = []
    for layer in layers:
        if proposal := layer(draft):
            proposals.append(proposal)
            draft = replace(
                draft, view=draft.view.edited(_with_unthinking(draft, proposal.edits)), opportune=True
            )
    triggers = [
        proposal.trigger for proposal in proposals if proposal.required or not situation.settings.priced
    ]
    if triggers:
        return _seal(situation, proposals, "; ".join(triggers))
    if proposals and _repays(situation, situation.size - draft.size, uncached(draft.view, situation.now)):
        cold = situation.view.cache.length(situation.now) <= situation.view.head
        return _seal(situation, proposals, "the cache is cold" if cold else "the saving beats the rewrite")
    return None


def uncached(view: View, now: float) -> int:
    """What the next request must write to the cache."""
    length = view.cache.length(now)
    return view.size if length < 0 else size_of(view.items[length:])


def _repays(situation: Situation, freed: int, to_write: int) -> bool:
    """Whether to free these tokens now, at the price of writing `to_write` to the cache.

    Waiting would not lose the saving, only put it off. So it counts for the calls that it takes for as much to
    pile up again, halved: the economic order quantity. The discount allows for what has to be fetched back.
    """
    prices = situation.prices
    calls = _DISCOUNT * freed / situation.view.growth / 2
    rewritten = to_write - uncached(situation.view, situation.now)
    saving = freed * prices.cache_read * (calls + 1)
    return freed > situation.room // 16 and saving > rewritten * (WRITE_5M * prices.input - prices.cache_read)


def _might_repay(situation: Situation) -> bool:
    """The best case. It spares the layers writing placeholders at every step, only to have them turned down."""
    items, kept = situation.view.items, situation.verbatim_from
    most = size_of(items[situation.view.head : kept])
    return not situation.settings.priced or _repays(situation, most, size_of(items[kept:]))


def _better_to_wait(situation: Situation) -> bool:
    """An edit costs the newest reply its thinking. Where some replies have none, one of those is worth a short wait."""
    view = situation.view
    if not situation.binds_thinking or not situation.settings.priced:
        return False
    thought = [reply.has_thinking for reply in replies_in(view.items[-_RECENT_ITEMS:])]
    pressed = situation.size > min(situation.folds_at + situation.room // 8, situation.ceiling)
    return (
        bool(thought)
        and thought[-1]
        and not all(thought)
        and not pressed
        and view.cache.length(situation.now) > view.head
    )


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
    remaining = {
        item.id: item for item in before.edited(e for e in edits if not isinstance(e, Unthink)).items
    }
    touched = [item.id for item in before.items if remaining.get(item.id) is not item and not item.topic]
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
        covers=max(proposal.covers for proposal in proposals),
    )
