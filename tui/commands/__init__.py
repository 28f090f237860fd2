"""The slash commands. A new one is a function in this package and a line here."""

from collections.abc import Iterable

from agent.setup.skills import Skill
from tui.commands import choices, context, conversations, general, project
from tui.commands.base import Command
from tui.menu import Row

COMMANDS = (
    Command("context", "", "See and change what the next request holds", context.show),
    Command("compact", "[focus]", "Summarise the conversation now", context.compact),
    Command("uncompact", "", "Undo the latest compaction", context.uncompact),
    Command("pin", "[id]", "Keep your last message, or an item, verbatim", context.pin),
    Command("recall", "<id or words>", "Fetch or search what left the context", context.recall),
    Command("cost", "", "Show what this conversation has cost", context.cost),
    Command("model", "[name]", "Change the model", choices.model),
    Command("effort", "[level]", "Change how hard the model thinks", choices.effort),
    Command("permissions", "[mode]", "Change the mode, or forget an allowed rule", choices.permissions),
    Command("theme", "[dark|light]", "Change the colours", choices.theme),
    Command("resume", "[id]", "Open an earlier conversation", conversations.resume),
    Command("clear", "", "Start a new conversation", conversations.clear),
    Command("rewind", "", "Go back to an earlier prompt, files too", conversations.rewind),
    Command("fork", "", "Go on in a copy of this conversation", conversations.fork),
    Command("export", "[file]", "Save the conversation as Markdown", conversations.export),
    Command("copy", "", "Copy the last reply", general.copy),
    Command("init", "", "Draft an AGENTS.md for this project", project.init),
    Command("remember", "<line>", "Add a line to the project's instructions", project.remember_line),
    Command("mcp", "[server]", "List the MCP servers, or reconnect one", project.mcp),
    Command("help", "", "List the commands and keys", general.show_help),
    Command("quit", "", "Leave Foldline", general.leave),
)
_ALIASES = {"exit": "quit", "new": "clear"}


def find(name: str) -> Command | None:
    return next((command for command in COMMANDS if command.name == _ALIASES.get(name, name)), None)


def rows(skills: Iterable[Skill]) -> list[Row]:
    """The built-in commands, then the user's own."""
    entries = [(command.name, command.hint, command.help) for command in COMMANDS]
    entries += [
        (skill.name, skill.argument_hint, skill.description) for skill in skills if not find(skill.name)
    ]
    return [Row(f"/{name}", f"/{name} {hint}".rstrip(), about) for name, hint, about in entries]
