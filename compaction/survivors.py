"""Folding a range away. What survives is decided here, by code, whatever a summary says or leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from compaction import wording, words
from compaction.blocks import text_of
from compaction.invariants import step_around
from compaction.items import Item, counted_note, replies_in
from compaction.records import Edit, Fold, Note, Prompt, Result
from compaction.requests import GO_ON, INTERRUPTED
from compaction.situation import Proposal, Situation, counted
from compaction.tokens import CHARACTERS_A_TOKEN
from compaction.view import View

SKILL_TOKENS = 5_000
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
    """The range becomes: what is kept, the summary, a fresh ledger, attachments, then the open requests."""
    view = situation.view
    span = view.items[folding.start : folding.stop]
    pinned, stale = pinned_steps(view), superseded(view.items)
    lost = words.crowded_out(situation, span, folding.bare)
    ids = count(view.next_id)

    def note(topic: str, text: str, standing: bool = False) -> Note:
        return counted_note(next(ids), situation.now, topic, text, standing)

    edits: list[Edit] = []
    into: list[int | Note] = []
    still_open: list[int | Note] = []
    skill_length = min(SKILL_TOKENS, situation.room // 8) * CHARACTERS_A_TOKEN
    for item in (item for item in span if item.id not in lost):
        if isinstance(item.record, Prompt):
            status = view.requests.status(item.id)
            framed = words.framed(item, status, words.stays_whole(situation, item, folding.bare))
            edits += [] if framed.blocks == item.blocks else [framed]
            (into if status == "handled" else still_open).append(item.id)
        elif item.id in pinned:
            into.append(item.id)
        elif item.id in stale or item.state == "cleared":
            continue
        elif skill := _skill_in(item):
            text = item.record.text if isinstance(item.record, Note) else text_of(item.record.blocks)
            into += (
                []
                if folding.bare
                else [note(skill, wording.clip(text, skill_length, item.id), standing=True)]
            )
        elif item.standing or (item.topic == "summary" and not folding.summary and not folding.bare):
            into.append(item.id)
        elif (
            item.topic in (GO_ON, INTERRUPTED) and item.id > view.requests.last_reply
        ):  # It has yet to be read.
            still_open.append(item.id)

    last = max((item.id for item in span if not item.topic), default=0)
    if folding.summary:
        into.append(note("summary", folding.summary))
    elif last > view.covered or folding.bare or any(item.topic == "gap" for item in span):
        into.append(note("gap", wording.gap(last)))
    listed = max(1, min(_LEDGER_LINES, situation.room // 1_500))
    into.append(note("ledger", view.ledger.describe(view.project, situation.jobs, last, listed)))
    into += [note(attachment.topic, attachment.text) for attachment in folding.attachments]

    old_ledgers = [item for item in view.items[: folding.start] if item.topic == "ledger"]
    edits.append(Fold(tuple(item.id for item in (*old_ledgers, *span)), (*into, *still_open)))
    change = f"{counted(len(replies_in(span)), 'step')} {'summarised' if folding.summary else 'left out'}"
    return Proposal(
        folding.layer, folding.trigger, tuple(edits), (change,), covers=folding.covers, words_lost=len(lost)
    )


def pinned_steps(view: View) -> set[int]:
    """A pin on a call or a result holds its whole step, as neither is valid alone."""
    positions = [position for position, item in enumerate(view.items) if item.id in view.pins]
    return {view.items[index].id for position in positions for index in step_around(view.items, position)}


def guaranteed(view: View) -> dict[str, int]:
    """The sizes of what no layer may take out, by a name that the user would know it by."""
    pinned, stale = pinned_steps(view), superseded(view.items)
    sizes = {"the system prompt and tools": view.setup_size}
    for item in view.items:
        if view.requests.status(item.id) == "current":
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


def _skill_in(item: Item) -> str:
    if isinstance(item.record, Result) and item.record.tool == "Skill" and not item.record.is_error:
        return f"skill:{item.record.subject}"
    return item.topic if item.topic.startswith("skill:") else ""
