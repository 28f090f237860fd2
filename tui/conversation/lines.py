"""Rows of styled text. A style is a set of roles, such as "bold code", which the palette colours.

Text becomes printable here, on its way into a row, so that no entry can forget to make it so.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from tui.text import printable

Span = tuple[str, str]  # Text and its roles.
Spans = tuple[Span, ...]

_NARROWEST = 4


class Line(NamedTuple):
    spans: Spans = ()
    margin: Spans = ()  # Drawn before the spans, but neither copied nor searched.
    fill: str = ""  # The background, from the end of the margin to the right edge.
    wrapped: bool = False  # It goes on in the next row, with no newline between.

    @property
    def text(self) -> str:
        return text_in(self.spans)


BLANK = Line()


def text_in(spans: Iterable[Span]) -> str:
    return "".join(text for text, _ in spans)


def width_of(spans: Iterable[Span]) -> int:
    return cell_len(text_in(spans))


def cut(spans: Spans, start: int, end: int | None = None) -> Spans:
    """The spans between two character offsets."""
    kept = []
    offset = 0
    for text, roles in spans:
        if part := text[max(start - offset, 0) : None if end is None else max(end - offset, 0)]:
            kept.append((part, roles))
        offset += len(text)
    return tuple(kept)


def marked(spans: Spans, start: int, end: int, role: str) -> Spans:
    inside = ((text, f"{roles} {role}") for text, roles in cut(spans, start, end))
    return (*cut(spans, 0, start), *inside, *cut(spans, end))


def split_lines(spans: Iterable[Span]) -> list[Spans]:
    lines: list[list[Span]] = [[]]
    for text, roles in spans:
        for number, part in enumerate(printable(text).split("\n")):
            if number:
                lines.append([])
            if part:
                lines[-1].append((part.replace("\t", "    "), roles))
    return [tuple(line) for line in lines]


def wrap(spans: Iterable[Span], width: int, fill: str = "") -> list[Line]:
    rows = []
    for line in split_lines(spans):
        text = text_in(line)
        rows += [
            Line(cut(line, start, end), fill=fill, wrapped=end < len(text))
            for start, end in _rows_of(text, max(width, _NARROWEST))
        ]
    return rows


def _rows_of(text: str, width: int) -> Iterator[tuple[int, int]]:
    start = 0
    while (end := start + _fitting(text[start : start + 2 * width], width)) < len(text):
        # The space stays on its row, even past the edge, so that the rows join up to the text again.
        space = text.rfind(" ", start + width // 3, end + 1)
        end = end if space < 0 else space + 1
        if end == len(text):
            break
        yield start, end
        start = end
    yield start, len(text)


def _fitting(text: str, width: int) -> int:
    """How many of the first characters fit."""
    return min(len(text), width) if text.isascii() else len(chop_cells(text, width)[0])


def clip(spans: Iterable[Span], width: int) -> Spans:
    """One row, which ends in an ellipsis where there was more."""
    width = max(width, _NARROWEST)
    first, *others = split_lines((text[: 2 * width], roles) for text, roles in spans)
    if not others and width_of(first) <= width:
        return first
    return (*cut(first, 0, _fitting(text_in(first), width - 1)), ("…", "muted"))


def spread(left: Spans, right: Spans, width: int) -> Spans:
    return (*left, (" " * max(width - width_of(left) - width_of(right), 1), ""), *right)


def indent(lines: Iterable[Line], first: Span, rest: Span | None = None) -> list[Line]:
    """Puts `first` before the first row, and `rest`, or as much space, before the others."""
    rest = rest or (" " * cell_len(first[0]), "")
    return [line._replace(margin=(rest if row else first, *line.margin)) for row, line in enumerate(lines)]


def chunks(text: str, size: int) -> Iterator[str]:
    """Parts of at most `size` characters, which end at a newline, or else a space, where they can."""
    start = 0
    while len(text) - start > size:
        limit = start + size
        end = text.rfind("\n", start, limit) + 1 or text.rfind(" ", start, limit) + 1 or limit
        yield text[start:end]
        start = end
    yield text[start:]
