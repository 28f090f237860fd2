"""The agent as a front end knows it: commands go in, and events come out."""

import asyncio
import contextlib
import traceback
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import Self, cast, get_args

from agent import conversations, reports
from agent.assembly import assemble
from agent.client import NO_KEY
from agent.context import ContextControl
from agent.conversation import Conversation
from agent.events import Changed, Event, Notice, TurnEnded, TurnStarted
from agent.failures import Failure
from agent.history import History
from agent.hygiene import cleaned
from agent.models import Model, full_name
from agent.pipeline import NotCompacted
from agent.project import Project
from agent.setup.schema import Settings
from agent.transcript import TranscriptError
from agent.user_shell import run_for_user
from compaction.blocks import Block, Media, Text
from compaction.records import Prompt, Todo
from compaction.requests import INTERRUPTED
from compaction.tokens import CHARACTERS_A_TOKEN
from tools.permissions import Mode

Job = Callable[[], Awaitable[TurnEnded]]

_INTERRUPTED = (
    "The user interrupted your work here. Do not take it up again unless their next message asks you to."
)


class Agent:
    def __init__(
        self,
        settings: Settings,
        root: Path,
        conversation: Conversation,
        events: asyncio.Queue[Event],
        interactive: bool,
    ) -> None:
        self.settings, self.root, self.id = settings, root, conversation.id
        self._conversation, self._events = conversation, events
        self._project = project = Project.around(conversation, root, settings, interactive)
        self.permissions, self.skills, self.mcp = project.permissions, project.skills, project.mcp
        self._spent_before = sum(conversation.view.spending.by_purpose.values())
        self._loop = assemble(project, conversation, self.spent)
        self.context, self.history = ContextControl(self._loop), History(self._loop)
        self._jobs: deque[tuple[Job, str]] = deque()  # Each with the words that the user typed for it.
        self._working: asyncio.Task[TurnEnded] | None = None
        self._warming: asyncio.Task[None] | None = None

    @classmethod
    async def open(
        cls, settings: Settings, root: Path, conversation_id: str | None = None, interactive: bool = True
    ) -> Self:
        """Raises TranscriptError or SettingsError."""
        root = root.resolve()
        events: asyncio.Queue[Event] = asyncio.Queue()
        if conversation_id:
            conversation = await Conversation.resume(
                conversations.find(conversation_id), root, events.put_nowait
            )
        else:
            conversation = Conversation(conversations.new_path(root), root, events.put_nowait)
        try:
            agent = cls(settings, root, conversation, events, interactive)
            agent._settle_choices()
        except Exception:
            conversation.close()
            raise
        return agent

    async def events(self) -> AsyncIterator[Event]:
        while True:
            yield await self._events.get()

    @property
    def busy(self) -> bool:
        return self._working is not None

    @property
    def queued(self) -> list[str]:
        prompts = [prompt.shown for prompt in self._loop.prompts.waiting]
        return [*prompts, *(typed for _, typed in self._jobs if typed)]

    @property
    def model(self) -> Model:
        return self._loop.caller.model

    @property
    def effort(self) -> str | None:
        return self._loop.caller.effort

    @property
    def todos(self) -> tuple[Todo, ...]:
        return self._conversation.view.ledger.todos

    @property
    def has_transcript(self) -> bool:
        return self._conversation.path.exists()

    def spent(self) -> float:
        """Dollars, since this run began."""
        return sum(self._conversation.view.spending.by_purpose.values()) - self._spent_before

    def gauge(self) -> reports.Gauge:
        loop = self._loop
        streamed = loop.caller.streaming.characters // CHARACTERS_A_TOKEN
        priced = self.model.prices is not None
        return reports.gauge(
            loop.pipeline.situation(), loop.setup_size(), streamed, loop.pipeline.summarising, priced
        )

    def bill(self) -> reports.Bill:
        return reports.bill(self._conversation.view)

    def warm_up(self) -> None:
        """Starts whatever is slow to load. A front end calls it once it has drawn itself."""
        self._warming = self._warming or asyncio.create_task(self._warm_up())

    def submit(self, text: str, media: Sequence[Media] = (), typed: str = "") -> None:
        """Starts a turn, or waits for the next step of the one under way."""
        blocks: tuple[Block, ...] = (*media, Text(cleaned(text))) if text.strip() else tuple(media)
        if blocks:
            self._loop.prompts.waiting.append(Prompt(blocks=blocks, typed=cleaned(typed)))
            self._events.put_nowait(Changed())
            # A turn that is being interrupted will deliver nothing more.
            if not self._working or (self._working.cancelling() and not self._jobs):
                self._start(self._turn)

    def take_back(self) -> list[str]:
        """Empties the queue. What a failed or interrupted turn did not deliver stays in it until then."""
        texts = self.queued
        self._loop.prompts.waiting.clear()
        self._jobs.clear()
        self._events.put_nowait(Changed())
        return texts

    def interrupt(self) -> None:
        self._jobs.clear()
        if self._working and not self._working.cancelling():  # A second one would cut short the cleaning up.
            self._working.cancel()

    def compact(self, focus: str = "") -> None:
        self._start(lambda: self._compact(cleaned(focus)), f"/compact {focus}".rstrip())

    def shell(self, command: str) -> None:
        self._start(lambda: run_for_user(self._loop, cleaned(command)), f"!{command}")

    def set_model(self, name: str) -> None:
        self._choose_between_steps("model", full_name(name))

    def set_effort(self, level: str | None) -> None:
        self._choose_between_steps("effort", level or "")

    def set_mode(self, mode: Mode) -> None:
        self.permissions.mode = mode
        with self._reporting():
            self._conversation.choose("mode", mode)

    async def settle(self) -> None:
        """Lets a summary under way finish, so that the next run can commit it."""
        await self._loop.pipeline.settle()

    async def close(self) -> None:
        self.interrupt()
        if self._warming:
            self._warming.cancel()
        if self._working:
            await asyncio.wait([self._working])
        await self._loop.close()
        await self.mcp.close()
        await self._project.client.close()

    def _settle_choices(self) -> None:
        """A resumed conversation keeps its model, effort and mode, unless a flag says otherwise."""
        settings, stored = self.settings, self._conversation.view.choices
        configured = {
            "model": ("model", full_name(settings.model)),
            "effort": ("effort", settings.effort or ""),
            "mode": ("permission_mode", settings.permission_mode),
        }
        for name, (setting, value) in configured.items():
            # Going without permissions is never carried over.
            if name not in stored or setting in settings.from_flags or stored[name] == "bypassPermissions":
                self._conversation.choose(name, value)
        if settings.task_budget:  # A new one starts afresh.
            self._conversation.choose("task budget", str(settings.task_budget))
        if stored["mode"] in get_args(Mode):
            self.permissions.mode = cast(Mode, stored["mode"])

    def _choose_between_steps(self, name: str, value: str) -> None:
        with self._reporting():
            if self.busy:
                self._loop.pending_choices[name] = value
            else:
                self._conversation.choose(name, value)

    async def _warm_up(self) -> None:
        if self._project.client.lacks_key and self._project.interactive:
            self._events.put_nowait(Notice(NO_KEY, "warning"))
        await self.skills.discover()
        if not self._project.client.lacks_key:
            with contextlib.suppress(Failure):  # The first call reports it.
                await self._project.client.load()
                await self._loop.caller.describe_model()
        # Last, or loading their SDK would slow the first request.
        if self._project.interactive:
            self.mcp.start()
        else:
            await self.mcp.start_unknown()
        self._events.put_nowait(Changed())

    async def _turn(self) -> TurnEnded:
        try:
            return await self._loop.turn()
        except asyncio.CancelledError:
            if self._conversation.view.requests.in_hand:
                self._conversation.note(INTERRUPTED, _INTERRUPTED)
            raise

    async def _compact(self, focus: str) -> TurnEnded:
        await self._loop.prepare()
        try:
            async with self._loop.stepping:
                await self._loop.pipeline.compact("you asked", focus, manual=True)
        except NotCompacted as reason:
            self._events.put_nowait(Notice(str(reason), "warning"))
            return TurnEnded("done", str(reason))
        return TurnEnded("done", f"Compacted to about {self._conversation.view.size:,} tokens.")

    def _start(self, job: Job, typed: str = "") -> None:
        if self._working:
            self._jobs.append((job, typed))
            self._events.put_nowait(Changed())
            return
        self._events.put_nowait(TurnStarted())
        self._working = asyncio.ensure_future(job())
        self._working.add_done_callback(self._finish)

    def _finish(self, task: asyncio.Task[TurnEnded]) -> None:
        self._working = None
        if task.cancelled():
            ended = TurnEnded("interrupted", "Interrupted.")
        elif error := task.exception():
            sentence = str(error) if isinstance(error, TranscriptError) else _unexpected(error)
            ended = TurnEnded("error", cleaned(sentence))
        else:
            ended = task.result()
        with self._reporting():
            self._loop.apply_pending_choices()
        self._events.put_nowait(ended)
        if self._jobs:
            self._start(*self._jobs.popleft())
        elif self._loop.prompts.waiting and ended.reason == "done":
            self._start(self._turn)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except TranscriptError as error:
            self._events.put_nowait(Notice(str(error), "error"))


def _unexpected(error: BaseException) -> str:
    where = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Foldline hit a fault of its own ({type(error).__name__}: {error}, at {Path(where.filename).name}:"
        f"{where.lineno}). The conversation is saved, and can go on."
    )
