"""Seeing and steering the context: what the next request holds, and the user's edits to it."""

import asyncio

import msgspec
from msgspec import Struct

from agent.loop import Loop
from agent.reports import Kind, kind_of
from agent.summariser import Brief, SummaryFailed
from agent.transcript import TranscriptError
from compaction import manual, policy, wording
from compaction.invariants import step_around
from compaction.items import Item, size_of
from compaction.records import Boundary, Note, Pin, State
from compaction.situation import Layer
from compaction.survivors import pinned_steps
from compaction.tokens import encoding


class Refused(Exception):
    """One sentence on why an edit was not made."""


class Entry(Struct, frozen=True):
    id: int  # 0 is the system prompt and tools; each MCP server has a negative one.
    kind: Kind
    label: str
    tokens: int
    state: State
    pinned: bool
    can_restore: bool


class Effect(Struct, frozen=True):
    tokens_before: int
    tokens_after: int
    tokens_rewritten: int
    dollars: float | None  # What that rewrite costs, beyond reading the same tokens from the cache.
    description: str


class PinItem(Struct, frozen=True):
    id: int
    pinned: bool = True


class Drop(Struct, frozen=True):
    id: int


class RestoreItem(Struct, frozen=True):
    id: int


class CollapseRange(Struct, frozen=True):
    first: int
    last: int


class EditSummary(Struct, frozen=True):
    id: int
    text: str


class Undo(Struct, frozen=True):
    boundary: int = 0  # The latest, unless given.


Action = PinItem | Drop | RestoreItem | CollapseRange | EditSummary | Undo


