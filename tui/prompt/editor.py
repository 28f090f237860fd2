"""Hands the terminal to the user's own editor."""

import asyncio
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

import aiofiles
from textual.app import App

from agent.setup.environment import child_environment


async def edit(app: App[Any], text: str) -> str:
    """Raises OSError if the editor fails. The agent works on meanwhile."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="foldline-") as folder:
        path = Path(folder, "prompt.md")
        async with aiofiles.open(path, "w", encoding="utf-8", errors="replace") as file:
            await file.write(text)
        with app.batch_update(), app.suspend():  # The batch holds back painting.
            # As git does: the setting is a shell command, and the path is only ever its argument.
            command = ("/bin/sh", "-c", f'{editor} "$1"', "sh", path)
            process = await asyncio.create_subprocess_exec(*command, env=child_environment())
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is now meant for the editor.
            try:
                status = await process.wait()
            finally:
                signal.signal(signal.SIGINT, handler)
        if status:
            raise OSError(f"The editor ({editor}) ended with status {status}. The draft is unchanged.")
        async with aiofiles.open(path, encoding="utf-8-sig", errors="replace") as file:
            return (await file.read()).rstrip("\n")
