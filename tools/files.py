"""The user's files: opening only what is safe to read, knowing content by a stamp, and replacing it whole."""

import asyncio
import contextlib
import hashlib
import io
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import aiofiles
import aiofiles.os

from tools.base import Access, ToolError
from tools.text import valid

MAX_EDIT_BYTES = 10_000_000


def real(path: Path) -> Path:
    """With links resolved. Unlike `Path.resolve`, it does not raise on a loop."""
    return Path(os.path.realpath(_checked(path)))


def known_as(path: Path) -> Path:
    """The name under which a file is stamped and recorded."""
    target = real(path)
    if valid(str(target)) != str(target):
        raise ToolError(f"The name {target} is not valid UTF-8. Use Bash, or rename it.")
    return target


def reading(path: Path) -> Access:
    return Access(reads=path, preview=valid(_checked(path)))


def _checked(path: Path) -> str:
    if "\0" in str(path):
        raise ToolError("The path holds a NUL character. Correct it and retry.")
    return str(path)


def is_within(path: Path, folder: Path) -> bool:
    """As `Path.is_relative_to`, which is too slow for every read."""
    return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")


@contextlib.contextmanager
def explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = " Check the path, or find it with Glob." if isinstance(error, FileNotFoundError) else ""
        raise ToolError(f"Cannot {verb} {path}: {error.strerror or error}.{advice}") from None


def open_stamped(path: Path) -> tuple[BinaryIO, str]:
    """A file small enough to edit comes from memory, so its stamp is that of exactly the bytes read."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{path} is a folder. List it with Glob.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path} is a pipe, socket or device, not a file. Use Bash, with a timeout.")
    if status.st_size > MAX_EDIT_BYTES:
        return path.open("rb"), f"{status.st_size}-{status.st_mtime_ns}"
    with path.open("rb") as file:
        data = file.read(status.st_size + 1)
        if len(data) > status.st_size:  # It is growing, or is one of those in /proc, which claim to be empty.
            data += file.read(MAX_EDIT_BYTES)
    return io.BytesIO(data), stamp_for(data)


def editable_bytes(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        file, _ = open_stamped(path)
    except FileNotFoundError:
        return None
    with file:
        if not isinstance(file, io.BytesIO):
            raise ToolError(f"{path} is over {MAX_EDIT_BYTES:,} bytes, too large to edit. Use Bash.")
        return file.getvalue()


def stamp_for(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()[:24]


async def stamp_of(path: Path | str) -> str:
    """Empty if it is missing, or is nothing that can be read."""
    return await asyncio.to_thread(_stamp_now, Path(path))


def _stamp_now(path: Path) -> str:
    try:
        file, stamp = open_stamped(path)
    except (OSError, ToolError):
        return ""
    file.close()
    return stamp


def changed_outside(path: Path) -> ToolError:
    return ToolError(f"{path} has changed since you read it. Read it again, then retry.")


async def replace_content(path: Path, data: bytes, expected: str) -> None:
    """All or nothing, and only if the file still has the `expected` stamp. `path` has its links resolved."""
    draft = path.with_name(f".foldline-{os.urandom(4).hex()}.tmp")
    # A new file gets the usual mode. Another's content is private until it has that file's mode.
    mode = 0o600 if expected else 0o666
    await aiofiles.os.makedirs(path.parent, exist_ok=True)
    try:
        async with aiofiles.open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            await file.write(data)
        await asyncio.to_thread(_put_in_place, draft, path, expected)
    finally:
        draft.unlink(missing_ok=True)


def _put_in_place(draft: Path, path: Path, expected: str) -> None:
    with draft.open("rb") as content:
        os.fsync(content.fileno())
        if _stamp_now(path) != expected:
            raise changed_outside(path)
        if expected:
            status = path.stat()
            if status.st_nlink > 1:  # A rename would part it from its other names.
                with path.open("r+b") as shared:
                    shutil.copyfileobj(content, shared)
                    shared.truncate()
                return
            with contextlib.suppress(PermissionError):
                os.chown(draft, status.st_uid, status.st_gid)
            shutil.copystat(path, draft)
            os.utime(draft)
    draft.replace(path)
