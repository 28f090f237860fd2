"""The records of the log: one a line, never changed once written. docs/transcripts.md is their manual.

`tokens` is always tiktoken's count, made once when the record is written; the view scales it to the server's.
"""

from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from compaction.blocks import Block, text_of

FORMAT_VERSION = 1

State = Literal["verbatim", "cleared", "on disk", "summarised"]
Status = Literal["current", "seen", "unfinished", "handled"]  # Of one of the user's messages.


class _Record(Struct, frozen=True, kw_only=True, tag_field="type", omit_defaults=True):
    id: int = 0  # Rises through the log. Set, like `at`, when the record is appended.
    at: float = 0.0


class Header(_Record, frozen=True, kw_only=True, tag="conversation"):
    version: int
    project: str
    title: str = ""  # The start of the first prompt, so that a list of conversations reads one line of each.
    origin: str = ""  # What it was forked or imported from, or whose sub-task it is.


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    input_schema: dict[str, Any]


class Setup(_Record, frozen=True, kw_only=True, tag="setup"):
    """The system prompt and tools. Thinking and the cache are bound to them, so they are stored."""

    system: str
    tools: tuple[ToolSpec, ...]
    tokens: int = 0


class Prompt(_Record, frozen=True, kw_only=True, tag="prompt"):
    """The user's words."""

    blocks: tuple[Block, ...]
    typed: str = ""  # What to show in their place, such as the command that expanded to them.
    steering: bool = False  # Sent during a turn: it adds to the current request instead of replacing it.
    tokens: int = 0

    @property
    def shown(self) -> str:
        return self.typed or text_of(self.blocks)


class Note(_Record, frozen=True, kw_only=True, tag="note"):
    """What Foldline itself tells the model."""

    topic: str
    text: str
    standing: bool = False  # The newest standing note on each topic survives every layer.
    tokens: int = 0


class Usage(Struct, frozen=True, omit_defaults=True):
    uncached: int = 0
    cache_read: int = 0
    written_5m: int = 0
    written_1h: int = 0
    output: int = 0
    searches: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def written(self) -> int:
        return self.written_5m + self.written_1h

    @property
    def prompt(self) -> int:
        return self.uncached + self.cache_read + self.written


class Mark(Struct, frozen=True, array_like=True):
    """A cache breakpoint after an item. Item 0 stands for the system prompt and tools."""

    item: int
    seconds: int


class Reply(_Record, frozen=True, kw_only=True, tag="reply"):
    model: str
    blocks: tuple[Block, ...]
    stop_reason: str
    usage: Usage = field(default_factory=Usage)
    dollars: dict[str, float] | None = None  # By kind of token; None where the price is unknown.
    sent_at: float = 0.0  # The cache's clock starts with the request.
    marks: tuple[Mark, ...] = ()
    tokens: int = 0


class FileTouch(Struct, frozen=True, omit_defaults=True):
    path: str
    stamp: str  # Identifies the content that the model now knows.
    changed: bool = False
    before: str = ""  # For a change, the stamp of the content it replaced; empty if it created the file.


class Todo(Struct, frozen=True):
    content: str
    status: Literal["pending", "in_progress", "completed"]


class Result(_Record, frozen=True, kw_only=True, tag="tool_result"):
    """The outcome of one tool call, as the model was first sent it."""

    call: str
    tool: str
    blocks: tuple[Block, ...]
    subject: str = ""  # The path, command or pattern.
    brief: str = ""  # For the tool line: "212 lines".
    diff: str = ""
    is_error: bool = False
    worthless: bool = False  # An empty search, or a call that was refused.
    spilled: str = ""  # The file that holds the whole output, where `blocks` is a preview.
    file: FileTouch | None = None
    changed_unseen: tuple[str, ...] = ()  # Files that a sub-task changed.
    cwd: str = ""
    todos: tuple[Todo, ...] | None = None
    tokens: int = 0


class Replace(Struct, frozen=True, tag_field="op", tag="replace", omit_defaults=True):
    """Send other blocks for an item."""

    item: int
    blocks: tuple[Block, ...]
    state: State
    tokens: int
    frame: Status | None = None  # The last block is the user's words, marked so.


class Restore(Struct, frozen=True, tag_field="op", tag="restore"):
    """Send an item as it first was."""

    item: int


class Fold(Struct, frozen=True, tag_field="op", tag="fold"):
    """Take items out, and put `into` where the last of them was: some of them again, by id, and new notes."""

    items: tuple[int, ...]
    into: tuple[int | Note, ...] = ()


class Unthink(Struct, frozen=True, tag_field="op", tag="unthink"):
    """Leave these replies' thinking out for good."""

    items: tuple[int, ...]


Edit = Replace | Restore | Fold | Unthink


class Boundary(_Record, frozen=True, kw_only=True, tag="compact_boundary"):
    """One commit of edits to the view. Its sizes are in the server's tokens."""

    layers: tuple[str, ...]
    trigger: str  # Why, in words.
    edits: tuple[Edit, ...]
    first: int  # The range of ids that it touched.
    last: int
    tokens_before: int
    tokens_after: int
    tokens_rewritten: int = 0  # Predicted: what the next request must write to the cache again.
    changes: tuple[str, ...] = ()  # What went, in words.
    words_lost: int = 0  # How many of the user's messages it left to the summary.
    covers: int = 0  # Its summary tells of everything up to this id, which may be past `last`.
    undoes: int = 0  # That boundary and all since are as if they had never been.

    @property
    def notes(self) -> list[Note]:
        folds = (edit for edit in self.edits if isinstance(edit, Fold))
        return [entry for fold in folds for entry in fold.into if isinstance(entry, Note)]

    @property
    def summary(self) -> str:
        return "\n\n".join(note.text for note in self.notes if note.topic == "summary")


class Settled(_Record, frozen=True, kw_only=True, tag="boundary_usage"):
    """What a boundary really did, from the usage of the reply after it."""

    boundary: int
    usage: Usage


class Staged(_Record, frozen=True, kw_only=True, tag="staged"):
    """A summary written in the background, which waits to be committed."""

    last: int  # It tells of everything up to this id...
    merges: bool  # ...from the start, or else from the end of the earlier summaries.
    text: str


class Spend(_Record, frozen=True, kw_only=True, tag="spend"):
    """A billed call that left no reply in this conversation."""

    purpose: Literal["summary", "sub-task", "search", "discarded"]
    model: str
    usage: Usage
    dollars: dict[str, float] | None = None


class Pin(_Record, frozen=True, kw_only=True, tag="pin"):
    item: int
    pinned: bool = True


class Choice(_Record, frozen=True, kw_only=True, tag="choice"):
    """Something chosen or learnt that holds for the rest of the conversation, such as the model."""

    name: str
    value: str


class Rewind(_Record, frozen=True, kw_only=True, tag="rewind"):
    """The records from the prompt `to` up to this one are as if they had never been."""

    to: int


Message = Prompt | Note | Reply | Result
Record = Header | Setup | Message | Boundary | Settled | Staged | Spend | Pin | Choice | Rewind
