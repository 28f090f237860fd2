"""Runs the compaction layers before each model call, and does the I/O that they cannot."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from agent.caller import Caller
from agent.conversation import Conversation
from agent.events import Changed, Notice
from agent.gate import Gate
from agent.summariser import Brief, Summariser, SummaryFailed
from agent.transcript import TranscriptError
from compaction import policy
from compaction.items import size_of
from compaction.layers import auto_compact, collapse, snip
from compaction.prices import TYPICAL
from compaction.records import Boundary, Note, Staged
from compaction.settings import CompactionSettings
from compaction.situation import Layer, Situation
from compaction.survivors import Folding, guaranteed


class NotCompacted(Exception):
    """One sentence on why the context was left as it was."""


class Pipeline:
    def __init__(
        self,
        conversation: Conversation,
        caller: Caller,
        settings: CompactionSettings,
        gate: Gate,
        jobs: Callable[[], list[str]],
        recent_files: Callable[[], Awaitable[list[Note]]],
    ) -> None:
        self._conversation, self._caller, self._settings, self._gate = conversation, caller, settings, gate
        self._jobs, self._recent_files = jobs, recent_files
        self.summariser = Summariser(caller)
        self._breaker = auto_compact.Breaker()
        self._background: asyncio.Task[None] | None = None
        self._waiting = False
        self.requested: str | None = None  # The focus of a compaction that the model asked for.

    @property
    def summarising(self) -> bool:
        return self._waiting or self._background is not None

    def situation(self) -> Situation:
        view, model = self._conversation.view, self._caller.model
        return Situation(
            view=view,
            settings=self._settings,
            window=model.window,
            prices=model.prices or TYPICAL,
            binds_thinking=model.binds_thinking,
            now=time.time(),
            jobs=tuple(self._jobs()),
            can_summarise=not self._breaker.is_open(view.steps),
        )

    async def before_call(self) -> None:
        if self.requested is not None:
            focus, self.requested = self.requested, None
            await self.try_to_compact("the model asked", focus)
        situation = self.situation()
        if await self._commit(policy.decide(situation)):
            situation = self.situation()
        if situation.size > situation.ceiling:
            await self._make_room()
        elif not self._background and (order := collapse.order_summary(situation)):
            self._background = asyncio.create_task(self._stage(situation, order))
            self._conversation.emit(Changed())

    async def apply(self, layer: Layer) -> bool:
        return await self._commit(policy.enact(self.situation(), layer))

    async def drain(self, trigger: str) -> bool:
        """Commits the staged summary, or the one under way."""
        await self.settle()
        return await self.apply(partial(collapse.drain, trigger=trigger))

    async def cut(self, target: int, trigger: str) -> bool:
        return await self.apply(partial(snip.cut_to_fit, target=target, trigger=trigger))

    async def compact(
        self, trigger: str, focus: str = "", manual: bool = False, reactive: bool = False
    ) -> None:
        """One summary of everything, waited for. Raises NotCompacted, and then nothing has changed."""
        situation = self.situation()
        stop = auto_compact.short_tail(situation) if reactive else len(situation.view.items)
        layer = "compact" if manual else "reactive compact" if reactive else "auto compact"

        def boundary(summary: str, files: list[Note]) -> Boundary | None:
            folding = Folding(layer, trigger, 0, stop, summary, covers=situation.view.next_id - 1)
            made = policy.enact(self.situation(), partial(auto_compact.compact, folding=folding, files=files))
            return made if made and made.tokens_after < made.tokens_before else None

        if not situation.view.steps or not boundary("Notes.", []):
            raise NotCompacted("There is nothing to compact: a summary would not make the context smaller.")
        await self.abandon()
        focus = await self._before_summary("manual" if manual else "auto", focus)
        brief = Brief(list(situation.view.items), size_of(situation.view.items[:stop]), focus)
        has_media = any(item.has_media for item in brief.items)
        write = self.summariser.from_text if reactive or has_media else self.summariser.from_cache
        self._set_waiting(True)
        try:
            made = boundary(await write(situation, brief), await self._recent_files())
            if not made:
                raise SummaryFailed("it would not have made the context smaller")
        except SummaryFailed as failure:
            raise NotCompacted(self._failed(failure)) from None
        finally:
            self._set_waiting(False)
        await self._commit(made, manual)

    async def try_to_compact(self, trigger: str, focus: str = "", reactive: bool = False) -> bool:
        if not self.situation().can_summarise:
            return False
        try:
            await self.compact(trigger, focus, reactive=reactive)
        except NotCompacted as reason:
            self._conversation.emit(Notice(str(reason), "warning"))
            return False
        return True

    async def settle(self) -> None:
        """Waits for a summary under way, so that it is staged."""
        if self._background:
            await asyncio.wait([self._background])

    async def abandon(self) -> None:
        """Drops a summary under way, as the history that it tells of is about to change."""
        if self._background:
            self._background.cancel()
            await self.settle()
            self._background = None

    async def _make_room(self) -> None:
        trigger = "the window is full"

        def too_full() -> bool:
            situation = self.situation()
            # Where what must stay is itself past the ceiling, only the window can be aimed for.
            reachable = sum(guaranteed(situation.view).values()) < situation.ceiling - situation.room // 4
            return situation.size > (situation.ceiling if reachable else situation.window)

        situation = self.situation()
        if sum(guaranteed(situation.view).values()) > situation.window:
            return
        if too_full():
            await self.drain(trigger)
        if too_full() and self._settings.auto_compact:
            await self.try_to_compact(trigger)
        if too_full() and self._settings.snip:
            situation = self.situation()
            await self.cut(situation.ceiling - situation.room // 4, trigger)

    async def _stage(self, situation: Situation, order: collapse.Order) -> None:
        items = situation.view.items[: order.length]
        last = max(item.id for item in items if not item.topic)
        try:
            brief = Brief(items, order.replaces, await self._before_summary("auto", ""), order.merges)
            text = await self.summariser.from_cache(situation, brief)
            self._conversation.append(Staged(last=last, merges=order.merges, text=text))
        except SummaryFailed as failure:
            self._conversation.emit(Notice(self._failed(failure), "warning"))
        except (NotCompacted, TranscriptError) as reason:
            self._breaker.failed(self._conversation.view.steps)
            self._conversation.emit(Notice(str(reason), "warning"))
        finally:
            self._background = None
            self._conversation.emit(Changed())

    async def _before_summary(self, trigger: str, focus: str) -> str:
        outcome = await self._gate.fire("PreCompact", trigger, trigger=trigger, custom_instructions=focus)
        if outcome.block or outcome.stop:
            raise NotCompacted(f"A hook stopped the compaction: {outcome.block or outcome.stop}")
        return f"{focus}\n{outcome.context}".strip()

    async def _commit(self, boundary: Boundary | None, manual: bool = False) -> bool:
        if not boundary:
            return False
        self._conversation.append(boundary)
        if lost := boundary.words_lost:
            said = (
                f"{lost} of your oldest messages are no longer sent word for word. /pin keeps one for good."
            )
            self._conversation.emit(Notice(said, "warning"))
        if boundary.summary:
            if manual:
                self._breaker = auto_compact.Breaker()
            elif self._breaker.succeeded(
                self._conversation.view.steps, self._conversation.view.requests.current
            ):
                self._thrashing()
            trigger = "manual" if manual else "auto"
            await self._gate.fire("PostCompact", trigger, trigger=trigger, compact_summary=boundary.summary)
        return True

    def _failed(self, failure: SummaryFailed) -> str:
        opened = self._breaker.failed(self._conversation.view.steps)
        paused = (
            " After three failures, summaries are paused; work goes on by clearing and cutting."
            if opened
            else ""
        )
        return f"The summary failed: {failure}. Nothing was changed.{paused}"

    def _thrashing(self) -> None:
        self._conversation.emit(
            Notice(
                "The context has refilled straight after each of the last compactions, so summaries are paused; "
                "work goes on by clearing and cutting.",
                "warning",
            )
        )
        self._conversation.note(
            "context",
            "The context keeps refilling as soon as it is compacted. Do not read the same large files or output "
            "again: use Grep, or Read with a narrow range.",
        )

    def _set_waiting(self, waiting: bool) -> None:
        self._waiting = waiting
        self._conversation.emit(Changed())
