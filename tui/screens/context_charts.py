"""The pictures at the top of /context: the context over time, and what it is made of now."""

import time
from collections.abc import Sequence

from textual.content import Content
from textual.widget import Widget

from agent.history import Point
from agent.reports import Gauge
from tui.gauge import FREE, KINDS
from tui.text import counted, tokens

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_AXIS_WIDTH = 8
_WIDEST_STEP = 4
_MUTED = "$text-muted"


class Chart(Widget):
    DEFAULT_CSS = "Chart { width: 1fr; text-wrap: nowrap; }"

    def __init__(self) -> None:
        super().__init__()
        self._points: Sequence[Point] = ()

    def show(self, points: Sequence[Point]) -> None:
        self._points = points
        self.refresh()

    def render(self) -> Content:
        width, height = self.size.width - _AXIS_WIDTH, self.size.height - 2
        if not self._points or width < 1 or height < 1:
            return Content.styled("The chart starts with the first reply.", _MUTED)
        columns = _columns(self._points, width)
        peak = max(1, *(column.tokens for column in columns))
        lines = []
        for floor in reversed(range(height)):
            label = f"{tokens(peak)} ┤" if floor == height - 1 else "│"
            bars = (_bar(column, column.tokens / peak * height - floor) for column in columns)
            lines.append(Content.assemble((label.rjust(_AXIS_WIDTH), _MUTED), *bars))
        marks = (("▲", "$accent") if column.boundary else ("─", _MUTED) for column in columns)
        axis = Content.assemble(
            ("0 └".rjust(_AXIS_WIDTH), _MUTED), *marks, ("─" * (width - len(columns)), _MUTED)
        )
        return Content("\n").join([*lines, axis, self._caption(width)])

    def _caption(self, width: int) -> Content:
        since = time.strftime("since %-d %b %H:%M", time.localtime(self._points[0].at))
        boundaries = sum(point.boundary for point in self._points)
        legend = Content.assemble(("▲ ", "$accent"), (counted(boundaries, "compaction"), _MUTED))
        caption = Content.styled(" " * _AXIS_WIDTH + since.ljust(width - legend.cell_length), _MUTED)
        return caption + legend if boundaries else caption


def _columns(points: Sequence[Point], width: int) -> list[Point]:
    """Where points share a column it shows their peak, and is marked if any of them is a boundary."""
    width = min(width, len(points) * _WIDEST_STEP)
    columns, taken = [], 0
    for column in range(width):
        start = column * len(points) // width
        stop = max((column + 1) * len(points) // width, start + 1)
        boundary = any(point.boundary for point in points[taken:stop])
        columns.append(Point(points[start].at, max(point.tokens for point in points[start:stop]), boundary))
        taken = stop
    return columns


def _bar(column: Point, fullness: float) -> tuple[str, str]:
    return _EIGHTHS[max(0, min(round(fullness * 8), 8))], "$accent" if column.boundary else "$primary 60%"


def breakdown(gauge: Gauge) -> Content:
    lines = []
    for kind, look in KINDS.items():
        size = gauge.by_kind.get(kind, 0)
        share = f"{size / max(gauge.tokens, 1):>5.0%}"
        lines.append(Content.assemble(look, f" {kind:<15}{tokens(size):>7}", (share, _MUTED)))
    for glyph, name, size in (
        (FREE, "until it folds", max(gauge.folds_at - gauge.tokens, 0)),
        (" ", "reply's reserve", gauge.reserve),
    ):
        lines.append(Content.styled(f"{glyph} {name:<15}{tokens(size):>7}", _MUTED))
    return Content("\n").join(lines)
