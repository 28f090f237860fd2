"""Sends what the user submitted where it belongs: to a command, the shell or the model."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agent.context import Refused
from agent.setup.validation import SettingsError
from agent.transcript import TranscriptError
from tui.chat import Chat
from tui.commands import find, rows
from tui.commands.base import CommandError
from tui.prompt.images import attached_images

EXPECTED_ERRORS = (CommandError, Refused, SettingsError, TranscriptError, OSError)

_COMMAND = re.compile(r"/([\w:.-]+)(?:\s+(.*))?", re.DOTALL)


@asynccontextmanager
async def reporting(chat: Chat, draft: str = "") -> AsyncIterator[None]:
    """Shows what went wrong, and puts the text that caused it back in the prompt."""
    try:
        yield
    except EXPECTED_ERRORS as error:
        chat.tell(str(error), "error")
        if draft:
            chat.box.give_back(draft)


async def dispatch(chat: Chat, text: str) -> None:
    chat.view.action_scroll_end()
    async with reporting(chat, draft=text):
        name, argument = match.groups("") if (match := _COMMAND.fullmatch(text)) else ("", "")
        if command := find(name):
            if argument and not command.hint:
                raise CommandError(f"/{command.name} takes no argument.")
            await command.run(chat, argument)
        elif text.startswith("!"):
            _shell(chat, text[1:].strip())
        else:
            if name:
                await _require_skill_or_path(chat, name)
            images = await attached_images(text, chat.agent.root, lambda why: chat.tell(why, "warning"))
            chat.agent.submit(text, images)
    chat.draw_soon()


def _shell(chat: Chat, command: str) -> None:
    if not command:
        raise CommandError("Type a command after the !, such as !git status.")
    chat.agent.shell(command)


async def _require_skill_or_path(chat: Chat, name: str) -> None:
    skills = chat.agent.skills
    if not skills.find(name):
        await skills.discover()  # It may have been written a moment ago.
    if skills.find(name) or os.path.lexists(f"/{name}"):
        return
    from difflib import get_close_matches

    close = get_close_matches(name, [row.value[1:] for row in rows(skills.all)], n=1)
    advice = f"Did you mean /{close[0]}?" if close else "/help lists the commands."
    raise CommandError(f"There is no /{name}. {advice} To send it as a message, start with a space.")
