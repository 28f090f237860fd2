"""Files in the conversation's private folder."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiofiles
from aiofiles.threadpool.binary import AsyncBufferedIOBase


@asynccontextmanager
async def open_private(path: Path) -> AsyncIterator[AsyncBufferedIOBase]:
    """For appending. The file, and any folder that has to be made for it, is the user's alone."""
    async with aiofiles.open(path, "ab", opener=_open) as file:
        yield file


def _open(name: str, flags: int) -> int:
    for folder in reversed(Path(name).parents):
        if not folder.is_dir():
            folder.mkdir(mode=0o700, exist_ok=True)
    return os.open(name, flags, 0o600)
