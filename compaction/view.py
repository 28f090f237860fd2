"""The view: what the model is sent, folded from the log one record at a time."""

from collections.abc import Iterable
from copy import copy

from msgspec import Struct, field
from msgspec.structs import replace

from compaction.blocks import Text
from compaction.cache import CacheState
from compaction.invariants import first_difference, step_around
from compaction.items import Item, blocks_of, first_state, size_of, without_thinking
from compaction.ledger import Ledger
from compaction.prices import Spending
from compaction.records import (
    Boundary,
    Choice,
    Edit,
    Fold,
    Header,
    Message,
    Note,
    Pin,
    Prompt,
    Record,
    Replace,
    Reply,
    Restore,
    Result,
    Rewind,
    Settled,
    Setup,
    Spend,
    Staged,
    Unthink,
    Usage,
)
from compaction.requests import Requests
from compaction.tokens import Scale

_UNDO_DEPTH = 100
_LOST = "The record of this call's result was damaged. The call may have run: check before repeating it."


class View(Struct):
    """The sum of the items' sizes is the one number that the gauge, the breakdown and every trigger read."""

    project: str = ""
    setup: Setup | None = None
    setup_size: int = 0
    setup_measured: bool = False
    items: list[Item] = field(default_factory=list)
    open_calls: dict[str, str] = field(default_factory=dict)  # The tools that have yet to answer, by call.
    pins: set[int] = field(default_factory=set)
    choices: dict[str, str] = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)
    requests: Requests = field(default_factory=Requests)
    scale: Scale = field(default_factory=Scale)
    cache: CacheState = field(default_factory=CacheState)
    spending: Spending = field(default_factory=Spending)
    staged: Staged | None = None
    covered: int = 0  # Summaries tell of everything up to this id.
    boundaries: list[int] = field(default_factory=list)  # Those that can be undone, oldest first.
    takebacks: list[Record] = field(default_factory=list)  # Every rewind and undo.
    unsettled: int = 0  # The boundary whose real effect the next reply will show.
    restored_size: int = 0  # The size that an undo asked for, which the next fold must respect.
    dropped: int = 0  # What compactions have taken out, for the task budget.
    steps: int = 0
    added: int = 0  # All that the steps have ever added.
    next_id: int = 1

    @property
    def size(self) -> int:
        return self.setup_size + size_of(self.items)

    @property
    def head(self) -> int:
        """How many leading items the next fold will leave as they are."""
        for position, item in enumerate(self.items):
            if not (item.kept or item.standing or item.topic == "summary"):
                return position
        return len(self.items)

    @property
    def growth(self) -> float:
        """What a step adds, on average. It starts from what is usual, 1,000 tokens."""
        return (self.added + 20_000) / (self.steps + 20)

    def position_after(self, id: int) -> int:
        """The position after the last reply or result with at most this id. Only those keep the log's order."""
        steps = (
            at
            for at, item in enumerate(self.items)
            if isinstance(item.record, Reply | Result) and item.id <= id
        )
        last = max(steps, default=None)
        return 0 if last is None else step_around(self.items, last).stop

    def standing(self, topic: str) -> str | None:
        """What the model was last told on a topic."""
        notes = (item.record for item in reversed(self.items) if isinstance(item.record, Note))
        return next((note.text for note in notes if note.topic == topic), None)

    def undercounted(self, usage: Usage) -> bool:
        """The server reports less than it was certainly sent: it cut the prompt, or does not count properly."""
        least = self.setup_size if self.setup_measured else self.setup_size // 3
        for item in self.items:
            if item.measured:
                least += item.size - item.thinking
            elif not item.has_media:
                least += item.tokens // 2
        # Our own count bounds it too, or one reply that overstated its usage would make all later ones suspect.
        counted = (self.setup.tokens if self.setup else 0) + sum(item.tokens for item in self.items)
        return usage.prompt < min(0.85 * least, counted)

    def count(self, record: Record) -> None:
        """The part of a record that no rewind or undo takes back."""
        notes = record.notes if isinstance(record, Boundary) else []
        self.next_id = max(self.next_id, record.id + 1, *(note.id + 1 for note in notes))
        if isinstance(record, Reply | Spend):
            self.spending.add(record)
        elif isinstance(record, Rewind) or (isinstance(record, Boundary) and record.undoes):
            self.takebacks.append(record)

    def apply(self, record: Record, as_sent: bool = True) -> None:
        """`as_sent` is false where an undo means that a reply was made from another view than this."""
        self.count(record)
        match record:
            case Prompt() | Note() | Reply() | Result():
                self._add(record, as_sent)
            case Boundary():
                self._commit(record)
            case Header():
                self.project = record.project
            case Setup():
                self.setup, self.setup_size, self.setup_measured = record, self.scale(record.tokens), False
                self._unbind()
            case Choice():
                self._choose(record)
            case Pin():
                self.pins = self.pins | {record.item} if record.pinned else self.pins - {record.item}
            case Staged():
                self.staged = record
            case Settled():
                self.unsettled = 0

    def edited(self, edits: Iterable[Edit]) -> "View":
        """A draft. It shares everything that edits do not touch."""
        draft = replace(self, cache=copy(self.cache))
        draft._edit(edits)
        return draft

    def _add(self, record: Message, as_sent: bool) -> None:
        self.requests.add(record)
        self.added += self.scale(record.tokens)
        if isinstance(record, Result):
            self.ledger.add(record)
            if self.open_calls.pop(record.call, None) is not None:  # Else the call's line was damaged.
                self.items.append(self._item(record))
            return
        for number, (call, tool) in enumerate(self.open_calls.items()):  # Their lines were damaged.
            lost = Result(
                id=-record.id * 1000 - number, call=call, tool=tool, blocks=(Text(_LOST),), tokens=50
            )
            self.items.append(self._item(lost))
        self.open_calls = {}
        if isinstance(record, Reply):
            self._add_reply(record, as_sent)
        else:
            self.items.append(self._item(record))

    def _add_reply(self, reply: Reply, as_sent: bool) -> None:
        self.steps += 1
        if as_sent:
            self.cache.sent(self.items, reply.marks, reply.sent_at)
            if reply.usage.prompt and not self.undercounted(reply.usage):
                self._measure(reply.usage.prompt)
        if not reply.blocks or not self.items:
            return
        item = self._item(reply)
        if reply.stop_reason in ("end_turn", "tool_use") and reply.usage.output > reply.tokens // 3:
            thinking = max(0, reply.usage.output - item.size) if item.has_thinking else 0
            item = replace(item, size=reply.usage.output, thinking=thinking, measured=True)
        self.items.append(item)
        self.open_calls = {call.id: call.name for call in item.calls}

    def _item(self, record: Message) -> Item:
        return Item(
            record, blocks_of(record), record.tokens, self.scale(record.tokens), state=first_state(record)
        )

    def _measure(self, prompt: int) -> None:
        """Share out what the server counted, beyond the sizes already known, among the items new to it."""
        new = [position for position, item in enumerate(self.items) if not item.measured]
        new_setup = self.setup.tokens if self.setup and not self.setup_measured else 0
        counted = new_setup + sum(self.items[position].tokens for position in new)
        guessed = sum(self.items[position].size - self.items[position].thinking for position in new)
        served = prompt - self.size + guessed + (self.setup_size if new_setup else 0)
        if counted and 0.3 < served / counted < 5:
            self.scale.learn(served, counted)
            shared = bool(self.unsettled) or len({type(self.items[position].record) for position in new}) > 1
            for position in new:
                item = self.items[position]
                size = round(item.tokens * served / counted) + item.thinking
                self.items[position] = replace(item, size=size, measured=True, shared=shared)
            self.setup_size = round(new_setup * served / counted) or self.setup_size
        else:  # The difference lies in what was known: the server dropped old thinking, say.
            factor = prompt / max(1, self.size)
            self.items = [
                replace(
                    item, size=round(item.size * factor), thinking=int(item.thinking * factor), measured=True
                )
                for item in self.items
            ]
        self.setup_size, self.setup_measured = prompt - size_of(self.items), True  # It takes up the rounding.

    def _choose(self, choice: Choice) -> None:
        changed = self.choices.get(choice.name, choice.value) != choice.value
        self.choices[choice.name] = choice.value
        if changed and choice.name == "model":
            # Another tokenizer, another cache, and thinking that it cannot read.
            self._unbind()
            self.items = [replace(item, measured=False) for item in self.items]
            self.setup_measured = False
        elif changed and choice.name == "effort":
            self.cache.changed_at(0)
        elif choice.name == "task budget":
            self.dropped = 0

    def _unbind(self) -> None:
        self._edit([Unthink(tuple(item.id for item in self.items))])
        self.cache.entries = ()

    def _commit(self, boundary: Boundary) -> None:
        self._edit(boundary.edits)
        if boundary.undoes:
            self.restored_size, self.staged = boundary.tokens_after, None
        elif boundary.edits:
            self.boundaries = [*self.boundaries[-_UNDO_DEPTH:], boundary.id]
            self.dropped += max(0, boundary.tokens_before - boundary.tokens_after)
        if boundary.summary:
            self.staged = None
        if boundary.tokens_after < self.restored_size * 3 // 4:
            self.restored_size = 0
        self.covered = max(self.covered, boundary.covers)
        if boundary.edits or boundary.undoes:
            self.unsettled = boundary.id

    def _edit(self, edits: Iterable[Edit]) -> None:
        """Edits that name a missing item pass it over, so a log with a damaged line still folds."""
        items = {item.id: item for item in self.items}
        for edit in edits:
            match edit:
                case Fold():
                    items = self._fold(items, edit)
                case Unthink():
                    items |= {id: _unthought(items[id]) for id in edit.items if id in items}
                case Replace() if item := items.get(edit.item):
                    items[edit.item] = _replaced(item, edit)
                case Restore() if item := items.get(edit.item):
                    items[edit.item] = replace(_unthought(self._item(item.record)), kept=item.kept)
        edited = list(items.values())
        self.cache.changed_at(first_difference(self.items, edited))
        self.items = edited

    def _fold(self, items: dict[int, Item], fold: Fold) -> dict[int, Item]:
        into: dict[int, Item] = {}
        for entry in fold.into:
            if isinstance(entry, Note):
                into[entry.id] = self._item(entry)
                self.next_id = max(self.next_id, entry.id + 1)
            elif entry in items:
                into[entry] = replace(items[entry], kept=True)
        leaving = set(fold.items)
        place = next((id for id in reversed(items) if id in leaving), None)
        folded: dict[int, Item] = {}
        for id, item in items.items():
            if id == place:
                folded |= into
            elif id not in leaving:
                folded[id] = item
        return folded


def _replaced(item: Item, edit: Replace) -> Item:
    size = edit.tokens * (item.size - item.thinking) // max(1, item.tokens)  # At the item's own rate.
    return Item(
        item.record, edit.blocks, edit.tokens, size, state=edit.state, kept=item.kept, frame=edit.frame
    )


def _unthought(item: Item) -> Item:
    if not item.has_thinking:
        return item
    return replace(item, blocks=without_thinking(item.blocks), size=item.size - item.thinking, thinking=0)
