"""A Messages API request as the service sees it: checked, then laid out block by block."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

Json = dict[str, Any]
Tokenizer = Callable[[str], int]

BYTES_PER_TOKEN = 3  # With TOOL_BLOCK_TOKENS, fitted on the usage figures of real transcripts.
TOOL_BLOCK_TOKENS = 50
MEDIA_TOKENS = 1600
THINKING = ("thinking", "redacted_thinking")


class ApiError(Exception):
    """A refusal. `body` replaces Anthropic's envelope, to speak as another server does."""

    def __init__(
        self,
        message: str = "",
        status: int = 400,
        kind: str = "invalid_request_error",
        headers: dict[str, str] | None = None,
        body: Json | str | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.kind, self.headers = status, kind, headers or {}
        if body is None:
            body = {"type": "error", "error": {"type": kind, "message": message}}
        self.body = body if isinstance(body, str) else json.dumps(body)
        self.args = (message or self.body,)


@dataclass(frozen=True)
class Position:
    """The prompt up to and including one block."""

    digest: str
    tokens: int
    ttl: int | None  # Seconds, where the block is a cache breakpoint.


@dataclass(frozen=True)
class Prompt:
    positions: list[Position]
    fingerprint: str  # What a thinking block written now is bound to.
    last_thinking: str

    @property
    def tokens(self) -> int:
        return self.positions[-1].tokens


def blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: str | list[Json] | None) -> str:
    """All the text in a message or a tool result."""
    if not isinstance(content, str | list):
        return ""  # A server tool's result may hold a bare object.
    return "\n".join(b.get("text") or text_of(b.get("content")) for b in blocks(content))


def tokens_by_size(text: str) -> int:
    return len(text.encode()) // BYTES_PER_TOKEN


def count(block: Json, tokenizer: Tokenizer = tokens_by_size) -> int:
    match block.get("type"):
        case "text":
            return tokenizer(block["text"]) + 1
        case "tool_result":
            return TOOL_BLOCK_TOKENS + sum(count(part, tokenizer) for part in blocks(block.get("content")))
        case "tool_use":
            return TOOL_BLOCK_TOKENS + tokenizer(json.dumps(block["input"]))
        case "thinking":
            # The visible text is only a digest of the thinking, so the signature carries the size.
            size = block["signature"].rpartition(".")[2]
            return int(size) if size.isdecimal() else tokenizer(block["thinking"])
        case "image" | "document":
            return MEDIA_TOKENS
    return tokenizer(json.dumps(block))


