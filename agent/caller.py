"""Calls the model for one conversation: with its choices, within what its server has been found to accept."""

import asyncio
import random
import time
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from agent import wire
from agent.client import Client
from agent.conversation import Conversation
from agent.events import Discarded, Retrying, Streamed
from agent.failures import Failure
from agent.models import Model, full_name
from agent.setup.schema import Settings
from agent.stream import Completion
from compaction.blocks import Block
from compaction.cache import FIVE_MINUTES
from compaction.items import Item
from compaction.records import Mark, Reply, Settled, Spend, Usage

ATTEMPTS = 10
ATTEMPTS_UNREACHABLE = 3
LONGEST_WAIT = 300
SILENCE_HOSTED = 90  # The hosted service sends pings. A local server is silent while it reads a long prompt.
SILENCE_OTHER = 600
_THINKING_BUDGET = 4_000
_TASK_BUDGET_BETA = "task-budgets-2026-03-13"

# What a server may reject, by the words that it would use. The more particular come first.
Feature = Literal["task_budget", "effort", "display", "ttl", "cache_control", "thinking"]
FEATURE_WORDS: dict[Feature, tuple[str, ...]] = {
    "task_budget": ("task_budget", "task-budget", "beta", "output_config"),
    "effort": ("effort", "output_config"),
    "display": ("display",),
    "ttl": ("ttl",),
    "cache_control": ("cache_control", "caching"),
    "thinking": ("thinking", "adaptive", "reasoning"),
}


