"""Commands that move between conversations, or back within one."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from agent.conversations import Listing, list_conversations
from tui.chat import Chat
from tui.commands.base import CommandError, choose, require_idle
from tui.menu import Row
from tui.text import counted

FIRST_LISTINGS = 20  # Read before the picker opens. The rest follow once it is on screen.

_AGES = (("d", 86_400), ("h", 3_600), ("m", 60))


async def resume(chat: Chat, conversation_id: str | None) -> None:
    require_idle(chat, "open another conversation")
    root = chat.agent.root

    async def rest() -> list[Row]:
        return _rows(await list_conversations(root, offset=FIRST_LISTINGS))

    if not conversation_id:
        newest = await list_conversations(root, limit=FIRST_LISTINGS)
        if not newest:
            chat.tell("This project has no earlier conversations.")
            return
        conversation_id = await choose(chat, "Resume a conversation", _rows(newest), rest=rest)
    if conversation_id and conversation_id != chat.agent.id:
        await _switch(chat, conversation_id, same_choices=False)


async def clear(chat: Chat, argument: str) -> None:
    require_idle(chat, "start a new conversation")
    await _switch(chat, None)


async def fork(chat: Chat, argument: str) -> None:
    require_idle(chat, "fork")
    original = _require_transcript(chat, "fork")
    await _switch(chat, await chat.agent.history.fork())
    chat.tell(f"This is a fork. To go back to the original: /resume {original}")


async def export(chat: Chat, name: str) -> None:
    conversation_id = _require_transcript(chat, "export")
    path = chat.agent.root / os.path.expanduser(name.strip("'\"") or f"foldline-{conversation_id}.md")  # noqa: PTH111
    try:
        await chat.agent.history.export(path)
    except FileExistsError:
        raise CommandError(f"{path.name} exists, and is left as it is. Give another name.") from None
    except OSError as error:
        raise CommandError(f"{path} cannot be written: {error.strerror}.") from None
    chat.tell(f"Saved to {path}")


async def rewind(chat: Chat, argument: str) -> None:
    require_idle(chat, "rewind")
    history = chat.agent.history
    rows = [
        Row(str(prompt.id), prompt.shown, _age(prompt.at)) for prompt in reversed(await history.prompts())
    ]
    if not rows:
        chat.tell("There is no earlier prompt to go back to.")
    elif chosen := await choose(chat, "Rewind to just before", rows):
        plan = await history.rewind_plan(int(chosen))
        restore = await _files_to_restore(chat, list(plan.files), list(plan.conflicts))
        if restore is not None:
            chat.box.give_back(await history.rewind(int(chosen), restore))


async def _files_to_restore(chat: Chat, files: list[str], conflicts: list[str]) -> list[str] | None:
    """None if the user thinks better of it."""
    safe = [path for path in files if path not in conflicts]
    if not safe and not conflicts:
        return []
    rows = [Row("none", "Only the conversation", "Files stay as they are")]
    if safe:
        rows.insert(0, Row("safe", f"Also restore {counted(len(safe), 'file')}", _names(chat, safe)))
    if conflicts:
        label = f"Also overwrite {counted(len(conflicts), 'file')} changed outside"
        rows.append(Row("all", label, _names(chat, conflicts)))
    choice = await choose(chat, "Restore the files too?", rows)
    return {"none": [], "safe": safe, "all": safe + conflicts}[choice] if choice else None


async def _switch(chat: Chat, conversation_id: str | None, same_choices: bool = True) -> None:
    agent, settings = chat.agent, await chat.launch.current_settings()
    if same_choices:  # An earlier conversation has its own.
        mode = agent.permissions.mode
        settings = replace(settings, model=agent.model.name, effort=agent.effort, permission_mode=mode)
    await chat.open(settings, conversation_id)
    chat.agent.warm_up()


def _require_transcript(chat: Chat, verb: str) -> str:
    if chat.resumable_id is None:
        raise CommandError(f"There is nothing to {verb} yet.")
    return chat.resumable_id


def _rows(listings: Iterable[Listing]) -> list[Row]:
    return [Row(found.id, found.title, f"{_age(found.updated)} · {found.id}") for found in listings]


def _names(chat: Chat, paths: Iterable[str | Path]) -> str:
    return ", ".join(os.path.relpath(path, chat.agent.root) for path in paths)


def _age(then: float) -> str:
    seconds = int(time.time() - then)
    return next((f"{seconds // size}{unit} ago" for unit, size in _AGES if seconds >= size), "just now")
