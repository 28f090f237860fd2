"""Repairs: each takes out one kind of thing that a server can object to. Recall still returns it."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from types import UnionType

from msgspec.structs import replace

from compaction import wording
from compaction.blocks import Block, Foreign, Text, text_of
from compaction.invariants import violation
from compaction.items import Item, replacement
from compaction.layers.microcompact import without_media
from compaction.records import Edit, Fold, Message, Reply, Result, Unthink
from compaction.situation import Layer, Proposal, Situation, counted
from compaction.words import PASTE_KEPT

Scope = Callable[[Sequence[Item]], Sequence[Item]]  # Where a repair looks.


def answered(items: Sequence[Item]) -> Sequence[Item]:
    """What a server has accepted: all that came before the last reply."""
    return items[: max((at for at, item in enumerate(items) if isinstance(item.record, Reply)), default=0)]


def unanswered(items: Sequence[Item]) -> Sequence[Item]:
    """The last reply, and all since."""
    return items[len(answered(items)) :]


def named_in(complaint: str) -> Scope:
    """The message that a complaint points at, as in `messages.12.content.0: …`."""
    named = re.search(r"messages[.\[](\d+)", complaint)

    def scope(items: Sequence[Item]) -> Sequence[Item]:
        by_role = groupby(items, lambda item: isinstance(item.record, Reply))
        return next((list(run) for at, (_, run) in enumerate(by_role) if named and at == int(named[1])), [])

    return scope


def thinking(situation: Situation) -> Proposal | None:
    stale = tuple(item.id for item in situation.view.items if item.has_thinking)
    return _repair("the server rejected earlier thinking", [Unthink(stale)] if stale else [], "all thinking")


def media(scope: Scope, why: str) -> Layer:
    def layer(situation: Situation) -> Proposal | None:
        edits = [
            replacement(item, without_media(item, why))
            for item in scope(situation.view.items)
            if item.has_media
        ]
        return _repair(why, edits, f"media in {counted(len(edits), 'message')}")

    return layer


def foreign_blocks(situation: Situation) -> Proposal | None:
    edits = [
        replacement(item, [Text(wording.describe(b)) if isinstance(b, Foreign) else b for b in item.blocks])
        for item in situation.view.items
        if any(isinstance(block, Foreign) for block in item.blocks)
    ]
    return _repair("the server rejected the request", edits, "blocks of unknown types")


def set_aside(scope: Scope, why: str, kind: type | UnionType = Message) -> Layer:
    """Whole messages, but never the current request, a pin, or what holds for the whole conversation."""

    def layer(situation: Situation) -> Proposal | None:
        spared = situation.view.requests.in_hand | situation.view.pins
        edits = []
        for item in scope(situation.view.items):
            if (
                item.id in spared
                or item.standing
                or item.topic == "summary"
                or not isinstance(item.record, kind)
            ):
                continue
            calls = (replace(call, input={}) for call in item.calls)
            stub: tuple[Block, ...] = (Text(wording.set_aside(item.id, why)), *calls)
            edits += [] if item.blocks == stub else [replacement(item, stub)]
        return _repair(why, edits, f"{counted(len(edits), 'message')} set aside; /context restores them")

    return layer


def broken_steps(situation: Situation) -> Proposal | None:
    """A log that has lost a line can fold into half a step, which every server would refuse."""
    items = situation.view.items
    if not violation(items) and all(map(_filled, (block for item in items for block in item.blocks))):
        return None
    steps: list[list[Item]] = []
    for item in items:
        if steps and isinstance(item.record, Result):
            steps[-1].append(item)
        else:
            steps.append([item])
    sound: list[Item] = []
    for opening, *results in steps:
        due = [call.id for call in opening.calls]
        answers = {item.record.call: item for item in results if isinstance(item.record, Result)}
        misplaced = isinstance(opening.record, Result) or (isinstance(opening.record, Reply) and not sound)
        if not misplaced and answers.keys() >= set(due):
            sound += [opening, *(answers[call] for call in due)]
    edits: list[Edit] = [
        replacement(item, list(filter(_filled, item.blocks)) or [Text(wording.cleared(item.record))])
        for item in sound
        if not (item.blocks and all(map(_filled, item.blocks)))
    ]
    if broken := {item.id for item in items} - {item.id for item in sound}:
        edits.append(Fold(tuple(sorted(broken))))
    return _repair("the transcript is damaged", edits, "what was left of damaged steps")


def oversized_prompt(situation: Situation) -> Proposal | None:
    current = situation.view.requests.in_hand
    kept = min(PASTE_KEPT, situation.room)
    edits = [
        replacement(
            item, [Text(wording.clip(text_of(item.blocks), kept, item.id) or wording.cleared(item.record))]
        )
        for item in situation.view.items
        if item.id in current and item.size > situation.room // 4
    ]
    return _repair("a message that cannot fit the window", edits, "all but its head and tail")


def _filled(block: Block) -> bool:
    return not isinstance(block, Text) or bool(block.text.strip())


def _repair(trigger: str, edits: Sequence[Edit], change: str) -> Proposal | None:
    return Proposal("repair", trigger, tuple(edits), (change,)) if edits else None
