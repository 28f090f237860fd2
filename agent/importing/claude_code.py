"""Claude Code's lines. Each holds a block or two of an API message, or some of the program's bookkeeping."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field

from agent.importing.entries import NOTE_TOPIC, SUMMARY_TOPIC, Entry, label, seconds
from compaction.blocks import Block, Call, Text, text_of
from compaction.records import Note, Prompt, Reply, Result

# What the program itself writes in the user's name. It must not be kept, or obeyed, as the user's words.
_NOT_TYPED = re.compile(
    r"\s*(<(system-reminder|local-command-\w+|command-name|bash-\w+|task-notification|ide_\w+"
    r"|user-prompt-submit-hook|(agent|teammate)-message)\b|\[Request interrupted by user)"
)
_COMMAND_PART = re.compile(r"<command-(?:name|args)>([^<]*(?:<(?!/?command-)[^<]*)*)")
_REFUSAL = re.compile(
    r"The user doesn't want to proceed with this tool use\..{0,300}?user said:\s*(\S.*)", re.DOTALL
)


class _Source(Struct):
    data: str = ""


class _Block(Struct):
    type: str
    text: str = ""
    source: _Source = field(default_factory=_Source)
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class _Message(Struct):
    content: str | list[_Block] = ""
    id: str | None = None
    model: str | None = None


class _Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: str | list[_Block] = ""
    command_mode: str = "prompt"


class _Line(Struct, rename="camel"):
    type: str
    subtype: str = ""
    uuid: str = ""
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None
    timestamp: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    message: Any = None
    attachment: _Attachment = field(default_factory=_Attachment)


def recognises(document: dict[str, Any]) -> bool:
    return document.get("type") in ("user", "assistant") and isinstance(document.get("message"), dict)


def parse(document: dict[str, Any]) -> Entry:
    line = msgspec.convert(document, _Line)
    entry = Entry(id=line.uuid, parent=line.parent_uuid or line.logical_parent_uuid)
    at = seconds(line.timestamp)
    if line.is_sidechain:
        entry.place = "aside"
        entry.skipped.append("side chain")
    elif line.type == "assistant":
        _assistant(entry, line, msgspec.convert(line.message, _Message), at)
    elif line.type == "user":
        _user(entry, line, _listed(msgspec.convert(line.message, _Message).content), at)
    elif line.attachment.type == "queued_command" and line.attachment.prompt:
        _user(entry, line, _listed(line.attachment.prompt), at)
    else:
        entry.skipped.append(f"{label(line.type)} record")
        if not line.uuid:
            entry.place = "aside"
        elif line.subtype == "compact_boundary" and not entry.parent:
            entry.place = "after the last"
    return entry


def _assistant(entry: Entry, line: _Line, message: _Message, at: float) -> None:
    if line.is_api_error_message or message.model == "<synthetic>":
        entry.skipped.append("error notice")
        return
    blocks: list[Block] = []
    for block in _listed(message.content):
        if block.type == "tool_use":
            blocks.append(Call(block.id, block.name, block.input if isinstance(block.input, dict) else {}))
        else:
            blocks += _plain(entry, [block])
    entry.group = message.id or ""
    entry.records.append(Reply(at=at, model=message.model or "", blocks=tuple(blocks), stop_reason=""))


def _user(entry: Entry, line: _Line, content: list[_Block], at: float) -> None:
    injected = line.is_meta or line.attachment.command_mode != "prompt"
    typed: list[Block] = []
    for block in content:
        if block.type == "tool_result":
            _result(entry, block, at)
        elif line.is_compact_summary and block.text.strip():
            entry.records.append(Note(at=at, topic=SUMMARY_TOPIC, text=block.text))
        elif block.text.strip() and (injected or _NOT_TYPED.match(block.text)):
            entry.records.append(Note(at=at, topic=NOTE_TOPIC, text=block.text))
        elif block.text.startswith("<command-message>"):
            typed += entry.blocks("text", " ".join(_COMMAND_PART.findall(block.text)).strip())
        else:
            typed += _plain(entry, [block])
    if typed and injected:
        entry.skipped.append("attachment")
    elif typed:
        steering = line.type != "user" or any(isinstance(record, Result) for record in entry.records)
        entry.records.append(Prompt(at=at, blocks=tuple(typed), steering=steering))


def _result(entry: Entry, block: _Block, at: float) -> None:
    blocks = tuple(_plain(entry, _listed(msgspec.convert(block.content or "", str | list[_Block]))))
    failed = bool(block.is_error)
    entry.records.append(Result(at=at, call=block.tool_use_id, tool="", blocks=blocks, is_error=failed))
    if failed and (refusal := _REFUSAL.match(text_of(blocks))):  # Its reason is the user's own words.
        entry.records.append(Prompt(at=at, blocks=(Text(refusal[1].strip()),), steering=True))


def _listed(content: str | list[_Block]) -> list[_Block]:
    return [_Block("text", content)] if isinstance(content, str) else content


def _plain(entry: Entry, content: list[_Block]) -> list[Block]:
    return [ours for block in content for ours in entry.blocks(block.type, block.text, block.source.data)]
