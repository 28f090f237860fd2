"""Help, copying and leaving."""

from tui.chat import Chat
from tui.commands.base import CommandError
from tui.gauge import FOLD, FREE, KINDS
from tui.menu import one_line
from tui.screens.reader import Reader

KEYS = {
    "Enter": "Send, or queue for the next step",
    "Ctrl+J, Shift+Enter": "New line; so does Enter after a backslash",
    "↑ ↓": "History; ↑ first takes back queued messages",
    "Ctrl+R": "Search the history",
    "Tab": "Complete a /command or an @path",
    "!command": "Run it yourself; the model sees the output",
    "Ctrl+G": "Edit the prompt in $VISUAL or $EDITOR",
    "Ctrl+_": "Undo in the prompt",
    "Shift+Tab": "Next permission mode",
    "Esc": "Interrupt; twice, clear the prompt or rewind",
    "Ctrl+C": "Copy, interrupt or clear; twice, quit",
    "Ctrl+D": "Quit, from an empty prompt",
    "Ctrl+Z": "Suspend",
    "PgUp, PgDn": "Scroll; Ctrl+End returns to the end",
    "Ctrl+F": "Find in the conversation",
    "Ctrl+O": "Open or fold all results and thinking",
    "Ctrl+B, Ctrl+↑": "Step through results and summaries",
}


async def show_help(chat: Chat, argument: str) -> None:
    from tui.commands import rows

    await chat.agent.skills.discover()
    commands = {row.label: row.detail for row in rows(chat.agent.skills.all)}
    gauge = {glyph * 3: kind.capitalize() for kind, (glyph, _) in KINDS.items()}
    gauge |= {FREE * 2 + FOLD: "Free, up to the next fold", "~": "An estimate, until the next reply"}
    sections = [
        "\n".join([title, *(f"  {one_line(name):<23} {one_line(about)}" for name, about in entries.items())])
        for title, entries in (("Commands", commands), ("Keys", KEYS), ("The gauge", gauge))
    ]
    chat.app.push_screen(Reader("Help", "\n\n".join(sections)))


async def copy(chat: Chat, argument: str) -> None:
    reply = chat.view.last_reply()
    if not reply:
        raise CommandError("There is no reply to copy yet.")
    chat.app.copy_to_clipboard(reply)
    chat.hint("Copied the last reply")


async def leave(chat: Chat, argument: str) -> None:
    chat.app.exit()
