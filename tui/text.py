"""Text and figures, as the screen shows them."""

import re

# Control codes but tab and newline, line separators, marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_CONTROL_PICTURES = 0x2400


def printable(text: str) -> str:
    """The text with whatever a terminal would obey, or could not encode, spelt out."""
    return _UNPRINTABLE.sub(_spell, text.replace("\r\n", "\n"))


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(_CONTROL_PICTURES + code) if code < 0x20 else f"<U+{code:04X}>"


def tokens(count: int) -> str:
    if abs(count) < 100:
        return str(count)
    if abs(count) < 999_950:
        return f"{count / 1e3:.1f}k"
    return f"{count / 1e6:.1f}".removesuffix(".0") + "M"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "$?"
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
