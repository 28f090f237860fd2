"""What to do when a request is refused or a reply is cut: mend the view, record that, and try again."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import NoReturn

from agent.caller import Caller
from agent.conversation import Conversation
from agent.events import Notice, TurnOver
from agent.failures import Failure
from agent.pipeline import Pipeline
from agent.trial import Trial
from compaction.items import Item
from compaction.layers import repair
from compaction.records import Note, Prompt, Reply, Result, Usage
from compaction.survivors import guaranteed

HIGHER_CAP = 64_000
_LEAST_HOSTED_WINDOW = 16_000
_LEAST_WINDOW = 2_000
_CUTS = 4
_COUNTS_THE_CAP = re.compile(r"max_tokens|maximum context length")

Rung = Callable[[], Awaitable[bool]]  # True if it changed something, so that another try is worthwhile.


class Recovery:
    """Gets one reply. Each ladder is climbed once, so every way through here ends."""

    def __init__(
        self, conversation: Conversation, caller: Caller, pipeline: Pipeline, after_a_cut: bool
    ) -> None:
        self._conversation, self._caller, self._pipeline = conversation, caller, pipeline
        self._settings = pipeline.situation().settings
        self._trial = Trial(conversation, caller, pipeline.situation)
        self._overflow_ladder = self._overflow_rungs()
        self._may_raise_cap = not after_a_cut
        self._cap = self._higher_cap if after_a_cut else self._settings.output_cap
        self._undercounted = False  # The last reply's usage was too small for its request.

    async def reply(self, check_budget: Callable[[], None]) -> Reply:
        # A window that was only learnt may have grown since, so the server gets to say.
        await self._refuse_the_hopeless(self._caller.stated_model.window)
        try:
            while True:
                check_budget()
                cap = self._caller.output_cap(self._cap)
                try:
                    reply = await self._caller.step(self._trial.view, cap)
                except Failure as failure:
                    await self._mend(failure, cap)
                    continue
                if await self._stands(reply, cap):
                    return reply
        finally:
            self._trial.drop()

    async def _mend(self, failure: Failure, cap: int) -> None:
        if failure.kind == "final":
            raise TurnOver("error", str(failure))
        if failure.kind == "too long":
            self._learn_window(failure.limit, guess=self._conversation.view.size * 9 // 10)
            if _COUNTS_THE_CAP.search(str(failure)) and self._lower_cap(cap):
                return
        elif self._trial.mend(failure, cap):
            return
        elif failure.kind != "too large":
            raise TurnOver("error", f"The server refused the request: {failure}")
        await self._shrink()

    async def _stands(self, reply: Reply, cap: int) -> bool:
        """False if it was discarded for another try."""
        if reply.stop_reason == "refusal":
            self._declined()
            return False
        self._trial.keep()
        if await self._was_truncated(reply.usage):
            return False
        if reply.usage.prompt > self._caller.model.window and self._caller.learnt("window"):
            self._caller.learn("window", "")
        used = reply.usage.prompt + reply.usage.output
        # A local server whose window fills up says `max_tokens` too, but short of the cap and at a round total.
        filled = reply.usage.output < cap and (used + 2) % 256 <= 4 and not self._caller.model.prices
        if reply.stop_reason == "model_context_window_exceeded" or (
            reply.stop_reason == "max_tokens" and filled
        ):
            self._learn_window(0, guess=used)
        elif reply.stop_reason == "max_tokens":
            return not self._raise_cap(cap)
        return True

    def _declined(self) -> None:
        """What was declined in an earlier turn is still in the request, and would have every later one declined."""
        category = self._caller.streaming.stop_detail
        self._caller.discard()
        asked = min(self._conversation.view.requests.in_hand, default=0)

        def earlier(items: Sequence[Item]) -> Sequence[Item]:
            return [item for item in repair.unanswered(items) if item.id < asked]

        layers = (
            repair.set_aside(earlier, "the model declined it", kind) for kind in (Result | Note, Prompt)
        )
        if not any(map(self._trial.add, layers)):
            why = f" ({category})" if category else ""
            raise TurnOver(
                "refusal", f"The model declined to answer{why}. Rephrase it, or go back with /rewind."
            )

    async def _was_truncated(self, usage: Usage) -> bool:
        """A server that leaves cached tokens out also undercounts. Asked again, it reports less still."""
        view, caller = self._conversation.view, self._caller
        before, self._undercounted = self._undercounted, False
        if not view.undercounted(usage) or caller.learnt("usage"):
            return False
        accepted = (
            view.setup_size + sum(item.size for item in view.items if item.measured) if view.steps else 0
        )
        if not max(_LEAST_WINDOW, 0.45 * accepted) <= usage.prompt < caller.model.window:
            if before:
                caller.learn("usage", "leaves out the cache")
            return False
        caller.discard()
        if not before:
            self._undercounted = True
            return True
        self._say(f"The server silently cut the prompt to {usage.prompt:,} tokens. That is its window.")
        self._learn_window(usage.prompt)
        await self._shrink()
        return True

    @property
    def _higher_cap(self) -> int:
        return HIGHER_CAP if self._settings.output_cap < HIGHER_CAP else self._caller.model.max_output

    def _raise_cap(self, cap: int) -> bool:
        higher = self._caller.output_cap(self._higher_cap)
        if not self._may_raise_cap or higher <= cap or not self._settings.continuations:
            return False
        self._cap, self._may_raise_cap = higher, False
        self._caller.discard()
        self._say(f"The reply was cut at {cap:,} tokens. Trying again with room for {higher:,}.")
        return True

    def _lower_cap(self, cap: int) -> bool:
        """Where the cap counts against the window and the prompt itself fits, nothing has to go."""
        situation = self._pipeline.situation()
        lower = min(cap // 2, self._caller.output_cap(cap))
        if situation.size > situation.ceiling or lower < situation.reserve // 4:
            return False
        self._cap, self._may_raise_cap = lower, False
        return self._caller.output_cap(self._cap) < cap

    async def _shrink(self) -> None:
        self._trial.drop()
        for rung in self._overflow_ladder:
            if await rung():
                return
        await self._give_up()

    def _overflow_rungs(self) -> Iterator[Rung]:
        if not self._settings.reactive:
            return
        pipeline, trigger = self._pipeline, "the server found the prompt too long"

        async def cut() -> bool:
            situation = pipeline.situation()
            return await pipeline.cut(min(situation.ceiling, situation.size * 2 // 3), trigger)

        async def compact() -> bool:
            await self._refuse_the_hopeless(self._caller.model.window)
            return await pipeline.try_to_compact(trigger, reactive=True)

        yield lambda: pipeline.drain(trigger)
        yield compact
        yield from [cut] * _CUTS

    def _learn_window(self, stated: int, guess: int = 0) -> None:
        model = self._caller.model
        credible = guess >= (_LEAST_HOSTED_WINDOW if model.prices else 2 * _LEAST_WINDOW)
        if 0 < (window := stated or (guess if credible else 0)) < model.window:
            self._caller.learn("window", window)

    async def _refuse_the_hopeless(self, window: int) -> None:
        """What certainly cannot fit is not sent. What only might not is left to the server to judge."""
        view = self._conversation.view
        doubt = 1.05 if view.setup_measured else 1.6
        if view.size > window * doubt and sum(guaranteed(view).values()) > window * doubt:
            await self._give_up()

    async def _give_up(self) -> NoReturn:
        view, window = self._conversation.view, self._caller.model.window
        sizes = guaranteed(view)
        if sum(sizes.values()) < window * 3 // 4:
            other = " or /rewind" if self._settings.reactive else ", or turn on `compaction.reactive`"
            raise TurnOver("prompt_too_long", f"The server finds the prompt too long. Use /compact{other}.")
        largest = max(sizes, key=sizes.__getitem__)
        if largest == "your message":  # It would be in the way of every later one.
            await self._pipeline.apply(repair.oversized_prompt)
        raise TurnOver(
            "prompt_too_long",
            f"The request cannot fit the window of {window:,} tokens: what must be sent takes about "
            f"{sum(sizes.values()):,}, of which {sizes[largest]:,} for {largest}.",
        )

    def _say(self, text: str) -> None:
        self._conversation.emit(Notice(text, "warning"))
