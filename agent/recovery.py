"""What to do when a request is refused or a reply is cut: mend the view, record that, and try again."""

import re
from collections.abc import Awaitable, Callable, Iterator

from agent.caller import FEATURE_WORDS, Caller
from agent.conversation import Conversation
from agent.events import Notice, TurnOver
from agent.failures import Failure, Kind
from agent.pipeline import Pipeline
from compaction.layers import repair
from compaction.records import Reply
from compaction.settings import CompactionSettings
from compaction.situation import Layer
from compaction.survivors import guaranteed

HIGHER_CAP = 64_000
_LEAST_GUESSED_WINDOW = 16_000
_LEAST_CREDIBLE_PROMPT = 2_000
_CUTS = 4
_REPAIRS: dict[Kind, Layer] = {
    "too large": repair.media("the request was too large"),
    "media": repair.media("the server rejected it"),
    "thinking": repair.thinking,
}

Rung = Callable[[], Awaitable[bool]]  # True if it changed something, so that another try is worthwhile.


class Recovery:
    """Gets one reply. Each ladder is climbed once, so every way through here ends."""

    def __init__(
        self, conversation: Conversation, caller: Caller, pipeline: Pipeline, settings: CompactionSettings
    ) -> None:
        self._conversation, self._caller, self._pipeline, self._settings = (
            conversation,
            caller,
            pipeline,
            settings,
        )
        self._overflow_ladder = self._overflow_rungs()
        self._cap = settings.output_cap

    async def reply(self) -> Reply:
        while True:
            await self._refuse_the_hopeless()
            cap = self._caller.output_cap(self._cap)
            try:
                reply = await self._caller.step(cap)
            except Failure as failure:
                await self._mend(failure)
                continue
            if not await self._retry_instead(reply, cap):
                return reply

    async def _retry_instead(self, reply: Reply, cap: int) -> bool:
        if self._was_truncated(reply):
            self._caller.discard()
            self._say(
                f"The server silently cut the prompt to {reply.usage.prompt:,} tokens. That is its window."
            )
            await self._mend(Failure("too long", "the server cuts prompts", limit=reply.usage.prompt))
            return True
        if reply.stop_reason == "refusal":
            self._caller.discard()
            if await self._pipeline.apply(repair.unanswered("the model declined it", this_turn_too=False)):
                return True
            raise TurnOver("refusal", "The model declined to answer. Rephrase it, or go back with /rewind.")
        # A local server whose window fills up also says `max_tokens`, but short of the cap.
        filled = reply.usage.output < cap - 1 and not self._caller.model.prices
        if reply.stop_reason == "model_context_window_exceeded" or (
            reply.stop_reason == "max_tokens" and filled
        ):
            used = reply.usage.prompt + reply.usage.output
            hosted = self._caller.model.prices is not None
            self._learn_window(max(used, _LEAST_GUESSED_WINDOW if hosted else _LEAST_CREDIBLE_PROMPT))
        elif reply.stop_reason == "max_tokens":
            return self._raise_cap(cap)
        return False

    def _raise_cap(self, cap: int) -> bool:
        higher = HIGHER_CAP if self._settings.output_cap < HIGHER_CAP else self._caller.model.max_output
        if self._cap == higher or self._caller.output_cap(higher) <= cap or not self._settings.continuations:
            return False
        self._cap = higher
        self._caller.discard()
        self._say(
            f"The reply was cut at {cap:,} tokens. Trying again with room for {self._caller.output_cap(higher):,}."
        )
        return True

    async def _mend(self, failure: Failure) -> None:
        if failure.kind == "too long":
            size = self._conversation.view.size
            self._learn_window(failure.limit or max(size * 9 // 10, _LEAST_GUESSED_WINDOW))
        if failure.kind == "final":
            raise TurnOver("error", str(failure))
        if failure.kind != "too long" and await self._repair(failure):
            return
        if failure.kind not in ("too long", "too large"):
            raise TurnOver("error", f"The server refused the request: {failure}")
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
            await self._refuse_the_hopeless()
            return await pipeline.try_to_compact(trigger, reactive=True)

        yield lambda: pipeline.drain(trigger)
        yield compact
        yield from [cut] * _CUTS

    async def _repair(self, failure: Failure) -> bool:
        """Each repair removes its own cause, so none can apply twice."""
        said = str(failure).lower()
        if failure.kind in _REPAIRS and await self._pipeline.apply(_REPAIRS[failure.kind]):
            return True
        if failure.kind == "too large":
            return False
        if self._drop_parameter(said):
            return True
        for layer in (
            repair.foreign_blocks,
            repair.named_message(said),
            repair.unanswered("the server rejected it"),
        ):
            if await self._pipeline.apply(layer):
                return True
        return False

    def _drop_parameter(self, said: str) -> bool:
        caller = self._caller
        if "max_tokens" in said and "budget_tokens" not in said:
            sent = caller.output_cap(self._cap)
            allowed = max(
                (int(n) for n in re.findall(r"\d{3,}", said) if 256 <= int(n) < sent), default=sent // 2
            )
            if 256 <= allowed < caller.model.max_output:
                caller.learn("max_output", allowed)
                return True
        for feature, words in FEATURE_WORDS.items():
            if any(word in said for word in words) and caller.uses(feature):
                caller.learn(feature, "rejected")
                self._say(f"This server rejects `{feature}`, so it is left out from now on.")
                return True
        return False

    def _was_truncated(self, reply: Reply) -> bool:
        """A server that leaves cached tokens out of its count also undercounts, but by less than it once took."""
        view, prompt = self._conversation.view, reply.usage.prompt
        accepted = (
            view.setup_size + sum(item.size for item in view.items if item.measured) if view.steps else 0
        )
        credible = prompt >= max(_LEAST_CREDIBLE_PROMPT, 0.45 * accepted)
        return credible and prompt < self._caller.model.window and view.undercounted(reply.usage)

    def _learn_window(self, window: int) -> None:
        if window < self._caller.model.window:
            self._caller.learn("window", window)

    async def _refuse_the_hopeless(self) -> None:
        """What certainly cannot fit is not sent. What only might not is left to the server to judge."""
        view, window = self._conversation.view, self._caller.model.window
        doubt = 1.05 if view.setup_measured else 1.6
        if view.size > window * doubt and sum(guaranteed(view).values()) > window * doubt:
            await self._give_up()

    async def _give_up(self) -> None:
        view, window = self._conversation.view, self._caller.model.window
        sizes = guaranteed(view)
        if sum(sizes.values()) < window * 3 // 4:
            how = (
                "/compact or /rewind"
                if self._settings.reactive
                else "/compact, or turn on `compaction.reactive`"
            )
            raise TurnOver("prompt_too_long", f"The server finds the prompt too long. Use {how}.")
        largest = max(sizes, key=sizes.__getitem__)
        if largest == "your message":
            await self._pipeline.apply(
                repair.oversized_prompt
            )  # Or it would be in the way of every later one.
        raise TurnOver(
            "prompt_too_long",
            f"The request cannot fit the window of {window:,} tokens: what must be sent takes about "
            f"{sum(sizes.values()):,}, of which {sizes[largest]:,} for {largest}.",
        )

    def _say(self, text: str) -> None:
        self._conversation.emit(Notice(text, "warning"))