class ContextControl:
    def __init__(self, loop: Loop) -> None:
        self._loop, self._conversation = loop, loop.conversation
        self._index: tuple[int, dict[int, Item]] = (0, {})

    @property
    def last_boundary(self) -> int:
        return next(reversed(self._conversation.view.boundaries), 0)

    def entries(self) -> list[Entry]:
        view = self._conversation.view
        servers = [
            Entry(-number, "instructions", f"MCP {name}", tokens, "verbatim", False, False)
            for number, (name, tokens) in enumerate(self._server_sizes().items(), 1)
        ]
        setup_size = self._loop.setup_size() - sum(server.tokens for server in servers)
        pinned = pinned_steps(view)
        return [
            Entry(0, "instructions", "system prompt and tools", setup_size, "verbatim", False, False),
            *servers,
            *(
                Entry(
                    item.id,
                    kind_of(item),
                    _label(item),
                    item.size,
                    item.state,
                    item.id in pinned or item.standing,
                    manual.is_altered(item) or item.topic in ("summary", "gap"),
                )
                for item in view.items
            ),
        ]

    def read(self, id: int) -> str:
        view = self._conversation.view
        if item := self._indexed().get(id):
            summary = item.record.text if isinstance(item.record, Note) and item.state == "summarised" else ""
            return summary or wording.plain(item.blocks)
        if not view.setup:
            return "Nothing has been sent yet."
        server = dict(enumerate(self._server_sizes(), 1)).get(-id, "")
        tools = [tool for tool in view.setup.tools if _server_of(tool.name) == server]
        described = [
            f"{tool.name}: {tool.description}\n{msgspec.json.encode(tool.input_schema).decode()}"
            for tool in tools
        ]
        return "\n\n".join(described if server else [view.setup.system, *described])

    def state_of(self, id: int) -> State | None:
        """None for a record that the model no longer sees."""
        item = self._indexed().get(id)
        return item.state if item else None

    def size_of(self, id: int) -> int | None:
        item = self._indexed().get(id)
        return item.size if item else None

    async def preview(self, action: Action) -> Effect:
        situation = self._loop.pipeline.situation()
        description = "The request stays as it is."
        before = after = situation.size
        rewritten = 0
        if boundary := await self._boundary(action, summary="word " * (situation.summary_words // 2)):
            after, description = boundary.tokens_after, "; ".join(boundary.changes)
            rewritten = max(0, boundary.tokens_rewritten - policy.uncached(situation.view, situation.now))
        prices = self._loop.caller.model.prices
        dollars = rewritten * prices.rewrite / 1e6 if prices else None
        return Effect(before, after, rewritten, dollars, description)

    async def perform(self, action: Action) -> None:
        """Waits for the step under way, whose reply is bound to the context as it was sent."""
        try:
            if isinstance(action, PinItem) and not manual.is_altered(self._item(action.id)):
                self._conversation.append(Pin(item=action.id, pinned=action.pinned))
                return
            async with self._loop.stepping:
                await self._perform(action)
        except (TranscriptError, SummaryFailed) as error:
            raise Refused(
                f"The summary failed: {error}." if isinstance(error, SummaryFailed) else str(error)
            ) from None

    async def _perform(self, action: Action) -> None:
        pipeline = self._loop.pipeline
        await asyncio.to_thread(encoding)
        self._loop.dispatcher.close_open_calls()
        summary = "Notes."
        if boundary := await self._boundary(
            action, summary
        ):  # Any refusal comes before anything is given up.
            if boundary.summary or boundary.undoes:
                await pipeline.abandon()
            if isinstance(action, CollapseRange):
                items = self._conversation.view.items[slice(*self._range(action))]
                summary = await pipeline.summariser.from_text(
                    pipeline.situation(), Brief(items, size_of(items))
                )
            # Again, since its notes take their ids from the log, which has grown.
            boundary = await self._boundary(action, summary)
        if boundary and boundary.undoes:
            await self._conversation.take_back(boundary)
        elif boundary:
            self._conversation.append(boundary)
        if isinstance(action, PinItem):
            self._conversation.append(Pin(item=action.id, pinned=action.pinned))

    async def _boundary(self, action: Action, summary: str) -> Boundary | None:
        if isinstance(action, RestoreItem) and self._item(action.id).topic in ("summary", "gap"):
            made_by = [id for id in self._conversation.view.boundaries if id < action.id]
            action = Undo(made_by[-1] if made_by else -1)
        if isinstance(action, Undo):
            return await self._undo(action.boundary or self.last_boundary)
        await asyncio.to_thread(encoding)
        layer = self._layer(action, summary)
        situation = self._loop.pipeline.situation()
        try:
            boundary = policy.enact(situation, layer) if layer else None
        except policy.InvalidEdit as broken:
            raise Refused(f"That would make an invalid request: {broken}.") from None
        if (
            boundary
            and isinstance(action, Drop | CollapseRange)
            and boundary.tokens_after >= boundary.tokens_before
        ):
            raise Refused("That would not make the context smaller.")
        return self._fitting(boundary) if boundary else None

    def _layer(
        self, action: PinItem | Drop | RestoreItem | CollapseRange | EditSummary, summary: str
    ) -> Layer | None:
        if isinstance(action, CollapseRange):
            return manual.collapse(*self._range(action), summary)
        item = self._item(action.id)
        match action:
            case PinItem():
                return manual.restore(item) if action.pinned and manual.is_altered(item) else None
            case RestoreItem() if manual.is_altered(item):
                return manual.restore(item)
            case RestoreItem():
                raise Refused("The model already sees that as it was first sent.")
            case Drop() if item.standing and not (item.topic == "plan" or item.topic.startswith("skill:")):
                raise Refused("Instructions are always sent. Change their file instead.")
            case Drop() if item.id in pinned_steps(self._conversation.view):
                raise Refused("That is pinned. Unpin it first.")
            case Drop():
                return manual.drop(item)
            case EditSummary() if item.topic == "summary" and action.text.strip():
                return manual.rewrite_summary(item, action.text.strip())
        raise Refused("Only a summary can be edited, and it cannot be left empty.")

    async def _undo(self, boundary: int) -> Boundary:
        if boundary not in self._conversation.view.boundaries:
            raise Refused("There is no compaction to undo.")
        probe = Boundary(
            layers=(), trigger="", edits=(), first=0, last=0, tokens_before=0, tokens_after=0, undoes=boundary
        )
        restored = await self._conversation.without(probe)
        return self._fitting(manual.undo(self._loop.pipeline.situation(), boundary, restored))

    def _fitting(self, boundary: Boundary) -> Boundary:
        ceiling = self._loop.pipeline.situation().ceiling
        if boundary.tokens_after > max(ceiling, boundary.tokens_before):
            raise Refused(
                f"That would take {boundary.tokens_after:,} tokens, and the window has room for {ceiling:,}."
            )
        return boundary

    def _range(self, action: CollapseRange) -> tuple[int, int]:
        items = self._conversation.view.items
        first, last = sorted(items.index(self._item(id)) for id in (action.first, action.last))
        return step_around(items, first).start, step_around(items, last).stop

    def _item(self, id: int) -> Item:
        if item := self._indexed().get(id):
            return item
        raise Refused(f"{f'#{id}' if id > 0 else 'That'} is not a message in the context.")

    def _indexed(self) -> dict[int, Item]:
        """The screen asks about every line that it draws, and the view changes only with a new record."""
        view = self._conversation.view
        if self._index[0] != view.next_id:
            self._index = view.next_id, {item.id: item for item in view.items}
        return self._index[1]

    def _server_sizes(self) -> dict[str, int]:
        """Each MCP server's share of the measured size of the system prompt and tools."""
        view, sizes = self._conversation.view, dict[str, int]()
        if view.setup:
            whole = len(view.setup.system) + len(msgspec.json.encode(view.setup.tools))
            for tool in view.setup.tools:
                if server := _server_of(tool.name):
                    sizes[server] = (
                        sizes.get(server, 0) + view.setup_size * len(msgspec.json.encode(tool)) // whole
                    )
        return sizes


def _server_of(tool: str) -> str:
    return tool.split("__")[1] if tool.startswith("mcp__") else ""


def _label(item: Item) -> str:
    record = item.record
    text = record.text if isinstance(record, Note) else wording.plain(record.blocks)
    if kind_of(item) == "tool results" or item.standing or item.topic == "ledger":
        return " ".join(wording.speaker(record)[:200].split())
    return " ".join(f"{wording.speaker(record)}: {text[:200]}".split())
