"""Folding a range away. What survives is decided here, by code, whatever a summary says or leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from compaction import wording
from compaction.blocks import Block, Media, Text, text_of
from compaction.invariants import step_around
from compaction.items import Item, blocks_of, count_as, replies_in
from compaction.records import Edit, Fold, Note, Prompt, Replace, Reply, Result, State
from compaction.situation import Proposal, Situation, counted
from compaction.view import View

SKILL_TOKENS = 5_000
LONG_PASTE = 4_000  # Characters. A longer message, once handled, keeps only its head and tail.
PASTE_KEPT = 2_000
WORDS_LOST = "of your oldest messages are no longer word for word in the context. /pin keeps one for good."
_CHARACTERS_A_TOKEN = 3
_LEDGER_LINES = 20


@dataclass(frozen=True)
class Folding:
    layer: str
    trigger: str
    start: int
    stop: int
    summary: str = ""
    covers: int = 0
    attachments: Sequence[Note] = ()
    bare: bool = False  # Keep only what is guaranteed: no earlier summary, skill or handled message.


def fold(situation: Situation, folding: Folding) -> Proposal:
    """The range becomes: what is kept, the summary, a fresh ledger, attachments, then the current request."""
    view = situation.view
    span = view.items[folding.start : folding.stop]
    current = current_request(view)
    pinned = pinned_steps(view)
    stale = superseded(view.items)
    crowded_out = _crowded_out(situation, span, set(current) | pinned, folding.bare)
    ids = count(view.next_id)

    def note(topic: str, text: str, standing: bool = False) -> Note:
        made = Note(id=next(ids), at=situation.now, topic=topic, text=text, standing=standing)
        return replace(made, tokens=count_as(made, blocks_of(made)))

    edits: list[Edit] = []
    into: list[int | Note] = []
    skill_length = min(SKILL_TOKENS, situation.room // 8) * _CHARACTERS_A_TOKEN
    for item in span:
        if isinstance(item.record, Prompt):
            if item.id not in crowded_out:
                edits += _reworded(situation, item, current.get(item.id, "handled"))
                into += [] if item.id in current else [item.id]
        elif item.id in pinned:
            into.append(item.id)
        elif skill := _skill_in(item):
            if not folding.bare and item.id not in stale:
                text = item.record.text if isinstance(item.record, Note) else text_of(item.record.blocks)
                into.append(note(skill, wording.clip(text, skill_length, item.id), standing=True))
        elif item.standing:
            into += [] if item.id in stale else [item.id]
        elif item.topic == "summary" and not folding.summary and not folding.bare:
            into.append(item.id)

    ids_in_span = [item.id for item in span]
    last = max((item.id for item in span if not item.topic), default=0)
    if folding.summary:
        into.append(note("summary", folding.summary))
    elif last > view.covered or folding.bare or any(item.topic == "gap" for item in span):
        into.append(note("gap", wording.gap(last)))
    listed = max(1, min(_LEDGER_LINES, situation.room // 1_500))
    into.append(note("ledger", view.ledger.describe(view.project, situation.jobs, last, listed)))
    into += [note(attachment.topic, attachment.text) for attachment in folding.attachments]
    into += [id for id in ids_in_span if id in current]

    old_ledgers = tuple(item.id for item in view.items[: folding.start] if item.topic == "ledger")
    edits.append(Fold((*old_ledgers, *ids_in_span), tuple(into)))
    changes = [f"{counted(len(replies_in(span)), 'step')} {'summarised' if folding.summary else 'left out'}"]
    if crowded_out:
        changes.append(f"{len(crowded_out)} {WORDS_LOST}")
    return Proposal(folding.layer, folding.trigger, tuple(edits), tuple(changes), covers=folding.covers)


def current_request(view: View) -> dict[int, wording.Standing]:
    """The prompt being worked on and what the user has added to it. Nothing, once it has its answer."""
    current: dict[int, wording.Standing] = {}
    answered = False
    for item in reversed(view.items):
        if isinstance(item.record, Reply) and not item.kept:
            if not answered and not current and item.record.stop_reason == "end_turn" and not item.calls:
                break
            answered = True
        elif isinstance(item.record, Prompt):
            if item.kept and _standing_of(item) == "handled":
                break
            seen = answered or _standing_of(item) == "steering"
            current[item.id] = "steering" if item.record.steering and seen else "current"
            if not item.record.steering:
                break
    return current


def pinned_steps(view: View) -> set[int]:
    """A pin on a call or a result holds its whole step, as neither is valid alone."""
    positions = [position for position, item in enumerate(view.items) if item.id in view.pins]
    return {view.items[index].id for position in positions for index in step_around(view.items, position)}


def guaranteed(view: View) -> dict[str, int]:
    """The sizes of what no layer may take out, by a name that the user would know it by."""
    current, pinned, stale = current_request(view), pinned_steps(view), superseded(view.items)
    sizes = {"the system prompt and tools": view.setup_size}
    for item in view.items:
        if item.id in current:
            name = "your message"
        elif item.id in pinned:
            name = "pinned items"
        elif item.standing and item.id not in stale and not _skill_in(item):
            name = item.topic.removeprefix("instructions:")
        else:
            continue
        sizes[name] = sizes.get(name, 0) + item.size - item.thinking
    return sizes


def superseded(items: Sequence[Item]) -> set[int]:
    """Standing notes and skills that a later one on the same topic replaces."""
    topics = {item.id: _skill_in(item) or item.topic for item in items if item.standing or _skill_in(item)}
    newest = {topic: id for id, topic in topics.items()}
    return set(topics) - set(newest.values())


def replacement(item: Item, blocks: Sequence[Block], state: State = "cleared") -> Replace:
    return Replace(item.id, tuple(blocks), state, count_as(item.record, blocks))


def _skill_in(item: Item) -> str:
    if isinstance(item.record, Result) and item.record.tool == "Skill" and not item.record.is_error:
        return f"skill:{item.record.subject}"
    return item.topic if item.topic.startswith("skill:") else ""


def _standing_of(item: Item) -> wording.Standing | None:
    return wording.standing_in(item.id, text_of(item.blocks))


def _reworded(situation: Situation, item: Item, standing: wording.Standing) -> list[Edit]:
    """The user's words in a frame that says whether they still want an answer."""
    assert isinstance(item.record, Prompt)
    whole = (standing != "handled" or item.id in situation.view.pins) and item.state != "cleared"
    text = text_of(item.record.blocks)
    if item.state == "cleared" and text[:20] not in text_of(item.blocks):
        return []  # It was dropped on purpose.
    shown = text if whole or len(text) <= LONG_PASTE else wording.clip(text, PASTE_KEPT, item.id)
    media = [block for block in item.blocks if isinstance(block, Media)] if whole else []
    state: State = "verbatim" if shown == text else "cleared"
    if _had_media(item) and not media:
        shown, state = f"{shown}\n{wording.cleared_media(item.id, 'to save room')}", "cleared"
    blocks: tuple[Block, ...] = (*media, Text(wording.frame_words(item.id, shown, standing)))
    return [] if blocks == item.blocks else [replacement(item, blocks, state)]


def _had_media(item: Item) -> bool:
    return any(isinstance(block, Media) for block in blocks_of(item.record))


def _crowded_out(situation: Situation, span: Sequence[Item], exempt: set[int], bare: bool) -> set[int]:
    """The oldest handled messages, past the budget for them."""
    left = 0 if bare else situation.words_limit
    paste = situation.view.scale(PASTE_KEPT // _CHARACTERS_A_TOKEN)
    crowded_out = set()
    for item in reversed(span):
        if isinstance(item.record, Prompt) and item.id not in exempt:
            size = paste if len(text_of(item.blocks)) > LONG_PASTE else item.size
            if size <= left:  # One large message must not push out the many short rules before it.
                left -= size
            else:
                crowded_out.add(item.id)
    return crowded_out
