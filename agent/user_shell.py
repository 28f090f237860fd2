"""`!command`: the user runs it, so nothing is asked, and the model is told what it printed."""

import asyncio

from agent.dispatch import page_size
from agent.events import ToolProgress, ToolStarted, TurnEnded
from agent.loop import Loop
from compaction.tokens import encoding
from tools.base import Context, ToolError
from tools.bash import MAX_TIMEOUT_MS, Bash

CALL = "shell"


async def run_for_user(loop: Loop, command: str) -> TurnEnded:
    conversation, bash = loop.conversation, Bash()
    await asyncio.to_thread(encoding)
    loop.dispatcher.close_open_calls()
    loop.workspace.max_characters = page_size(loop.pipeline.situation())
    conversation.emit(ToolStarted(CALL, bash.name, command))
    context = Context(loop.workspace, lambda text: conversation.emit(ToolProgress(CALL, text)))
    printed = "(interrupted)"
    try:
        printed = (await bash.run(bash.parse({"command": command, "timeout": MAX_TIMEOUT_MS}), context)).text
    except ToolError as error:
        printed = str(error)
    finally:
        conversation.note("shell", f"$ {command}\n{printed}")
    return TurnEnded("done", printed)
