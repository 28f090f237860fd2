"""A bar chart in plain text."""

import math

BARS = " ▁▂▃▄▅▆▇█"
LEVELS_PER_ROW = len(BARS) - 1


def chart(values: list[int], top: int, length: int, width: int = 80, height: int = 6) -> str:
    """`top` and `length` set the axes, so that charts of several runs can be compared.

    A column shows the largest of its values, so that no peak is lost.
    """
    per_column = max(1, math.ceil(length / width))
    columns = [max(values[start : start + per_column]) for start in range(0, len(values), per_column)]
    levels = [math.ceil(value * height * LEVELS_PER_ROW / top) for value in columns]
    lines = []
    for row in reversed(range(height)):
        bars = "".join(BARS[min(LEVELS_PER_ROW, max(0, level - row * LEVELS_PER_ROW))] for level in levels)
        lines.append(f"{thousands(top * (row + 1) // height):>7} ┤{bars}".rstrip())
    lines.append(f"{0:>7} └{'─' * math.ceil(length / per_column)} {length} steps")
    return "\n".join(lines)


def thousands(tokens: int) -> str:
    return f"{tokens / 1000:,.0f}k"
