"""Puts entries into the order that the API demands: a whole reply, then one result for each of its calls."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

import msgspec
from msgspec.structs import replace

from agent.importing.entries import NOTE_TOPIC, SUMMARY_TOPIC, Entry
from compaction.blocks import Block, Call, Media, Text
from compaction.records import Message, Note, Prompt, Reply, Result, Todo

_SUBJECT_KEYS = ("file_path", "command", "pattern", "path", "url", "query", "description", "skill")
_SUBJECT_CHARACTERS = 500


@dataclass
class _Step:
    reply: Reply
    group: str
    blocks: list[Block] = field(default_factory=list)
    results: dict[str, Result | None] = field(default_factory=dict)  # By the file's id for the call.
    after: list[Message] = field(default_factory=list)  # Said before the next reply.

    def continues_in(self, group: str) -> bool:
        if not self.results and not self.after:
            return True
        return bool(group) and group == self.group

    def add(self, record: Prompt | Note) -> None:
        self.after.append(record)
        if isinstance(record, Prompt) and not record.steering:
            self.group = ""  # Some gateways give every reply the same id.

    def extend(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if isinstance(block, Call):
                if block.id in self.results:
                    continue
                self.results[block.id] = None
            self.blocks.append(block)


def in_order(entries: Iterable[Entry], skipped: Counter[str]) -> Iterator[Message]:
    numbers = count(1)
    step: _Step | None = None
    for group, record in _worth_keeping(entries, skipped):
        if isinstance(record, Reply):
            if step is None or not step.continues_in(group):
                yield from _finished(step, numbers, skipped)
                step = _Step(record, group)
            step.group = group
            step.extend(record.blocks)
        elif isinstance(record, Result):
            if step and record.call in step.results and step.results[record.call] is None:
                step.results[record.call] = record
            else:
                skipped["result without a call"] += 1
        elif step:
            step.add(record)
        else:
            yield record
    yield from _finished(step, numbers, skipped)


def _worth_keeping(entries: Iterable[Entry], skipped: Counter[str]) -> Iterator[tuple[str, Message]]:
    begun = has_history = False
    at = 0.0
    for entry in entries:
        skipped.update(entry.skipped)
        for record in entry.records:
            at = record.at or at
            if isinstance(record, Reply) and all(isinstance(block, Media) for block in record.blocks):
                continue  # Nothing is left of it that a reply may hold.
            if isinstance(record, Note) and record.topic == SUMMARY_TOPIC and has_history:
                skipped["summary of messages that were imported in full"] += 1
                continue
            if isinstance(record, Reply) and not begun:
                yield "", Note(at=at, topic=NOTE_TOPIC, text="The start of this conversation is missing.")
            begun |= not isinstance(record, Result)
            has_history |= isinstance(record, Reply)
            yield entry.group, replace(record, at=at)


def _finished(step: _Step | None, numbers: Iterator[int], skipped: Counter[str]) -> Iterator[Message]:
    if step is None:
        return
    # Other providers' ids and names break the API's patterns, and some repeat.
    calls = {
        block.id: Call(f"toolu_imported_{next(numbers)}", _legal(block.name), block.input)
        for block in step.blocks
        if isinstance(block, Call)
    }
    said = (block for block in step.blocks if isinstance(block, Text))
    yield replace(
        step.reply, blocks=(*said, *calls.values()), stop_reason="tool_use" if calls else "end_turn"
    )
    for old_id, call in calls.items():
        result = step.results[old_id]
        if result is None:
            skipped["missing result"] += 1
            text = Text("No result was recorded. The call may or may not have run.")
            result = Result(at=step.reply.at, call="", tool="", blocks=(text,), is_error=True)
        yield replace(
            result,
            call=call.id,
            tool=call.name,
            blocks=result.blocks or (Text("(no output)"),),
            subject=_subject(call),
            todos=None if result.is_error else _todos(call),
        )
    yield from step.after


def _legal(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unknown"


def _subject(call: Call) -> str:
    values = (call.input.get(key) for key in _SUBJECT_KEYS)
    return next((value[:_SUBJECT_CHARACTERS] for value in values if isinstance(value, str)), "")


def _todos(call: Call) -> tuple[Todo, ...] | None:
    try:
        return (
            msgspec.convert(call.input.get("todos"), tuple[Todo, ...]) if call.name == "TodoWrite" else None
        )
    except msgspec.ValidationError:
        return None
