"""The models, their prices, and the prompt cache."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from bench.testbed.prompt import ApiError, Json, Prompt

LOOK_BACK = 20
READABLE_AFTER = 0.015  # Seconds: requests sent together all miss.


@dataclass(frozen=True)
class Model:
    window: int
    input: float  # USD per million tokens. Output costs 5x, cache writes 1.25x (5m) or 2x (1h).
    cache_read: float
    min_cached: int
    binds_thinking: bool
    long_prompt: int | None = None  # Past this size the whole request costs 5x.

    @property
    def max_output(self) -> int:
        return 128_000 if self.binds_thinking else 64_000

    @property
    def thinking_types(self) -> tuple[str, ...]:
        return ("adaptive",) if self.binds_thinking else ("enabled", "disabled")

    def check(self, request: Json, betas: str) -> None:
        thinking = request.get("thinking") or {}
        if thinking and thinking["type"] not in self.thinking_types:
            raise ApiError(f"thinking type {thinking['type']} is not supported on this model")
        if "block_binding" in thinking and "thinking-binding-controls" not in betas:
            raise ApiError("block_binding: Extra inputs are not permitted")
        if self.binds_thinking and (request.get("tool_choice") or {}).get("type") in ("tool", "any"):
            raise ApiError('tool_choice: type "tool" and "any" are not supported for this model.')
        if not bool(request.get("stream")) <= request["max_tokens"] <= self.max_output:
            raise ApiError(f"max_tokens: {request['max_tokens']} is out of range")

    def describe(self, name: str) -> Json:
        types = {t: {"supported": t in self.thinking_types} for t in ("adaptive", "enabled", "disabled")}
        limits = {"max_input_tokens": self.window, "max_tokens": self.max_output}
        about = {"type": "model", "id": name, "display_name": name, "created_at": "2026-01-01T00:00:00Z"}
        return about | limits | {"capabilities": {"thinking": {"supported": True, "types": types}}}


MODELS = {
    "claude-opus-5-6": Model(1_000_000, 4, 0.20, 512, True),
    "claude-sonnet-5-6": Model(1_000_000, 2, 0.10, 512, True),
    "claude-opus-5-5": Model(1_000_000, 4, 0.20, 512, True),
    "claude-sonnet-5-5": Model(1_000_000, 2, 0.10, 512, True),
    "claude-haiku-5-5": Model(1_000_000, 0.10, 0.01, 512, True, long_prompt=100_000),
    "claude-opus-4-5": Model(200_000, 5, 0.50, 4096, False),
    "claude-haiku-4-5": Model(200_000, 1, 0.10, 4096, False),
}


def model_named(name: str) -> Model:
    return next((m for key, m in MODELS.items() if name.startswith(key)), MODELS["claude-opus-5-5"])


@dataclass(frozen=True)
class Usage:
    uncached: int
    read: int
    written_5m: int
    written_1h: int

    def as_json(self) -> Json:
        return {
            "input_tokens": self.uncached,
            "cache_read_input_tokens": self.read,
            "cache_creation_input_tokens": self.written_5m + self.written_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": self.written_5m,
                "ephemeral_1h_input_tokens": self.written_1h,
            },
        }

    def dollars(self, model: Model, output: int) -> dict[str, float]:
        size = self.uncached + self.read + self.written_5m + self.written_1h
        scale = 5e-6 if model.long_prompt and size > model.long_prompt else 1e-6
        return {
            "read": scale * model.cache_read * self.read,
            "write": scale * model.input * (1.25 * self.written_5m + 2 * self.written_1h),
            "uncached": scale * model.input * self.uncached,
            "output": scale * model.input * 5 * output,
        }


class _Entry(NamedTuple):
    last_used: float  # On the service's clock, which pauses move.
    ttl: int
    readable_from: float  # On the monotonic clock.


class PromptCache:
    """Entries are written at breakpoints only, and found up to LOOK_BACK positions before one."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}

    def charge(self, prompt: Prompt, model: Model, now: float) -> Usage:
        positions = prompt.positions
        marks = [i for i, p in enumerate(positions) if p.ttl and p.tokens >= model.min_cached]
        in_reach = [i for mark in marks for i in range(max(0, mark - LOOK_BACK + 1), mark + 1)]
        hit = max((i for i in in_reach if self._ttl(positions[i].digest, now)), default=None)
        read = 0 if hit is None else positions[hit].tokens
        hour = max([read, *(positions[i].tokens for i in marks if positions[i].ttl == 3600)])
        cached = max([read, *(positions[i].tokens for i in marks)])
        for i in marks if hit is None else [hit, *marks]:
            digest = positions[i].digest
            if ttl := self._ttl(digest, now):
                self._entries[digest] = _Entry(now, ttl, 0)
            elif positions[i].tokens > read:
                self._entries[digest] = _Entry(now, positions[i].ttl or 0, time.monotonic() + READABLE_AFTER)
        return Usage(prompt.tokens - cached, read, cached - hour, hour - read)

    def _ttl(self, digest: str, now: float) -> int:
        """A live entry's lifetime, else 0."""
        entry = self._entries.get(digest)
        if entry and now < entry.last_used + entry.ttl and entry.readable_from <= time.monotonic():
            return entry.ttl
        return 0
