"""Finding text: first in an entry's source, which is cheap, and then in its rows."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tui.conversation.entry import Entry
from tui.conversation.lines import Line


class Stretch(NamedTuple):
    row: int
    start: int
    end: int


Match = tuple[Stretch, ...]  # More than one where it wraps.


class Query:
    def __init__(self, text: str) -> None:
        self.text = text
        self._bare = _bare(text)
        self._pattern = re.compile(re.escape(text), re.IGNORECASE)

    def may_match(self, entry: Entry) -> bool:
        return self._bare in _bare(entry.text)

    def matches_source(self, entry: Entry) -> bool:
        return self._pattern.search(entry.text) is not None

    def beyond(self, entry: Entry, lines: list[Line]) -> list[Match]:
        """For a match in the part that an entry is too long to show: the row that offers the rest."""
        return [(Stretch(len(lines) - 1, 0, 0),)] if entry.overflows and self.matches_source(entry) else []

    def matches(self, lines: list[Line]) -> list[Match]:
        found: list[Match] = []
        texts: list[str] = []  # The rows of one line of text.
        for row, line in enumerate(lines):
            texts.append(line.text)
            if not line.wrapped or row == len(lines) - 1:
                first = row + 1 - len(texts)
                spans = (match.span() for match in self._pattern.finditer("".join(texts)))
                found += _by_rows(spans, texts, first)
                texts = []
        return found


def _by_rows(spans: Iterator[tuple[int, int]], texts: list[str], first: int) -> Iterator[Match]:
    row = offset = 0
    for start, end in spans:
        stretches = []
        while True:
            length = len(texts[row])
            if start < offset + length:
                stretches.append(Stretch(first + row, max(start - offset, 0), min(end - offset, length)))
            if end <= offset + length:
                break
            row, offset = row + 1, offset + length
        yield tuple(stretches)


def _bare(text: str) -> str:
    """Without Markdown's marks, which the user searching the screen does not see."""
    return text.lower().replace("*", "").replace("`", "")
