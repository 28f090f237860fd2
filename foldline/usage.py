"""What the commands share with the parser. It imports nothing, as a plain start does without the parser."""

import sys
from typing import Literal, NoReturn

USAGE_ERROR = 2
OutputFormat = Literal["text", "steps", "json", "stream-json"]


def fail(sentence: str, code: int = USAGE_ERROR) -> NoReturn:
    from tui.text import printable

    print(f"foldline: {printable(sentence)}", file=sys.stderr)
    sys.exit(code)


def has_terminal() -> bool:
    """With input or output redirected there is no screen to draw on."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
