"""The way back to whatever left the context: by id, or by searching the log and the spilled output."""

import asyncio
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import aiofiles
import msgspec
from msgspec import Struct

from agent.conversation import Conversation
from compaction import wording
from compaction.blocks import calls_in
from compaction.records import Boundary, Message, Note, Record, Reply, Result
from compaction.replay import TakenBack

MOST_HITS = 20
_AROUND = 120  # Characters shown on each side of a match.
_CHUNK = 1 << 22


class Hit(Struct, frozen=True):
    id: int
    speaker: str
    offset: int
    excerpt: str


async def fetch(conversation: Conversation, id: int) -> Message | None:
    def look_up() -> Message | None:
        # The notes that a boundary writes have the ids just after its own.
        nearest = next(conversation.reader.backwards(before=id + 1), None)
        return next((message for message in _messages(nearest) if message.id == id), None)

    return await asyncio.to_thread(look_up) if conversation.on_disk else None


async def read(conversation: Conversation, record: Message, offset: int, length: int) -> str:
    if spilled := _spill_of(conversation, record):
        async with aiofiles.open(spilled, "rb") as file:
            await file.seek(offset)
            page = await file.read(length)
        text, left = page.decode(errors="replace"), spilled.stat().st_size - offset - len(page)
    else:
        whole = _text(record)
        text, left = whole[offset : offset + length], len(whole) - offset - length
    more = f"\n[{left:,} more: Recall(id={record.id}, offset={offset + length})]" if left > 0 else ""
    return f"Record {record.id}, {wording.speaker(record)[:200]}, as it was then:\n{text}{more}"


async def search(conversation: Conversation, query: str) -> list[Hit]:
    """The newest messages that hold every word, whatever its case."""
    words = sorted(query.lower().split(), key=len, reverse=True)
    # The raw lines are sifted for the longest word as JSON spells it, so that few need decoding.
    needle = max((word for word in words if word.isascii()), key=len, default="")
    taken_back = TakenBack(conversation.view.takebacks)

    def in_log() -> Iterator[Hit]:
        for record in conversation.reader.backwards(containing=msgspec.json.encode(needle)[1:-1]):
            for message in _messages(record):
                if not taken_back.rewound(message.id) and not _is_echo(message):
                    text = _text(message)
                    if all(word in f"{text}\n{wording.speaker(message)}".lower() for word in words):
                        yield _hit(message, text, max(0, text.lower().find(words[0])))

    def on_disk() -> Iterator[Hit]:
        for record in conversation.reader.backwards(containing=b'"spilled"'):
            spilled = _spill_of(conversation, record) if not taken_back.rewound(record.id) else None
            if spilled and isinstance(record, Result) and (found := _find_in(spilled, words)):
                yield Hit(record.id, wording.speaker(record)[:100], *found)

    def both() -> list[Hit]:
        hits = list(islice(in_log(), MOST_HITS))
        if any((conversation.store / "output").glob("*")) or conversation.path.parent.name == "tasks":
            hits += islice(on_disk(), MOST_HITS)
        return sorted({hit.id: hit for hit in hits}.values(), key=lambda hit: -hit.id)[:MOST_HITS]

    return await asyncio.to_thread(both) if words and conversation.on_disk else []


def list_hits(hits: list[Hit]) -> str:
    lines = [
        f"id {hit.id}{f', offset {hit.offset}' if hit.offset > 5_000 else ''} ({hit.speaker}): {hit.excerpt}"
        for hit in hits
    ]
    more = ["These are only the newest. Add words to narrow it."] if len(hits) == MOST_HITS else []
    return "\n".join([*lines, *more]) or "Nothing in this conversation matches. Try fewer or other words."


def _messages(record: Record | None) -> list[Message]:
    if isinstance(record, Boundary):
        return list(record.notes)
    return [record] if isinstance(record, Message) else []


def _text(message: Message) -> str:
    return message.text if isinstance(message, Note) else wording.plain(message.blocks)


def _is_echo(message: Message) -> bool:
    """Or a search would find itself, and each copy of the ledger."""
    if isinstance(message, Note):
        return message.topic == "ledger"
    if isinstance(message, Reply):
        return any(call.name == "Recall" for call in calls_in(message.blocks))
    return isinstance(message, Result) and message.tool == "Recall"


def _spill_of(conversation: Conversation, record: Record) -> Path | None:
    """A fork has its own copy, which outlives the original."""
    if not isinstance(record, Result) or not record.spilled:
        return None
    original = Path(record.spilled)
    return next(
        (path for path in (conversation.store / "output" / original.name, original) if path.is_file()), None
    )


def _hit(message: Message, text: str, at: int) -> Hit:
    start = max(0, at - _AROUND)
    return Hit(
        message.id, wording.speaker(message)[:100], start, " ".join(text[start : at + _AROUND].split())
    )


def _find_in(path: Path, words: list[str]) -> tuple[int, str] | None:
    with path.open("rb") as file:
        for start in range(0, path.stat().st_size, _CHUNK):
            file.seek(start)
            chunk = file.read(_CHUNK + 1_000).decode(errors="replace")
            lowered = chunk.lower()
            if all(word in lowered for word in words):
                at = lowered.find(words[0])
                first = max(0, at - _AROUND)
                return start + len(chunk[:first].encode()), " ".join(chunk[first : at + _AROUND].split())
    return None
