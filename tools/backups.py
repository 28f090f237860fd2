"""The content that Edit and Write replaced, kept by its stamp so that a rewind can put it back."""

import asyncio
import os
from pathlib import Path

import aiofiles.os

from tools.base import ToolError
from tools.files import editable_bytes, explained, replace_content, stamp_for
from tools.store import open_private
from tools.workspace import Workspace


async def keep(workspace: Workspace, data: bytes) -> None:
    backup = _backup(workspace, stamp_for(data))
    draft = backup.with_suffix(f".{os.urandom(4).hex()}")
    with explained("save a backup as", backup):
        async with open_private(draft) as file:
            await file.write(data)
        await aiofiles.os.replace(draft, backup)


async def restore(workspace: Workspace, path: Path | str, stamp: str) -> None:
    """An empty stamp deletes the file. What is there now is backed up first. Raises ToolError."""
    path = Path(path)
    with explained("restore", path):
        wanted = await asyncio.to_thread(editable_bytes, _backup(workspace, stamp)) if stamp else None
        if stamp_for(wanted) != stamp:
            raise ToolError(f"Cannot restore {path}: its backup is missing or damaged.")
        current = await asyncio.to_thread(editable_bytes, path)
        if current == wanted:
            return
        if current is not None:
            await keep(workspace, current)
        if wanted is None:
            await aiofiles.os.remove(path)
        else:
            await replace_content(path, wanted, stamp_for(current))


def _backup(workspace: Workspace, stamp: str) -> Path:
    return workspace.store / "backups" / stamp
