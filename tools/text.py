"""Small helpers for the text that tools return."""

import re

REPLACEMENT = "\ufffd"
_SURROGATE = re.compile("[\ud800-\udfff]")


def valid(text: str) -> str:
    """Of the same length, and fit to encode."""
    return text if text.isascii() else _SURROGATE.sub(REPLACEMENT, text)


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
