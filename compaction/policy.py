"""The policy: it prices what the layers propose, and seals what is worth doing into one boundary."""

from collections.abc import Sequence
from dataclasses import replace

from compaction import invariants
from compaction.items import size_of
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


class InvalidEdit(Exception):
    """An edit would make a request that the API refuses."""


def drafting(situation: Situation) -> Situation:
    """The situation that layers work on: the next id is kept for the boundary itself."""
    view = situation.view.edited([])
    view.next_id += 1
    return replace(situation, view=view)


def decide(situation: Situation, layers: Sequence[Layer] = LAYERS) -> Boundary | None:
    """Each layer sees the view as the accepted proposals before it leave it."""
    draft = drafting(situation)
    accepted = []
    for layer in layers:
        if proposal := layer(draft):
            edited = draft.view.edited(_with_unthinking(draft, proposal.edits))
            if proposal.required or not situation.settings.priced or _repays(draft, edited):
                accepted.append(proposal)
                draft = replace(draft, view=edited)
    return _seal(situation, accepted) if accepted else None


def uncached(view: View, now: float) -> int:
    """What the next request must write to the cache."""
    length = view.cache.length(now)
    return view.size if length < 0 else size_of(view.items[length:])


def next_request_costs(situation: Situation, view: View) -> float:
    written, prices = uncached(view, situation.now), situation.prices
    return (written * WRITE_5M * prices.input + (view.size - written) * prices.cache_read) / 1e6


def _repays(situation: Situation, edited: View) -> bool:
    freed = situation.size - edited.size
    saving = freed * situation.prices.cache_read * situation.calls_until_fold / 1e6
    penalty = next_request_costs(situation, edited) - next_request_costs(situation, situation.view)
    return freed > 0 and saving > penalty


def _with_unthinking(situation: Situation, edits: Sequence[Edit]) -> tuple[Edit, ...]:
    view = situation.view
    stale = (
        invariants.stale_thinking(view.items, view.edited(edits).items) if situation.binds_thinking else ()
    )
    return (*edits, Unthink(stale)) if stale else tuple(edits)


def _seal(situation: Situation, proposals: Sequence[Proposal]) -> Boundary:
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
        trigger="; ".join(proposal.trigger for proposal in proposals),
        edits=edits,
        first=min(touched, default=0),
        last=max(touched, default=0),
        tokens_before=before.size,
        tokens_after=after.size,
        tokens_rewritten=uncached(after, situation.now),
        changes=tuple(changes),
        covers=max(proposal.covers for proposal in proposals),
    )
