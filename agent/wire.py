"""The view's items in the API's own shapes. These are the only loose dicts that a request is made of."""

from collections.abc import Sequence
from typing import Any

from compaction.blocks import Block, Call, Foreign, Media, Text, Thinking
from compaction.cache import AN_HOUR
from compaction.items import Item
from compaction.records import Mark, Reply, Result, Setup

Json = dict[str, Any]


def prompt(setup: Setup, items: Sequence[Item], marks: Sequence[Mark]) -> Json:
    controls = {mark.item: _cache_control(mark) for mark in marks}
    messages: list[Json] = []
    for item in items:
        record = item.record
        content = [
            _block(block) for block in item.blocks if not isinstance(block, Thinking) or block.signature
        ]
        if isinstance(record, Result):
            result: Json = {"type": "tool_result", "tool_use_id": record.call, "content": content}
            content = [result | {"is_error": True} if record.is_error else result]
        if record.id in controls:
            content[-1] = content[-1] | controls[record.id]
        role = "assistant" if isinstance(record, Reply) else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += content
        else:
            messages.append({"role": role, "content": content})
    system = [text(setup.system) | controls.get(0, {})]
    return {"system": system, "messages": messages} | ({"tools": setup.tools} if setup.tools else {})


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def _cache_control(mark: Mark) -> Json:
    return {"cache_control": {"type": "ephemeral"} | ({"ttl": "1h"} if mark.seconds == AN_HOUR else {})}


def _block(block: Block) -> Json:
    match block:
        case Text():
            return text(block.text)
        case Call():
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.input}
        case Thinking(redacted=True):
            return {"type": "redacted_thinking", "data": block.signature}
        case Thinking():
            return {"type": "thinking", "thinking": block.text, "signature": block.signature}
        case Media():
            source = {"type": "base64", "media_type": block.media_type, "data": block.data}
            return {
                "type": "document" if block.media_type == "application/pdf" else "image",
                "source": source,
            }
        case Foreign():
            return block.wire
