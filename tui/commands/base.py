"""What a slash command is, and what several of them share."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tui.menu import Row

if TYPE_CHECKING:
    from tui.chat import Chat


class CommandError(Exception):
    """The message is for the user, who gets the command back in the prompt."""


class Command(NamedTuple):
    name: str
    hint: str  # Its argument. A command without a hint takes none.
    help: str
    run: Callable[[Chat, str], Awaitable[None]]


async def choose(
    chat: Chat,
    title: str,
    rows: Sequence[Row],
    current: str = "",
    rest: Callable[[], Awaitable[list[Row]]] | None = None,
) -> str | None:
    from tui.screens.picker import Picker

    return await chat.app.push_screen_wait(Picker(title, rows, current, rest))


def require_idle(chat: Chat, doing: str) -> None:
    if chat.agent.busy:
        raise CommandError(f"Foldline is still working. Wait, or press Esc, before you {doing}.")
