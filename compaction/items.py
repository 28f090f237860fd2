"""An item is one record as the model is now sent it."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from compaction.blocks import Block, Call, Media, Text, Thinking, calls_in
from compaction.records import Message, Note, Replace, Reply, Result, State, Status
from compaction.tokens import TOOL_FRAMING, count
from compaction.wording import frame_note


class Item(Struct, frozen=True):
    record: Message
    blocks: tuple[Block, ...]
    tokens: int  # By tiktoken.
    size: int  # By the server: measured, or else estimated.
    thinking: int = 0  # The part of `size` that is thinking.
    measured: bool = False
    state: State = "verbatim"
    kept: bool = False  # It has outlived a fold of the steps around it.
    shared: bool = False  # Its size is a share of a measurement of unlike things, and may be well off.
    frame: Status | None = None

    @property
    def id(self) -> int:
        return self.record.id

    @property
    def topic(self) -> str:
        return self.record.topic if isinstance(self.record, Note) else ""

    @property
    def standing(self) -> bool:
        return isinstance(self.record, Note) and self.record.standing

    @property
    def calls(self) -> list[Call]:
        return calls_in(self.blocks)

    @property
    def has_thinking(self) -> bool:
        return any(isinstance(block, Thinking) for block in self.blocks)

    @property
    def has_media(self) -> bool:
        return any(isinstance(block, Media) for block in self.blocks)


def blocks_of(record: Message) -> tuple[Block, ...]:
    return (Text(frame_note(record)),) if isinstance(record, Note) else record.blocks


def first_state(record: Message) -> State:
    if isinstance(record, Result) and record.spilled:
        return "on disk"
    return "summarised" if isinstance(record, Note) and record.topic == "summary" else "verbatim"


def count_as(record: Message, blocks: Sequence[Block]) -> int:
    """tiktoken's count of these blocks, were they sent for this record."""
    return count(blocks) + (TOOL_FRAMING if isinstance(record, Result) else 0)


def replacement(item: Item, blocks: Sequence[Block], state: State = "cleared") -> Replace:
    frame = item.frame if blocks[-1] == item.blocks[-1] else None
    return Replace(item.id, tuple(blocks), state, count_as(item.record, blocks), frame)


def counted_note(id: int, at: float, topic: str, text: str, standing: bool = False) -> Note:
    """A note for a boundary to carry."""
    note = Note(id=id, at=at, topic=topic, text=text, standing=standing)
    return replace(note, tokens=count_as(note, blocks_of(note)))


def without_thinking(blocks: Sequence[Block]) -> tuple[Block, ...]:
    return tuple(block for block in blocks if not isinstance(block, Thinking))


def size_of(items: Sequence[Item]) -> int:
    return sum([item.size for item in items])


def replies_in(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if isinstance(item.record, Reply)]
