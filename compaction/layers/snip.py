"""Snip: drops whole steps, with no model call."""

from dataclasses import replace

from compaction.blocks import text_of
from compaction.invariants import can_cut, step_around
from compaction.items import replies_in
from compaction.records import Fold, Reply, Result
from compaction.situation import Proposal, Situation, counted
from compaction.survivors import Folding, fold, pinned_steps

_NARRATION = 200  # Characters. A reply that says more than "let me look" is worth keeping.


def worthless_steps(situation: Situation) -> Proposal | None:
    """Empty searches and refused calls. A reason that the user gave is a prompt of its own, and stays."""
    if not situation.settings.snip or not situation.opportune:
        return None
    items = situation.view.items
    old = items[: situation.tail]
    suspects = [
        at for at, item in enumerate(old) if isinstance(item.record, Result) and item.record.worthless
    ]
    pinned = pinned_steps(situation.view) if suspects else set()
    steps = []
    for step in dict.fromkeys(step_around(items, position) for position in suspects):
        reply, *results = items[step.start : step.stop]
        all_worthless = all(isinstance(item.record, Result) and item.record.worthless for item in results)
        if all_worthless and reply.id not in pinned and len(text_of(reply.blocks)) <= _NARRATION:
            steps.append(Fold(tuple(item.id for item in (reply, *results))))
    if not steps:
        return None
    change = f"{counted(len(steps), 'step')} with only empty searches or refused calls"
    return Proposal("snip", "steps of no value", tuple(steps), (change,), required=False)


def covered_steps(situation: Situation) -> Proposal | None:
    """Steps that the last summary already tells of, and that have since aged out of the verbatim tail."""
    view = situation.view
    if not situation.settings.snip or not view.covered or not situation.opportune:
        return None
    start, stop = view.head, min(situation.tail, view.position_after(view.covered))
    if not any(not reply.kept for reply in replies_in(view.items[start:stop])):
        return None
    return replace(
        fold(situation, Folding("snip", "steps that a summary covers", start, stop)), required=False
    )


def long_middle(situation: Situation) -> Proposal | None:
    """Past `max_messages`: the head, one placeholder, and the tail."""
    settings, items = situation.settings, situation.view.items
    if not settings.snip or not settings.max_messages:
        return None
    roles = [isinstance(item.record, Reply) for item in items]
    starts = [at for at, role in enumerate(roles) if at == 0 or role != roles[at - 1]]
    if len(starts) <= max(settings.max_messages, settings.head_messages + 2):
        return None
    start = starts[settings.head_messages]
    stop = starts[-max(2, settings.max_messages - settings.head_messages)]
    # An earlier cut's placeholder shares the head's last message, and is replaced rather than repeated.
    while start > 0 and (items[start - 1].kept or items[start - 1].topic in ("gap", "ledger")):
        start -= 1
    start, stop = (at if can_cut(items, at) else step_around(items, at).stop for at in (start, stop))
    stop = min(stop, situation.tail)
    if not any(not reply.kept for reply in replies_in(items[start:stop])):
        return None
    return fold(situation, Folding("snip", f"over {settings.max_messages} messages", start, stop))


def cut_to_fit(situation: Situation, target: int, trigger: str) -> Proposal | None:
    """The last resort: keep as much of the tail as fits in `target`, down to nothing but what is guaranteed."""
    view = situation.view
    spare = max(0, target - view.setup_size)
    stops = dict.fromkeys([*(situation.tail_of(spare // share) for share in (2, 4, 16)), len(view.items)])
    attempts = [Folding("snip", trigger, 0, stop) for stop in stops if stop]
    attempts += [replace(attempt, bare=True) for attempt in attempts[-2:]]
    best, least = None, situation.size
    for attempt in attempts:
        proposal = fold(situation, attempt)
        size = view.edited(proposal.edits).size
        if size <= target:
            return proposal
        if size < least:
            best, least = proposal, size
    return (
        best if least <= situation.window else None
    )  # Nothing is given up for a request that still cannot go.
