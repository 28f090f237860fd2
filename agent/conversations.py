"""Where conversations are kept: finding, listing, copying and deleting them."""

import asyncio
import contextlib
import os
import re
import shutil
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agent.paths import state_dir
from agent.setup.files import digest
from agent.transcript import Appender, Reader, TranscriptError, parse
from compaction.records import Header


class Listing(Struct, frozen=True):
    id: str
    title: str
    project: str
    updated: float
    size: int
    path: Path


def new_path(root: Path) -> Path:
    return _folder(root) / f"{os.urandom(6).hex()}.jsonl"


def find(id: str) -> Path:
    """By its id or the start of it, in any project."""
    found = list(_all_projects().glob(f"*/{id}*.jsonl")) if re.fullmatch(r"[0-9a-f]+", id) else []
    if not found:
        raise TranscriptError(f"There is no conversation {id!r}. `foldline conversations` lists them.")
    if len(found) > 1:
        raise TranscriptError(f"{len(found)} conversations start with {id!r}. Give more of the id.")
    return found[0]


async def list_conversations(root: Path | None, limit: int | None = None, offset: int = 0) -> list[Listing]:
    """Newest first. Only those that are returned are opened."""

    def scan() -> list[Listing]:
        folders = [_folder(root)] if root else _all_projects().glob("*")
        entries = [entry for folder in folders if folder.is_dir() for entry in os.scandir(folder)]
        logs = [entry for entry in entries if entry.name.endswith(".jsonl") and _holds_something(entry)]
        logs.sort(key=lambda entry: entry.stat().st_mtime_ns, reverse=True)
        return [_listing(entry) for entry in logs[offset:][:limit]]

    return await asyncio.to_thread(scan)


async def delete_conversation(id: str) -> None:
    path = find(id)
    lock = Appender(path)
    try:
        await asyncio.to_thread(shutil.rmtree, path.with_suffix(""), ignore_errors=True)
        path.unlink()
    except OSError as error:
        raise TranscriptError(f"{path} cannot be deleted: {error.strerror}.") from None
    finally:
        lock.close()


async def fork(source: Path, root: Path) -> str:
    """A copy that goes its own way. Its requests are the same bytes, so it starts with a warm cache."""
    path = new_path(root)

    def copy() -> None:
        Reader(source).check_version()
        appender = Appender(path)
        try:
            with source.open("rb") as file:
                first = file.readline()
                if isinstance(header := parse(first), Header):
                    first = msgspec.json.encode(replace(header, origin=f"fork of {source.stem}")) + b"\n"
                appender.append(first)
                while chunk := file.read(1 << 22):
                    appender.append(chunk)
            if source.with_suffix("").is_dir():
                shutil.copytree(source.with_suffix(""), path.with_suffix(""))
        except (OSError, TranscriptError) as error:
            path.unlink()
            raise TranscriptError(f"Conversation {source.stem} could not be copied: {error}") from None
        finally:
            appender.close()

    await asyncio.to_thread(copy)
    return path.stem


def _all_projects() -> Path:
    return state_dir() / "conversations"


def _folder(root: Path) -> Path:
    root = root.resolve()
    return _all_projects() / f"{re.sub(r'[^A-Za-z0-9_-]+', '-', root.name)[:40]}-{digest(str(root))[:10]}"


def _holds_something(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file() and entry.stat().st_size > 0
    except OSError:  # It was deleted meanwhile.
        return False


def _listing(entry: os.DirEntry[str]) -> Listing:
    path, status = Path(entry.path), entry.stat()
    header = None
    with contextlib.suppress(OSError), path.open("rb") as file:
        header = parse(file.readline(10_000))
    title, project = (header.title, header.project) if isinstance(header, Header) else ("", "")
    return Listing(path.stem, title or "(untitled)", project, status.st_mtime, status.st_size, path)
