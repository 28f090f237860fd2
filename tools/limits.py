"""The one rule for output that is too large: all of it goes to disk, and the model is shown both ends."""

import os
from pathlib import Path

from msgspec.structs import replace

from tools.base import Output
from tools.store import open_private
from tools.text import valid
from tools.workspace import Workspace

MAX_INLINE_CHARACTERS = 30_000
PREVIEW_CHARACTERS = 2_000


def inline_limit(workspace: Workspace) -> int:
    return min(MAX_INLINE_CHARACTERS, workspace.max_characters)


def new_spill_path(workspace: Workspace) -> Path:
    return workspace.store / "output" / f"{os.urandom(4).hex()}.txt"


async def spill(output: Output, workspace: Workspace) -> Output:
    if output.spilled:
        return output
    text, path = workspace.redact(valid(output.text)), new_spill_path(workspace)
    saved: Path | OSError = path
    try:
        async with open_private(path) as file:
            await file.write(text.encode())
    except OSError as error:
        saved = error
    return previewed(output, text, text, len(text), saved, workspace)


def previewed(
    output: Output, head: str, tail: str, size: int, saved: Path | OSError, workspace: Workspace
) -> Output:
    """`output`, standing for `size` characters that begin with `head` and end with `tail`."""
    half = max(1, min(PREVIEW_CHARACTERS, workspace.max_characters // 4) // 2)
    ends = head if size <= 2 * half else f"{head[:half]}\n[…]\n{tail[-half:]}"
    if isinstance(saved, OSError):
        return replace(
            output, text=f"{size:,} characters, which could not be saved: {saved.strerror}.\n{ends}"
        )
    text = (
        f"<persisted-output>\n{size:,} characters, saved to {saved}\n"
        f"Grep it, or Read it in slices with offset and limit (column within a long line).\n"
        f"{ends}\n</persisted-output>"
    )
    return replace(output, text=text, spilled=str(saved))
