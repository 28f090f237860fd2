"""Microcompact: old results, bulky arguments and images give way to placeholders. The steps themselves stay."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from compaction import wording
from compaction.blocks import Block, Call, Media, Text
from compaction.items import Item, replacement, replies_in, size_of, without_thinking
from compaction.records import Prompt, Replace, Reply, Result
from compaction.situation import Proposal, Situation
from compaction.survivors import pinned_steps

# Their output can be had again. A skill's, a sub-task's or a plan's cannot.
_REPEATABLE = ("Read", "Bash", "Grep", "Glob", "WebFetch", "WebSearch", "Recall", "Mcp", "mcp__")
_PLACEHOLDER = 60  # Tokens, with what goes around it.
_SMALL = 180  # Tokens: a placeholder would save next to nothing.
_BULKY_ARGUMENT = 300  # Characters.
_FILES_IN_HAND = 3


def microcompact(situation: Situation) -> Proposal | None:
    settings, items, kept = situation.settings, situation.view.items, situation.verbatim_from
    if not settings.microcompact:
        return None
    if situation.size > situation.ceiling:
        return _clear(_clearable(situation, kept), "the window is full")
    if settings.keep_results:
        results = [at for at, item in enumerate(items) if isinstance(item.record, Result)]
        stop = min([kept, *results[-settings.keep_results :]])
        return _clear(_clearable(situation, stop), f"all but the newest {settings.keep_results} results")
    if aged := _aged(situation):
        return _clear(aged, f"older than {settings.max_age} steps")
    if situation.size > situation.folds_at:
        old = _clearable(situation, kept)
        if size_of(old) > situation.room // 4:
            return _clear(old, "the working set is full")
    if not situation.opportune:
        return None
    in_hand = _reads_in_hand(situation)
    old = [item for item in _clearable(situation, kept) if item.id not in in_hand]
    return _clear(old, "old results", required=False)


def would_free(situation: Situation, stop: int) -> int:
    old = _clearable(situation, stop) if situation.settings.microcompact else []
    return size_of(old) - _PLACEHOLDER * len(old)


def cleared(item: Item) -> Replace:
    """The least that can stand for an item."""
    if item.calls:
        return replacement(item, [_slimmed(item.id, block) for block in without_thinking(item.blocks)])
    return replacement(item, [Text(wording.cleared(item.record))])


def _aged(situation: Situation) -> list[Item]:
    """Once one result is past the age, all past half of it: so this acts now and then, and not at every step."""
    age, replies = situation.settings.max_age, replies_in(situation.view.items)
    if not 0 < age < len(replies):
        return []
    old = _clearable(situation, situation.verbatim_from)
    if not old or old[0].id >= replies[-age].id:
        return []
    return [item for item in old if item.id < replies[-((age + 1) // 2)].id]


def _reads_in_hand(situation: Situation) -> set[int]:
    """The newest read of each file being edited, which would only be read again."""
    touches = [
        (item.id, item.record.file) for item in situation.view.items if isinstance(item.record, Result)
    ]
    edited = list(dict.fromkeys(touch.path for _, touch in reversed(touches) if touch and touch.changed))
    reads = {touch.path: id for id, touch in touches if touch and not touch.changed}
    return {reads[path] for path in edited[:_FILES_IN_HAND] if path in reads}


def _clearable(situation: Situation, stop: int) -> list[Item]:
    large = [item for item in situation.view.items[:stop] if item.size > _SMALL and item.state != "cleared"]
    spared = pinned_steps(situation.view) | situation.view.requests.in_hand
    return [item for item in large if item.id not in spared and _is_bulk(item)]


def _is_bulk(item: Item) -> bool:
    match item.record:
        case Result():
            return item.record.tool.startswith(_REPEATABLE)
        case Reply():
            return any(_bulky_arguments(call) for call in item.calls)
    return item.has_media


def _clear(items: Sequence[Item], trigger: str, required: bool = True) -> Proposal | None:
    edits = tuple(
        replacement(item, without_media(item, "to save room"))
        if isinstance(item.record, Prompt)
        else cleared(item)
        for item in items
    )
    changes = tuple(
        f"{wording.speaker(item.record)[:80]} ({item.id}): {item.size:,} tokens" for item in items
    )
    return Proposal("microcompact", trigger, edits, changes, required) if edits else None


def _bulky_arguments(call: Call) -> dict[str, Any]:
    if call.name not in ("Write", "Edit"):
        return {}
    return {
        name: text
        for name, text in call.input.items()
        if isinstance(text, str) and len(text) > _BULKY_ARGUMENT
    }


def _slimmed(id: int, block: Block) -> Block:
    if not isinstance(block, Call):
        return block
    slim = {name: wording.cleared_argument(id, text) for name, text in _bulky_arguments(block).items()}
    return replace(block, input=block.input | slim)


def without_media(item: Item, why: str) -> list[Block]:
    return [
        Text(wording.cleared_media(item.id, why)) if isinstance(block, Media) else block
        for block in item.blocks
    ]