class Caller:
    def __init__(self, client: Client, conversation: Conversation, settings: Settings) -> None:
        self._client, self._conversation, self._settings = client, conversation, settings
        self._describing: asyncio.Task[None] | None = None
        self.streaming = Completion()  # The reply under way, for the gauge and for an interruption.

    @property
    def model(self) -> Model:
        name = self._conversation.view.choices.get("model") or full_name(self._settings.model)
        model = self._client.catalogue.model(name)
        window = self._settings.context_window or model.window
        return replace(
            model,
            window=min(window, int(self._learnt("window", name) or window)),
            max_output=int(self._learnt("max_output", name) or model.max_output),
        )

    @property
    def effort(self) -> str | None:
        return self._conversation.view.choices.get("effort") or None

    def learn(self, what: str, value: int | str) -> None:
        self._conversation.choose(self._key(what, self.model.name), str(value))

    def uses(self, feature: Feature) -> bool:
        model = self.model
        wanted = {
            "task_budget": self._settings.task_budget,
            "effort": self.effort,
            "display": model.thinking == "adaptive",
            "thinking": model.thinking == "adaptive"
            or (model.thinking and model.window >= 8 * _THINKING_BUDGET),
        }
        return bool(wanted.get(feature, True)) and not self._learnt(feature, model.name)

    async def describe_model(self) -> None:
        """Refreshes what the Models API says. Only a model that the table lacks is worth a short wait."""
        model = self.model
        if self._client.catalogue.take_stale(model.name):
            self._describing = asyncio.create_task(self._client.describe(model.name))
            self._describing.add_done_callback(lambda task: task.cancelled() or task.exception())
        if self._describing and not model.prices:
            await asyncio.wait([self._describing], timeout=3)

    def output_cap(self, wanted: int) -> int:
        """Some servers count the cap against the window."""
        model = self.model
        room = model.window - int(self._conversation.view.size * 1.02)
        least = _THINKING_BUDGET + 1024 if model.thinking == "enabled" and self.uses("thinking") else 256
        return min(max(min(wanted, room), least), model.max_output)

    def prompt(self, items: Sequence[Item], marks: Sequence[Mark]) -> wire.Json:
        setup = self._conversation.view.setup
        assert setup, "the briefing records it before the first call"
        return wire.prompt(setup, items, marks)

    async def step(self, cap: int) -> Reply:
        """The next reply, streamed to the user and not yet recorded."""
        view, now = self._conversation.view, time.time()
        marks = view.cache.place_marks(view.items, view.head, now) if self.uses("cache_control") else ()
        if not self.uses("ttl"):
            marks = tuple(Mark(mark.item, FIVE_MINUTES) for mark in marks)
        completion = await self.complete(self.prompt(view.items, marks), cap, shown=True)
        blocks = completion.blocks({call.id for item in view.items for call in item.calls})
        return replace(self.reply(blocks, completion.stop_reason, completion.usage), marks=marks, sent_at=now)

    async def complete(
        self, prompt: wire.Json, cap: int, shown: bool = False, attempts: int = ATTEMPTS
    ) -> Completion:
        """Retries what may pass, and raises Failure for the rest."""
        model = self.model
        body = {"model": model.name, "max_tokens": cap, **self._parameters(model), **prompt}
        betas = [_TASK_BUDGET_BETA] if self.uses("task_budget") else []
        silence = self._settings.silence_seconds or (SILENCE_HOSTED if model.prices else SILENCE_OTHER)
        emit = self._conversation.emit

        def show(streamed: Streamed) -> None:
            if shown:
                emit(streamed)

        attempt = 0
        while True:
            attempt += 1
            completion = Completion()
            self.streaming = completion if shown else self.streaming
            try:
                await self._client.stream(body, betas, silence, completion, show)
                return completion
            except Failure as failure:
                if shown:
                    self.discard()
                else:
                    self.spend("discarded", completion.usage)
                wait = _wait_after(failure, attempt, attempts)
                if shown:
                    emit(Retrying(str(failure), attempt, wait))
            except asyncio.CancelledError:
                if not shown:  # An interrupted reply is recorded by the loop.
                    self.spend("discarded", completion.usage)
                raise
            await asyncio.sleep(wait)

    def reply(self, blocks: Sequence[Block], stop_reason: str, usage: Usage) -> Reply:
        model = self.model
        dollars = model.prices.itemise(usage) if model.prices else None
        return Reply(
            model=model.name, blocks=tuple(blocks), stop_reason=stop_reason, usage=usage, dollars=dollars
        )

    def record(self, reply: Reply) -> Reply:
        self.streaming = Completion()
        reply = self._conversation.append(reply)
        if (boundary := self._conversation.view.unsettled) and reply.usage.prompt:
            self._conversation.append(Settled(boundary=boundary, usage=reply.usage))
        return reply

    def discard(self) -> None:
        """The reply that was streamed is paid for, and not kept."""
        usage, self.streaming = self.streaming.usage, Completion()
        self.spend("discarded", usage)
        self._conversation.emit(Discarded())

    def spend(self, purpose: Literal["summary", "search", "discarded"], usage: Usage) -> None:
        if usage != Usage():
            priced = self.reply((), "", usage)
            self._conversation.append(
                Spend(purpose=purpose, model=priced.model, usage=usage, dollars=priced.dollars)
            )

    def close(self) -> None:
        if self._describing:
            self._describing.cancel()

    def _parameters(self, model: Model) -> wire.Json:
        parameters: wire.Json = {}
        if self.uses("thinking") and model.thinking == "adaptive":
            # Current models narrate their work in thinking, which they hide unless asked.
            parameters["thinking"] = {"type": "adaptive"} | (
                {"display": "summarized"} if self.uses("display") else {}
            )
        elif self.uses("thinking"):
            parameters["thinking"] = {"type": "enabled", "budget_tokens": _THINKING_BUDGET}
        output: wire.Json = {"effort": self.effort} if self.uses("effort") else {}
        if self.uses("task_budget") and (total := self._settings.task_budget):
            output["task_budget"] = {"type": "tokens", "total": total}
            if dropped := self._conversation.view.dropped:  # It moves only at a commit, so the cache holds.
                output["task_budget"]["remaining"] = max(0, total - dropped)
        return parameters | ({"output_config": output} if output else {})

    def _learnt(self, what: str, model: str) -> str | None:
        return self._conversation.view.choices.get(self._key(what, model))

    def _key(self, what: str, model: str) -> str:
        """Another model, or another --context-window, starts afresh."""
        given = self._settings.context_window
        return f"{what} of {model}" + (f" given {given}" if given and what == "window" else "")


def _wait_after(failure: Failure, attempt: int, attempts: int) -> float:
    if failure.kind not in ("passing", "unreachable"):
        raise failure
    if attempt >= (min(attempts, ATTEMPTS_UNREACHABLE) if failure.kind == "unreachable" else attempts):
        raise Failure("final", f"{str(failure).rstrip('.')}. Gave up after {attempt} attempts.")
    if failure.retry_after is None:
        return min(30, 0.25 * 2.0**attempt) * random.uniform(0.8, 1)
    if not failure.retry_after <= LONGEST_WAIT:
        raise Failure(
            "final", f"{str(failure).rstrip('.')}. The server asks to wait {failure.retry_after:.0f} s."
        )
    return max(0, failure.retry_after)
