"""What the command line asked for, and the steps from the first paint to a working agent."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from agent.events import Answer, Question
from agent.loading import preload
from agent.setup.schema import Settings

if TYPE_CHECKING:
    from tui.chat import Chat

# A key passes through three threads on its way to the screen, and at each step waits this long for any that is busy.
_THREAD_TURN_SECONDS = 0.0005


@dataclass(frozen=True)
class Launch:
    settings: Settings
    root: Path
    conversation_id: str | None
    prompt: str
    pick: bool
    reload_settings: Callable[[], Awaitable[Settings]] | None
    banner: str

    async def current_settings(self) -> Settings:
        return await self.reload_settings() if self.reload_settings else self.settings


async def start(chat: Chat) -> None:
    """Runs for the screen's life. What is submitted before the agent is ready waits its turn."""
    sys.setswitchinterval(_THREAD_TURN_SECONDS)
    await preload("tui.dispatch")  # And with it the agent, while typing goes on.
    from tui.commands.conversations import resume
    from tui.dispatch import EXPECTED_ERRORS, dispatch, reporting

    launch = chat.launch
    try:
        await chat.open(launch.settings, launch.conversation_id)
    except EXPECTED_ERRORS as error:
        chat.give_up(str(error))
        return
    async with reporting(chat):
        if launch.reload_settings and await _newly_trusted(chat):
            await chat.reopen(await launch.current_settings())
    async with reporting(chat):
        if launch.pick:
            await resume(chat, "")
    chat.agent.warm_up()
    async with reporting(chat):
        await chat.box.load_history()
    while True:
        await dispatch(chat, await chat.inbox.next())


async def _newly_trusted(chat: Chat) -> bool:
    from agent.setup.trust import pending_trust, trust

    request = await pending_trust(chat.launch.root)
    if request is None:
        return False
    from tui.questions.panel import TRUST

    answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
    why = "Its own settings can run commands and allow tools. They do nothing until you trust it."
    await chat.ask(Question(TRUST, "", why, request.description, "text", "", answer))
    if (await answer).choice == "no":
        chat.tell("This folder's own rules, hooks and servers are off. You will be asked again next time.")
        return False
    await trust(chat.launch.root, request)
    return True
