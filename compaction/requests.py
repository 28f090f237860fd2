"""Which of the user's messages still want work. It is read from the log, so no summary can get it wrong."""

from msgspec import Struct

from compaction.blocks import calls_in
from compaction.records import Message, Note, Prompt, Reply, Status

GO_ON = "go on"  # The topics of notes that say why a turn went on, or did not.
INTERRUPTED = "interrupted"
_UNFINISHED = ("interrupted", "max_tokens", "model_context_window_exceeded")
_REMEMBERED = 50


class Requests(Struct):
    open: tuple[int, ...] = ()  # The prompts since the last full answer.
    current: int = 0  # The first prompt of the turn under way; 0 once that is interrupted.
    last_reply: int = 0
    answered: bool = False

    def add(self, record: Message) -> None:
        match record:
            case Prompt():
                earlier = () if self.answered and not record.steering else self.open[-_REMEMBERED:]
                self.open, self.answered = (*earlier, record.id), False
                self.current = self.current if record.steering and self.current else record.id
            case Reply():
                self.last_reply = record.id
                worked_on = calls_in(record.blocks) or record.stop_reason in _UNFINISHED
                self.answered = bool(record.blocks) and not worked_on
            case Note() if record.topic == GO_ON:
                self.answered = False
            case Note() if record.topic == INTERRUPTED:
                self.current = 0

    def status(self, id: int) -> Status:
        if self.answered or id not in self.open:
            return "handled"
        if not self.current or id < self.current:
            return "unfinished"
        return "seen" if self.current < id < self.last_reply else "current"

    @property
    def in_hand(self) -> set[int]:
        """The request being worked on, and what the user has added to it."""
        return {id for id in self.open if self.status(id) in ("current", "seen")}
