"""pi's lines. Its tools are renamed to ours, so that the model goes on by calling tools that exist."""

from typing import Any

import msgspec
from msgspec import Struct

from agent.importing.entries import NOTE_TOPIC, SUMMARY_TOPIC, Entry, label, seconds
from compaction.blocks import Block, Call, text_of
from compaction.records import Note, Prompt, Reply, Result

_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "read": ("Read", {"path": "file_path"}),
    "write": ("Write", {"path": "file_path"}),
    "edit": ("Edit", {"path": "file_path", "oldText": "old_string", "newText": "new_string"}),
    "bash": ("Bash", {}),
    "grep": ("Grep", {}),
    "find": ("Glob", {}),
}


class _Block(Struct, rename="camel"):
    type: str
    text: str = ""
    data: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


class _Message(Struct, rename="camel"):
    role: str = ""
    content: str | list[_Block] = ""
    model: str = ""
    tool_call_id: str = ""
    is_error: bool = False
    command: str = ""
    output: str = ""
    exclude_from_context: bool | None = None


class _Line(Struct, rename="camel"):
    type: str
    id: str = ""
    parent_id: str | None = None
    timestamp: Any = None
    message: _Message | None = None
    summary: str = ""
    content: str | list[_Block] = ""


def recognises(document: dict[str, Any]) -> bool:
    message = document.get("message")
    return document.get("type") == "message" and isinstance(message, dict) and "role" in message


def parse(document: dict[str, Any]) -> Entry:
    line = msgspec.convert(document, _Line)
    entry = Entry(id=line.id, parent=line.parent_id)
    at = seconds(line.timestamp)
    match line.type:
        case "session":
            entry.place = "aside"
        case "message" if line.message:
            _message(entry, line.message, at)
        case "compaction":
            _note(entry, SUMMARY_TOPIC, line.summary, at)
        case "branch_summary":
            _note(entry, NOTE_TOPIC, f"Notes on an approach that was tried and left:\n{line.summary}", at)
        case "custom_message":
            _note(entry, NOTE_TOPIC, text_of(_blocks(entry, line.content)), at)
        case _:
            entry.skipped.append(f"{label(line.type)} record")
    return entry


def _message(entry: Entry, message: _Message, at: float) -> None:
    blocks = _blocks(entry, message.content, may_call=message.role == "assistant")
    match message.role:
        case "user" if blocks:
            entry.records.append(Prompt(at=at, blocks=blocks))
        case "assistant":
            entry.records.append(Reply(at=at, model=message.model, blocks=blocks, stop_reason=""))
        case "toolResult":
            call = message.tool_call_id
            entry.records.append(Result(at=at, call=call, tool="", blocks=blocks, is_error=message.is_error))
        case "bashExecution" if not message.exclude_from_context:
            _note(entry, NOTE_TOPIC, f"The user ran:\n$ {message.command}\n{message.output}", at)
        case "custom" | "hookMessage":
            _note(entry, NOTE_TOPIC, text_of(blocks), at)
        case _:
            entry.skipped.append(f"{label(message.role)} message")


def _note(entry: Entry, topic: str, text: str, at: float) -> None:
    if text.strip():
        entry.records.append(Note(at=at, topic=topic, text=text))


def _blocks(entry: Entry, content: str | list[_Block], may_call: bool = False) -> tuple[Block, ...]:
    blocks: list[Block] = []
    for block in [_Block("text", content)] if isinstance(content, str) else content:
        if block.type == "toolCall" and may_call:
            blocks.append(_call(block))
        else:
            blocks += entry.blocks(block.type, block.text, block.data)
    return tuple(blocks)


def _call(block: _Block) -> Call:
    name, keys = _TOOLS.get(block.name, (block.name, {}))
    arguments: dict[str, Any] = block.arguments if isinstance(block.arguments, dict) else {}
    return Call(block.id, name, {keys.get(key, key): value for key, value in arguments.items()})
