"""The agent loop: compact, call the model, run its tools, and go round until it has answered."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from agent.briefing import Briefing
from agent.caller import Caller
from agent.conversation import Conversation
from agent.dispatch import Dispatcher
from agent.events import Discarded, Notice, TurnEnded, TurnOver
from agent.gate import Gate
from agent.pipeline import Pipeline
from agent.project import Project
from agent.prompts import PromptQueue
from agent.recovery import Recovery
from agent.toolbox import Toolbox
from compaction.blocks import Block, Text, calls_in, text_of
from compaction.layers import repair
from compaction.records import Reply, Usage
from compaction.requests import GO_ON
from compaction.tokens import encoding
from tools.workspace import Workspace

_CUT = ("max_tokens", "model_context_window_exceeded")
_AFTER_A_CUT = (
    "Your reply was cut off by the output limit, and no tool call in it was run. Go on from the cut, with no "
    "apology or recap. Do what is left in smaller pieces."
)
_NUDGES = 8  # In a row, from pauses, empty replies and Stop hooks together.


@dataclass
class _Turn:
    steps: int = 0
    answer: str = ""
    cuts: int = 0  # In a row.
    nudges: int = 0  # In a row.
    stop_hook_active: bool = False


@dataclass
class Loop:
    project: Project
    conversation: Conversation
    workspace: Workspace
    toolbox: Toolbox
    briefing: Briefing
    caller: Caller
    pipeline: Pipeline
    gate: Gate
    prompts: PromptQueue
    dispatcher: Dispatcher
    spent: Callable[[], float]  # Dollars, in this run.
    is_subtask: bool
    pending_choices: dict[str, str] = field(default_factory=dict)  # Made during a step, for the next.
    stepping: asyncio.Lock = field(default_factory=asyncio.Lock)  # The user's own edits wait for it.
    closed: bool = False

    async def turn(self) -> TurnEnded:
        """Works on the waiting prompts. Cancelling it is the way to interrupt it, and is safe at any point."""
        turn = _Turn()
        try:
            await self.prepare()
            while True:
                async with self.stepping:
                    self.apply_pending_choices()
                    self._check_limits(turn)
                    await self.prompts.deliver(steering=turn.steps > 0)
                    if await self._step(turn):
                        return TurnEnded("done", turn.answer, turn.steps)
        except TurnOver as over:
            return TurnEnded(over.reason, str(over), turn.steps)

    async def prepare(self) -> None:
        self.gate.stop, self.pipeline.requested = "", None
        await asyncio.to_thread(encoding)
        await self.caller.describe_model()
        self.dispatcher.close_open_calls()
        await self.pipeline.apply(repair.broken_steps)
        await self.briefing.before_turn()
        self.briefing.before_call(self.toolbox.offered())

    def apply_pending_choices(self) -> None:
        while self.pending_choices:
            self.conversation.choose(*self.pending_choices.popitem())

    def setup_size(self) -> int:
        return self.conversation.view.setup_size or self.briefing.estimate(self.toolbox.offered())

    async def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self.caller.close()
        try:
            await self.pipeline.abandon()
            await self.workspace.close()
        finally:
            self.conversation.close()

    async def _step(self, turn: _Turn) -> bool:
        """True when the turn has its answer."""
        await self.pipeline.before_call()
        self.briefing.before_call(self.toolbox.offered())  # Second, as a commit lets waiting changes through.
        reply, malformed = await self._call_model(after_a_cut=turn.cuts > 0)
        turn.steps += 1
        turn.answer = (turn.answer if turn.cuts else "") + text_of(reply.blocks)
        turn.cuts = turn.cuts + 1 if reply.stop_reason in _CUT else 0
        if calls := calls_in(reply.blocks):
            turn.nudges = 0
            await self.dispatcher.run(calls, malformed)
            return False
        if nudge := await self._reason_to_go_on(turn, reply):
            self.conversation.note(GO_ON, nudge)
        return not nudge

    async def _call_model(self, after_a_cut: bool) -> tuple[Reply, dict[str, str]]:
        caller = self.caller
        try:
            reply = await Recovery(self.conversation, caller, self.pipeline, after_a_cut).reply(
                self._check_budget
            )
        except asyncio.CancelledError:
            if (partial := caller.streaming).usage != Usage():
                caller.record(caller.reply(_text_only(partial.blocks()), "interrupted", partial.usage))
            self.conversation.emit(Discarded())
            raise
        malformed = caller.streaming.malformed
        if reply.stop_reason in _CUT:
            reply = replace(reply, blocks=_text_only(reply.blocks))
        return caller.record(reply), malformed

    async def _reason_to_go_on(self, turn: _Turn, reply: Reply) -> str:
        """What to tell a model that has stopped without finishing; nothing if it has finished."""
        if turn.cuts > self.project.settings.compaction.continuations:
            raise TurnOver(
                "max_output", "The reply kept being cut off by the output limit. Ask for less at a time."
            )
        if turn.cuts:
            return _AFTER_A_CUT
        turn.nudges += 1
        if turn.nudges > _NUDGES:
            self.conversation.emit(
                Notice(f"Stopped after {_NUDGES} replies in a row that did no work.", "warning")
            )
            return ""
        if reply.stop_reason == "pause_turn":
            return "Go on."
        if not reply.blocks and turn.nudges == 1:
            return "Your reply was empty. Go on with the work, or give your answer."
        if not reply.blocks or reply.stop_reason not in ("end_turn", "stop_sequence"):
            what = f"stopped with `{reply.stop_reason}`" if reply.blocks else "sent an empty reply"
            self.conversation.emit(Notice(f"The model {what}.", "warning"))
        if self.is_subtask:
            return ""
        active, answer = turn.stop_hook_active, turn.answer
        hooked = await self.gate.fire("Stop", stop_hook_active=active, last_assistant_message=answer)
        turn.stop_hook_active = True
        return (
            f"A hook says that you are not done: {hooked.block}" if hooked.block and not hooked.stop else ""
        )

    def _check_limits(self, turn: _Turn) -> None:
        settings = self.project.settings
        if self.closed:
            raise TurnOver("interrupted", "Interrupted.")
        if settings.max_turns and turn.steps >= settings.max_turns:
            raise TurnOver("max_turns", f"Stopped at the limit of {settings.max_turns} model calls.")
        self._check_budget()

    def _check_budget(self) -> None:
        if budget := self.project.settings.max_budget_usd:
            if not self.caller.model.prices:
                raise TurnOver(
                    "error", f"The price of {self.caller.model.name} is unknown, so no budget can be kept."
                )
            if self.spent() >= budget:
                raise TurnOver(
                    "max_budget", f"Stopped at the budget of ${budget:g}: ${self.spent():.2f} is spent."
                )


def _text_only(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
    """What is kept of an unfinished reply. A call in it may look whole, and must never run."""
    return tuple(block for block in blocks if isinstance(block, Text))
