"""Repairs: each takes out one kind of thing that a server can object to. Recall still returns it."""

import re
from collections.abc import Sequence
from itertools import groupby

from compaction import wording
from compaction.blocks import Foreign, Text, text_of
from compaction.items import Item
from compaction.layers.microcompact import without_media
from compaction.records import Edit, Prompt, Reply, Result, Unthink
from compaction.situation import Layer, Proposal, Situation, counted
from compaction.survivors import PASTE_KEPT, current_request, replacement


def thinking(situation: Situation) -> Proposal | None:
    stale = tuple(item.id for item in situation.view.items if item.has_thinking)
    return _repair("the server rejected earlier thinking", [Unthink(stale)] if stale else [], "all thinking")


def media(why: str) -> Layer:
    def layer(situation: Situation) -> Proposal | None:
        holders = [item for item in situation.view.items if item.has_media]
        suspects = [
            item for item in holders if not item.measured
        ] or holders  # The rest were accepted before.
        edits = [replacement(item, without_media(item, why)) for item in suspects]
        return _repair(why, edits, f"media in {counted(len(edits), 'message')}")

    return layer


def foreign_blocks(situation: Situation) -> Proposal | None:
    edits = [
        replacement(item, [Text(wording.describe(b)) if isinstance(b, Foreign) else b for b in item.blocks])
        for item in situation.view.items
        if any(isinstance(block, Foreign) for block in item.blocks)
    ]
    return _repair("the server rejected the request", edits, "blocks of unknown types")


def named_message(complaint: str) -> Layer:
    """The message that a complaint points at, as in `messages.12.content.0: …`."""

    def layer(situation: Situation) -> Proposal | None:
        named = re.search(r"messages[.\[](\d+)", complaint)
        by_role = groupby(situation.view.items, lambda item: isinstance(item.record, Reply))
        messages = [list(items) for _, items in by_role]
        if not named or int(named[1]) >= len(messages):
            return None
        return _set_aside(situation, messages[int(named[1])], "the server rejected it")

    return layer


def unanswered(why: str, this_turn_too: bool = True) -> Layer:
    """Whatever came after the last reply. No server has accepted it, and it would be in every later request."""

    def layer(situation: Situation) -> Proposal | None:
        items = situation.view.items
        start = max((at + 1 for at, item in enumerate(items) if isinstance(item.record, Reply)), default=0)
        asked = min(current_request(situation.view), default=0)
        return _set_aside(
            situation, [item for item in items[start:] if this_turn_too or item.id < asked], why
        )

    return layer


def oversized_prompt(situation: Situation) -> Proposal | None:
    current = current_request(situation.view)
    kept = min(PASTE_KEPT, situation.room)
    edits = [
        replacement(
            item, [Text(wording.clip(text_of(item.blocks), kept, item.id) or wording.cleared(item.record))]
        )
        for item in situation.view.items
        if item.id in current and item.size > situation.room // 4
    ]
    return _repair("a message that cannot fit the window", edits, "all but its head and tail")


def _set_aside(situation: Situation, items: Sequence[Item], why: str) -> Proposal | None:
    spared = current_request(situation.view).keys() | situation.view.pins
    edits = [
        replacement(item, [Text(wording.set_aside(item.id, why))])
        for item in items
        if isinstance(item.record, Prompt | Result | Reply)
        and not item.calls
        and item.state != "cleared"
        and item.id not in spared
    ]
    return _repair(why, edits, f"{counted(len(edits), 'message')} set aside; /context restores them")


def _repair(trigger: str, edits: Sequence[Edit], change: str) -> Proposal | None:
    return Proposal("repair", trigger, tuple(edits), (change,)) if edits else None
