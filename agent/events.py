"""Everything that a front end hears from the agent."""

import asyncio
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from compaction.records import Record


class Recorded(Struct, frozen=True):
    """A record reached the log. A front end that draws records draws a live and a resumed conversation alike."""

    record: Record


class TurnStarted(Struct, frozen=True):
    """The agent became busy: with a prompt, a manual compaction or the user's own command."""


EndReason = Literal[
    "done", "interrupted", "max_turns", "max_budget", "prompt_too_long", "max_output", "refusal", "error"
]


class TurnEnded(Struct, frozen=True):
    reason: EndReason
    text: str = ""  # When done, the answer. Otherwise one plain sentence on the cause.
    steps: int = 0


class TurnOver(Exception):
    """Ends a turn short of its answer, from wherever that is found out."""

    def __init__(self, reason: EndReason, sentence: str) -> None:
        super().__init__(sentence)
        self.reason = reason


class Streamed(Struct, frozen=True):
    """More of the reply being written. Its `Reply` record, or `Discarded`, takes the place of these."""

    kind: Literal["text", "thinking", "call"]
    text: str  # For a call: the tool's name, repeated as its arguments arrive.


class Discarded(Struct, frozen=True):
    """What was streamed since the last reply will not be kept."""


class Retrying(Struct, frozen=True):
    cause: str
    attempt: int
    seconds: float


class ToolStarted(Struct, frozen=True):
    """A `Result` record for the call always follows. A call that is refused has one without having started."""

    call: str
    tool: str
    subject: str


class ToolProgress(Struct, frozen=True):
    call: str
    text: str  # More output, or a line on what a sub-task does.


class Answer(Struct, frozen=True):
    choice: Literal["once", "always", "no"]
    reason: str = ""


class Question(Struct, frozen=True):
    """The agent waits until `answer` is set. It cancels `answer` if the question lapses."""

    tool: str
    subject: str
    why: str  # Why it has to ask.
    preview: str  # The whole of what will happen.
    form: Literal["command", "diff", "markdown", "text"]
    always: str  # What "always" would allow; empty where it is not on offer.
    answer: asyncio.Future[Answer]
    asker: str = ""  # The sub-task that asks, if one does.


class Notice(Struct, frozen=True):
    text: str
    level: Literal["info", "warning", "error"] = "info"


class Changed(Struct, frozen=True):
    """The gauge, the queue or the mode changed without a record: read them again."""


Event = (
    Recorded
    | TurnStarted
    | TurnEnded
    | Streamed
    | Discarded
    | Retrying
    | ToolStarted
    | ToolProgress
    | Question
    | Notice
    | Changed
)
Emit = Callable[[Event], None]
