"""Keeps a paste in one piece.

Textual replays a paste as keystrokes from its first escape code on. A coloured log would then send each of its
lines as a message, run those that start with `!`, and answer a waiting question.
"""

from collections.abc import Iterable

from textual import events
from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.message import Message

_START, _END = "\x1b[200~", "\x1b[201~"


class _Parser(XTermParser):
    _pasted: list[str] | None = None

    def feed(self, data: str) -> Iterable[Message]:
        if not data:
            yield from super().feed(data)
        while data:
            if self._pasted is None:
                keys, started, data = data.partition(_START)
                yield from super().feed(keys) if keys else ()
                self._pasted = [""] if started else None
                continue
            text, ended, data = (self._pasted.pop() + data).partition(_END)
            self._pasted += [
                text[: -len(_END)],
                text[-len(_END) :],
            ]  # The end's marker may be split between reads.
            if ended:
                yield events.Paste("".join(self._pasted))
                self._pasted = None


def keep_pastes_whole() -> None:
    """The driver has no other way to be given a parser."""
    linux_driver.XTermParser = _Parser  # type: ignore[attr-defined]
