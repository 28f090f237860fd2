"""Running ripgrep, for Grep, Glob and `@` completion."""

import asyncio
import re
import shutil
import sysconfig
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from tools.base import ToolError
from tools.process import Child, finishes, keep_in, start

SEARCH_SECONDS = 60
MAX_LISTED_FILES = 500_000

# Dot-folders are searched, but not git's own.
_ALWAYS = ("--no-config", "--no-messages", "--hidden", "--glob=!.git")
_RESULT = re.compile(r"^\./(.*)", re.MULTILINE)  # Not the second half of a name that holds a newline.


@cache
def locate() -> str:
    """The one on PATH, or else the one that was installed with us. Raises ToolError."""
    found = shutil.which("rg") or shutil.which("rg", path=sysconfig.get_path("scripts"))
    if found is None:
        raise ToolError("ripgrep (rg) was not found. Reinstall Foldline, or put rg on PATH.")
    return str(Path(found).absolute())


async def search(
    arguments: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    enough: int,
    select: Callable[[list[str]], Iterable[str]] = iter,
    target: str = "",
    stdin: bytes = b"",
) -> list[str]:
    """The lines that `select` keeps, each led by a path within `folder`. It stops at more than `enough`."""
    lines: list[str] = []
    unfinished, errors = bytearray(), bytearray()
    child: Child | None = None

    def receive(data: bytes) -> None:
        if len(lines) <= enough:
            whole, newline, rest = data.rpartition(b"\n")
            if newline:
                text = (unfinished + whole + newline).decode(errors="replace").replace("\r\n", "\n")
                lines.extend(select(_RESULT.findall(text)))
                unfinished.clear()
            unfinished.extend(rest)
        if child and len(lines) > enough:
            child.abandon()

    argv = [locate(), *_ALWAYS, *arguments, f"./{target}"]
    try:
        child = await start(argv, folder, env, receive, keep_in(errors), stdin)
    except (OSError, ValueError) as error:
        raise ToolError(f"Could not start ripgrep: {error}.") from None
    if not await finishes(child, SEARCH_SECONDS):
        raise ToolError(f"The search took over {SEARCH_SECONDS} s. Narrow its path.")
    # A file that cannot be read gives this code too, but no message.
    if child.code == 2 and errors and not lines:
        raise ToolError(errors.decode(errors="replace").strip()[:1_000])
    return lines


async def list_files(root: Path, env: Mapping[str, str]) -> list[str]:
    """Relative to `root`, sorted, without those that are ignored. Raises ToolError."""
    return await asyncio.to_thread(sorted, await search(["--files"], root, env, MAX_LISTED_FILES))
