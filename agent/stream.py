"""Puts a reply together from its stream's events.

The SDK's own accumulator is passed over: it parses a call's arguments again at every delta, and it makes
arguments that were cut off look whole.
"""

import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec

from agent.events import Streamed
from agent.hygiene import cleaned, well_formed
from agent.wire import Json
from compaction.blocks import Block, Call, Foreign, Text, Thinking
from compaction.records import Usage
from compaction.tokens import CHARACTERS_A_TOKEN

_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class _Open:
    kind: str
    start: Json
    parts: list[str] = field(default_factory=list)
    signature: str = ""


@dataclass
class Completion:
    """It is whole once it has a `stop_reason`; until then, it holds what has arrived."""

    model: str = ""
    stop_reason: str = ""
    stop_detail: str = ""
    characters: int = 0
    malformed: dict[str, str] = field(default_factory=dict)  # Why a call's arguments are no use, by its id.
    _blocks: dict[int, _Open] = field(default_factory=dict)
    _usage: Json = field(default_factory=dict)
    _ending: bool = False

    def feed(self, event: Json) -> Streamed | None:
        """Raises on an event of the wrong shape, so that nothing read from it later can."""
        match event.get("type"):
            case "message_start":
                self._add_usage(event["message"])
            case "content_block_start":
                start = event["content_block"]
                opened = self._blocks[event["index"]] = _Open(str(start["type"]), start)
                if opened.kind in ("text", "thinking", "redacted_thinking"):
                    opened.signature += start.get("data") or ""
                    return self._add_delta(opened, start)
            case "content_block_delta":
                return self._add_delta(self._blocks[event["index"]], event["delta"])
            case "message_delta":
                self._add_usage(event)
                ending, self._ending = event["delta"], True
                self.stop_detail = str((ending.get("stop_details") or {}).get("category") or "")
                self.stop_reason = str(ending.get("stop_reason") or self.stop_reason)
            case "message_stop" if self._ending:  # Some servers give no reason.
                self.stop_reason = self.stop_reason or "end_turn"
        return None

    @property
    def usage(self) -> Usage:
        def count(holder: object, name: str) -> int:
            value = holder.get(name) if isinstance(holder, dict) else None
            return int(value) if isinstance(value, int) and 0 < value < 2**31 else 0

        written = count(self._usage, "cache_creation_input_tokens")
        for_an_hour = min(written, count(self._usage.get("cache_creation"), "ephemeral_1h_input_tokens"))
        output = count(self._usage, "output_tokens")
        return Usage(
            uncached=count(self._usage, "input_tokens"),
            cache_read=count(self._usage, "cache_read_input_tokens"),
            written_5m=written - for_an_hour,
            written_1h=for_an_hour,
            output=output if self.stop_reason else max(output, self.characters // CHARACTERS_A_TOKEN),
            searches=count(self._usage.get("server_tool_use"), "web_search_requests"),
        )

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks() if isinstance(block, Text))

    def blocks(self, used_ids: Collection[str] = ()) -> tuple[Block, ...]:
        """Only what can be sent back: no blank text, no call id twice, and no thinking at the end."""
        used = set(used_ids)
        blocks = [self._finish(opened, used) for opened in self._blocks.values()]
        blocks = [block for block in blocks if not isinstance(block, Text) or block.text.strip()]
        while blocks and isinstance(blocks[-1], Thinking):
            blocks.pop()
        return tuple(blocks)

    def _add_usage(self, holder: Json) -> None:
        # The figures are running totals. A later null does not take one back, nor do a gateway's zeros.
        usage = holder.get("usage") or {}
        blank = () if any(map(usage.get, _PROMPT_COUNTS)) else _PROMPT_COUNTS
        self._usage |= {
            name: value for name, value in usage.items() if value is not None and name not in blank
        }

    def _add_delta(self, opened: _Open, delta: Json) -> Streamed | None:
        opened.signature += delta.get("signature") or ""
        part = delta.get("text") or delta.get("thinking") or delta.get("partial_json")
        if not part or not isinstance(part, str):
            return None
        opened.parts.append(part)
        self.characters += len(part)
        match opened.kind:
            case "text" | "thinking" as kind:
                return Streamed(kind, well_formed(part))
        return Streamed("call", well_formed(str(opened.start.get("name", ""))))

    def _finish(self, opened: _Open, used: set[str]) -> Block:
        start, streamed = opened.start, "".join(opened.parts)
        match opened.kind:
            case "text":
                return Text(well_formed(streamed))
            case "thinking" | "redacted_thinking":
                return Thinking(
                    well_formed(streamed), well_formed(opened.signature), opened.kind != "thinking"
                )
            case "tool_use":
                id, name = str(start.get("id") or ""), str(start.get("name") or "")
                if id in used or not _NAME.fullmatch(id):
                    id = f"toolu_{os.urandom(12).hex()}"
                used.add(id)
                return Call(
                    id, name if _NAME.fullmatch(name) else "unnamed", self._arguments(id, start, streamed)
                )
        return Foreign(cleaned(start) | ({"input": self._arguments("", start, streamed)} if streamed else {}))

    def _arguments(self, id: str, start: Json, streamed: str) -> Json:
        try:
            parsed = json.loads(streamed) if streamed.strip() else start.get("input") or {}
            # Through the log's own codec, so that what is run is what a resumed conversation would see.
            return msgspec.json.decode(msgspec.json.encode(cleaned(parsed)), type=Json)
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            self.malformed[id] = str(error)
            return {}
