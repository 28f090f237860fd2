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
from agent.setup.files import digest
from agent.setup.schema import Settings
from agent.stream import Completion
from compaction.blocks import Block
from compaction.cache import FIVE_MINUTES
from compaction.items import Item
from compaction.records import Mark, Reply, Settled, Setup, Spend, Usage
from compaction.view import View

ATTEMPTS = 10
ATTEMPTS_UNREACHABLE = 3
FIRST_WAIT = 0.5  # Seconds. It doubles, up to 30.
LONGEST_WAIT = 300  # That a server may ask for.
SILENCE_HOSTED = 90  # The hosted service sends pings. A local server is silent while it reads a long prompt.
SILENCE_OTHER = 600
_THINKING_BUDGET = 4_000
_TASK_BUDGET_BETA = "task-budgets-2026-03-13"

Feature = Literal[
    "task_budget", "effort", "display", "ttl", "cache_control", "thinking"
]  # A server may lack each.


class Caller:
    def __init__(self, client: Client, conversation: Conversation, settings: Settings) -> None:
        self._client, self._conversation, self._settings = client, conversation, settings
        self._describing: asyncio.Task[None] | None = None
        self._server = digest(client.server)[:8]  # The address itself may hold a password.
        self._sent: tuple[tuple[Mark, ...], float] = ((), 0)
        self.streaming = Completion()  # The reply under way, for the gauge and for an interruption.
        self.supposed: dict[str, int | str] = {}  # What `learn` will be told, if the server agrees.

    @property
    def model(self) -> Model:
        model = self.stated_model
        return replace(
            model,
            window=min(model.window, self._limit("window") or model.window),
            max_output=self._limit("max_output") or model.max_output,
        )

    @property
    def stated_model(self) -> Model:
        """As it is described, whatever the server has since been found to accept."""
        model = self._client.catalogue.model(self._name)
        return replace(model, window=self._settings.context_window or model.window)

    @property
    def effort(self) -> str | None:
        return self._conversation.view.choices.get("effort") or None

    @property
    def setup(self) -> Setup:
        """Less any tool whose schema the server has rejected."""
        setup, rejected = self._conversation.view.setup, self.learnt("rejected tools").split()
        assert setup, "the briefing records it before the first call"
        return replace(setup, tools=tuple(tool for tool in setup.tools if tool.name not in rejected))

    def learn(self, what: str, value: int | str) -> None:
        self._conversation.choose(self._key(what), str(value))

    def learnt(self, what: str) -> str:
        return str(self.supposed.get(what) or self._conversation.view.choices.get(self._key(what), ""))

    def uses(self, feature: Feature) -> bool:
        model = self.model
        wanted = {
            "task_budget": self._settings.task_budget,
            "effort": self.effort,
            "display": model.thinking == "adaptive",
            "thinking": model.thinking == "adaptive"
            or (model.thinking and model.window >= 8 * _THINKING_BUDGET),
        }
        return bool(wanted.get(feature, True)) and not self.learnt(feature)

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
        return wire.prompt(self.setup, items, marks)

    async def step(self, view: View, cap: int) -> Reply:
        """The next reply, streamed to the user and not yet recorded."""
        now = time.time()
        marks = view.cache.place_marks(view.items, view.head, now) if self.uses("cache_control") else ()
        if not self.uses("ttl"):
            marks = tuple(Mark(mark.item, FIVE_MINUTES) for mark in marks)
        self._sent = marks, now
        completion = await self.complete(self.prompt(view.items, marks), cap, shown=True)
        blocks = completion.blocks({call.id for item in view.items for call in item.calls})
        return self.reply(blocks, completion.stop_reason, completion.usage)

    async def complete(
        self, prompt: wire.Json, cap: int, shown: bool = False, attempts: int = ATTEMPTS
    ) -> Completion:
        """Retries what may pass, and raises Failure for the rest."""
        model = self.model
        body = {"model": model.name, "max_tokens": cap, **self._parameters(model, cap), **prompt}
        betas = [_TASK_BUDGET_BETA] if self.uses("task_budget") else []
        silence = self._settings.silence_seconds or (SILENCE_HOSTED if model.prices else SILENCE_OTHER)
        emit = self._conversation.emit

        def show(streamed: Streamed) -> None:
            if shown:
                emit(streamed)

        attempt = 0
        while True:
            attempt += 1
            completion = Completion(model.name)
            self.streaming = completion if shown else self.streaming
            try:
                # Ever more patient, or a server that is only slow would never be heard out.
                await self._client.stream(body, betas, silence * attempt, completion, show)
                return completion
            except Failure as failure:
                if shown:
                    self.discard()
                else:
                    self.spend("discarded", completion)
                wait = _wait_after(failure, attempt, attempts)
                if shown:
                    emit(Retrying(str(failure), attempt, wait))
            except asyncio.CancelledError:
                if not shown:  # An interrupted reply is recorded by the loop.
                    self.spend("discarded", completion)
                raise
            await asyncio.sleep(wait)

    def reply(self, blocks: Sequence[Block], stop_reason: str, usage: Usage) -> Reply:
        marks, sent_at = self._sent
        return Reply(
            model=self._name,
            blocks=tuple(blocks),
            stop_reason=stop_reason,
            usage=usage,
            dollars=self._price(self._name, usage),
            marks=marks,
            sent_at=sent_at,
        )

    def record(self, reply: Reply) -> Reply:
        self.streaming = Completion()
        reply = self._conversation.append(reply)
        if (boundary := self._conversation.view.unsettled) and reply.usage.prompt:
            self._conversation.append(Settled(boundary=boundary, usage=reply.usage))
        return reply

    def discard(self) -> None:
        """The reply that was streamed is paid for, and not kept."""
        streamed, self.streaming = self.streaming, Completion()
        self.spend("discarded", streamed)
        self._conversation.emit(Discarded())

    def spend(self, purpose: Literal["summary", "search", "discarded"], completion: Completion) -> None:
        """It is booked to the model that was asked, which the user may have changed since."""
        if (usage := completion.usage) != Usage():
            dollars = self._price(completion.model, usage)
            self._conversation.append(
                Spend(purpose=purpose, model=completion.model, usage=usage, dollars=dollars)
            )

    def close(self) -> None:
        if self._describing:
            self._describing.cancel()

    def _parameters(self, model: Model, cap: int) -> wire.Json:
        parameters: wire.Json = {}
        if self.uses("thinking") and model.thinking == "adaptive":
            # Current models narrate their work in thinking, which they hide unless asked.
            parameters["thinking"] = {"type": "adaptive"} | (
                {"display": "summarized"} if self.uses("display") else {}
            )
        elif self.uses("thinking") and cap > _THINKING_BUDGET:
            parameters["thinking"] = {"type": "enabled", "budget_tokens": _THINKING_BUDGET}
        output: wire.Json = {"effort": self.effort} if self.uses("effort") else {}
        if self.uses("task_budget") and (total := self._settings.task_budget):
            output["task_budget"] = {"type": "tokens", "total": total}
            if dropped := self._conversation.view.dropped:  # It moves only at a commit, so the cache holds.
                output["task_budget"]["remaining"] = max(0, total - dropped)
        return parameters | ({"output_config": output} if output else {})

    @property
    def _name(self) -> str:
        return self._conversation.view.choices.get("model") or full_name(self._settings.model)

    def _price(self, model: str, usage: Usage) -> dict[str, float] | None:
        prices = self._client.catalogue.model(model).prices
        return prices.itemise(usage) if prices else None

    def _limit(self, what: str) -> int:
        return int(learnt) if (learnt := self.learnt(what)).isdecimal() else 0

    def _key(self, what: str) -> str:
        """Another server, model, --context-window or effort starts afresh."""
        given = (
            self._settings.context_window if what == "window" else self.effort if what == "effort" else None
        )
        return f"{what} of {self._name} at {self._server}" + (f" given {given}" if given else "")


def _wait_after(failure: Failure, attempt: int, attempts: int) -> float:
    if failure.kind not in ("passing", "unreachable"):
        raise failure
    if attempt >= (min(attempts, ATTEMPTS_UNREACHABLE) if failure.kind == "unreachable" else attempts):
        raise Failure("final", f"{str(failure).rstrip('.')}. Gave up after {attempt} attempts.")
    if failure.retry_after is None:
        return min(30, FIRST_WAIT * 2.0 ** (attempt - 1)) * random.uniform(0.8, 1)
    if not failure.retry_after <= LONGEST_WAIT:
        raise Failure(
            "final", f"{str(failure).rstrip('.')}. The server asks to wait {failure.retry_after:.0f} s."
        )
    return max(0, failure.retry_after)
