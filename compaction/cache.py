"""What the server's prompt cache holds of this conversation, and where to put the next breakpoints."""

from collections.abc import Sequence

from msgspec import Struct

from compaction.items import Item, size_of
from compaction.prices import WRITE_1H, WRITE_5M
from compaction.records import Mark

FIVE_MINUTES = 300
AN_HOUR = 3_600
_STEPS_COVERED = 3  # About how long one such entry serves before the next is bought.


class Entry(Struct, frozen=True, array_like=True):
    length: int  # How many items it holds, after the system prompt and tools.
    seconds: int
    expires: float


class CacheState(Struct):
    entries: tuple[Entry, ...] = ()  # Shortest first.
    last_sent: float = 0.0
    requests: int = 0
    pauses: int = 0  # Waits that a five-minute entry does not outlast, and a one-hour entry does.

    def live(self, now: float) -> list[Entry]:
        return [entry for entry in self.entries if entry.expires > now]

    def length(self, now: float) -> int:
        """How many items a request would read from the cache; -1 if not even the system prompt."""
        return max((entry.length for entry in self.live(now)), default=-1)

    def sent(self, items: Sequence[Item], marks: Sequence[Mark], now: float) -> None:
        """A request renews the entries that it marks, and writes those past its longest hit."""
        # An imported reply has no marks, and may have any number of items before it.
        lengths = {0: 0} | {item.id: length for length, item in enumerate(items if marks else (), 1)}
        lifetimes = {entry.length: entry.seconds for entry in self.live(now)}
        hit = self.length(now)
        entries = []
        for mark in marks:
            length = lengths.get(mark.item, -1)
            if seconds := (mark.seconds if length > hit else lifetimes.get(length)):
                entries.append(Entry(length, seconds, now + seconds))
        self.entries = tuple(entries)
        self.requests += 1
        self.pauses += FIVE_MINUTES < now - self.last_sent < AN_HOUR
        self.last_sent = now

    def changed_at(self, position: int) -> None:
        self.entries = tuple(entry for entry in self.entries if entry.length <= position)

    def place_marks(self, items: Sequence[Item], head: int, now: float) -> tuple[Mark, ...]:
        """The API's four breakpoints: the base, the stable head, a fallback, and the end.

        The base ends before the first summary, and is what a merge of summaries resumes from. The head is what
        any other compaction resumes from. The fallback, the longest one-hour entry, is what a pause resumes from.
        """
        live = self.live(now)
        fallback = max(
            live, key=lambda entry: (entry.length > head and entry.seconds, entry.length), default=None
        )
        lasting = max((entry.length for entry in live if entry.seconds == AN_HOUR), default=-1)
        if self._worth_an_hour(items, lasting, now):
            lasting = len(items)
        base = next((length for length, item in enumerate(items[:head]) if item.topic == "summary"), 0)
        lasting = max(lasting, base)
        lengths = {base, head, fallback.length if fallback else 0, len(items)}
        return tuple(
            # The API wants the longer lifetimes first.
            Mark(items[length - 1].id if length else 0, AN_HOUR if length <= lasting else FIVE_MINUTES)
            for length in sorted(lengths)
        )

    def _worth_an_hour(self, items: Sequence[Item], lasting: int, now: float) -> bool:
        """The dearer write is paid on the new tokens only, yet it covers the whole prefix: so small steps buy it."""
        premium = (WRITE_1H - WRITE_5M) * size_of(items[max(0, self.length(now)) :])
        at_risk = WRITE_5M * size_of(items[max(0, lasting) :])
        chance_of_pause = (self.pauses + 1) / (self.requests + 25)
        return premium < _STEPS_COVERED * chance_of_pause * at_risk
