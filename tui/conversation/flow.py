"""A list of entries and a place in it.

The place is an entry and one of its rows, never a row counted from the top. So nothing off screen is laid
out, and nothing that happens above or below moves what the user is reading.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tui.conversation.entry import Entry
from tui.conversation.lines import BLANK, Line


class Place(NamedTuple):
    serial: int  # An entry keeps its serial as others come and go before it.
    row: int


class Flow:
    def __init__(self, layout: Callable[[Entry], list[Line]]) -> None:
        self.entries: list[Entry] = []
        self.first = 0  # The serial of the first entry.
        self.top = Place(0, 0)
        self.following = True  # The end stays in view as it grows.
        self._layout = layout

    def __getitem__(self, serial: int) -> Entry:
        return self.entries[serial - self.first]

    @property
    def serials(self) -> range:
        return range(self.first, self.first + len(self.entries))

    def prepend(self, entries: Sequence[Entry]) -> None:
        self.entries[:0] = entries
        self.first -= len(entries)

    def forget_before(self, serial: int) -> None:
        del self.entries[: serial - self.first]
        self.first = serial

    def replace(self, old: Sequence[Entry], new: Sequence[Entry]) -> None:
        """Puts `new` where the first of `old` is, or at the end. The old are near the end."""
        missing, start = set(old), len(self.entries)
        for index in reversed(range(start)):
            if not missing:
                break
            if self.entries[index] in missing:
                missing.remove(self.entries[index])
                start = index
        leaving = set(old) - missing
        self.entries[start:] = [*new, *(entry for entry in self.entries[start:] if entry not in leaving)]
        if leaving and self.top.serial >= self.first + start + len(leaving):
            self.top = self.top._replace(serial=self.top.serial + len(new) - len(leaving))

    def rows(self, serial: int) -> list[Line]:
        """The entry's rows, and the gap below it."""
        entry = self[serial]
        lines = self._layout(entry)
        if serial + 1 not in self.serials:
            return lines
        below = self[serial + 1]
        return lines if below.joined or (entry.terse and below.terse and len(lines) == 1) else [*lines, BLANK]

    def downwards(self, start: Place) -> Iterator[tuple[Place, Line]]:
        for serial in range(max(start.serial, self.first), self.serials.stop):
            lines = self.rows(serial)
            for row in range(min(start.row, len(lines) - 1) if serial == start.serial else 0, len(lines)):
                yield Place(serial, row), lines[row]

    def above(self, place: Place, rows: int) -> Place:
        serial, row = place.serial, place.row - rows
        while row < 0 and serial > self.first:
            serial -= 1
            row += len(self.rows(serial))
        return Place(serial, max(row, 0))

    def window(self, height: int) -> list[tuple[Place, Line]]:
        """What is on screen. Once the end is, it is followed."""
        if not self.following:
            shown = list(islice(self.downwards(self.top), height + 1))
            if len(shown) > height:
                self.top = shown[0][0]
                return shown[:height]
            self.following = True
        self.top = self.above(Place(self.serials.stop, 0), height)
        return list(self.downwards(self.top))

    def move(self, rows: int) -> None:
        if rows < 0:
            self.hold(self.above(self.top, -rows))
        elif passed := list(islice(self.downwards(self.top), rows + 1)):
            self.top = passed[-1][0]

    def hold(self, top: Place) -> None:
        self.top, self.following = top, False