def check(request: Json) -> None:
    """Refuse what the service refuses, in its words."""
    try:
        json.dumps(request, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise ApiError("The request body is not valid JSON: no low surrogate in string") from None
    turns = _merged_turns(request["messages"])
    if not turns or turns[0][0] != "user":
        raise ApiError('first message must use the "user" role')
    if turns[-1][0] != "user":
        raise ApiError("The conversation must end with a user message.")
    if any(not b["text"].strip() for b in blocks(request.get("system"))):
        raise ApiError("system: text content blocks must contain non-whitespace text")
    seen: set[str] = set()
    due: list[str] = []
    for _, content in turns:
        if any(b["type"] == "text" and not b["text"].strip() for b in content):
            raise ApiError("text content blocks must contain non-whitespace text")
        answered = [b["tool_use_id"] for b in content if b["type"] == "tool_result"]
        if set(answered) - set(due) or len(set(answered)) < len(answered):
            raise ApiError("unexpected `tool_use_id` found in `tool_result` blocks")
        if {b.get("tool_use_id") for b in content[: len(due)]} != set(due):
            raise ApiError("`tool_use` ids were found without `tool_result` blocks immediately after")
        due = [b["id"] for b in content if b["type"] == "tool_use"]
        if seen & set(due):
            raise ApiError("`tool_use` ids must be unique")
        seen.update(due)


def _merged_turns(messages: list[Json]) -> list[tuple[str, list[Json]]]:
    """The service reads consecutive messages of one role as one."""
    turns: list[tuple[str, list[Json]]] = []
    for message in messages:
        if message["role"] == "system":
            continue
        if not blocks(message["content"]):
            raise ApiError("all messages must have non-empty content")
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(blocks(message["content"]))
    return turns


def lay_out(request: Json, binds_thinking: bool, tokenizer: Tokenizer = tokens_by_size) -> Prompt:
    """Hash and count every prefix, and hold each thinking block to the history it was born in."""
    layout = _Layout(request["model"], tokenizer)
    for tool in request.get("tools") or []:
        if not tool.get("defer_loading"):
            layout.add("tool", tool)
    for block in blocks(request.get("system")):
        if not block["text"].startswith("x-anthropic-billing-header"):
            layout.add("system", block)
    thinking = request.get("thinking") or {}
    effort = (request.get("output_config") or {}).get("effort")
    choice = (request.get("tool_choice") or {}).get("type", "auto")
    layout.key_cache_on((thinking.get("type"), effort, choice))
    drops = (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior") == "drop_block"
    for index, message in enumerate(request["messages"]):
        for block in blocks(message["content"]):
            is_stale = block["type"] == "thinking" and layout.is_stale(block)
            if not (is_stale and binds_thinking):
                layout.add(message["role"], block)
            elif not drops:
                raise ApiError(
                    f"messages.{index}.content.0: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation."
                )
    return layout.finish(_ttl(request))


class _Layout:
    """A prompt being read. A thinking block's signature is `fingerprint.previous.name.tokens`."""

    def __init__(self, model: str, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._cache_key = hashlib.blake2b(model.encode(), digest_size=8)
        self._fingerprint = hashlib.blake2b(digest_size=8)
        self._positions: list[Position] = []
        self._tokens = 0
        self._last_thinking = ""
        self._last_kind = ""

    def add(self, role: str, block: Json) -> None:
        kind = block.get("type", "")
        plain = {k: v for k, v in block.items() if k != "cache_control" and v not in (None, False)}
        if kind == "tool_result":
            plain["content"] = [b.get("text", b) for b in blocks(block.get("content"))]
        encoded = json.dumps([role, plain], sort_keys=True).encode()
        self._cache_key.update(encoded)
        if kind not in THINKING:
            self._fingerprint.update(encoded)
        if kind == "thinking":
            self._last_thinking = block["signature"].split(".")[2]
        self._tokens += count(plain if role == "tool" else block, self._tokenizer)
        if kind == self._last_kind and kind in ("tool_use", "tool_result") and not self._positions[-1].ttl:
            self._positions.pop()  # A run of parallel calls, or of their results, is one position.
        self._positions.append(Position(self._cache_key.hexdigest(), self._tokens, _ttl(block)))
        self._last_kind = kind

    def key_cache_on(self, settings: object) -> None:
        """Changing these loses the cache from here on, but leaves thinking valid."""
        self._cache_key.update(repr(settings).encode())

    def is_stale(self, thinking: Json) -> bool:
        """Whether the history before a thinking block has changed, or the chain of them has a gap."""
        if thinking.get("signature", "").count(".") != 3:
            raise ApiError("Invalid `signature` in `thinking` block")
        born_in, follows, _, _ = thinking["signature"].split(".")
        return born_in != self._fingerprint.hexdigest() or self._last_thinking not in ("", follows)

    def finish(self, request_ttl: int | None) -> Prompt:
        if request_ttl:
            self._positions[-1] = replace(self._positions[-1], ttl=request_ttl)
        ttls = [position.ttl for position in self._positions if position.ttl]
        if len(ttls) > 4:
            raise ApiError("A maximum of 4 blocks with cache_control may be provided.")
        if ttls != sorted(ttls, reverse=True):
            raise ApiError("a ttl='1h' cache_control block must not come after a ttl='5m' one")
        return Prompt(self._positions, self._fingerprint.hexdigest(), self._last_thinking)


def _ttl(holder: Json) -> int | None:
    if control := holder.get("cache_control"):
        return 3600 if control.get("ttl") == "1h" else 300
    return None
