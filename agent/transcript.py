"""A conversation's JSONL file: appended to by one process, and read from either end or by id."""

import contextlib
import fcntl
import os
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from compaction.records import FORMAT_VERSION, Record

_decode = msgspec.json.Decoder(Record).decode
_CHUNK = 1 << 16
_LARGEST_CHUNK = 1 << 22


class TranscriptError(Exception):
    """One sentence for the user."""


class _Versioned(Struct):
    version: int = 0


class Appender:
    """Holds the file's lock, which the system lets go of however the process ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            for folder in reversed([folder for folder in path.parents if not folder.exists()]):
                folder.mkdir(mode=0o700, exist_ok=True)
            self._file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise TranscriptError(f"The transcript {path} cannot be opened: {error.strerror}.") from None
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(self._file)
            raise TranscriptError(
                f"Conversation {path.stem} is open in another Foldline. Close it there, or start with --fork-session."
                if isinstance(error, BlockingIOError)
                else f"The transcript {path} cannot be locked: {error.strerror}."
            ) from None
        self.size = os.fstat(self._file).st_size
        self._torn = self.size > 0 and os.pread(self._file, 1, self.size - 1) != b"\n"

    def append(self, lines: bytes) -> None:
        """All or nothing. It blocks for microseconds, and in return no cancellation can fall inside it."""
        data = b"\n" + lines if self._torn else lines
        try:
            if not os.fstat(self._file).st_nlink:
                raise OSError(0, "it has been deleted or replaced")
            written = 0
            while written < len(data):
                written += os.write(self._file, data[written:])
        except OSError as error:
            try:
                os.ftruncate(self._file, self.size)
            except OSError:
                self._torn = True
            raise TranscriptError(
                f"Stopped, so that no work goes unrecorded: {self._path} cannot be written ({error.strerror})."
            ) from None
        self.size += len(data)
        self._torn = False

    def close(self) -> None:
        os.close(self._file)


def parse(line: bytes) -> Record | None:
    """None for a damaged line. A crash can leave NUL bytes beside a whole one."""
    if b"\0" in line:
        line = line.rstrip(b"\0\r\n").rpartition(b"\0")[2]
    try:
        record: Record = _decode(line.removeprefix(BOM_UTF8))
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    return record if record.id > 0 else None


@dataclass(frozen=True)
class Reader:
    """These calls block, so their callers run them in a thread."""

    path: Path

    def check_version(self) -> None:
        with (
            self.path.open("rb") as file,
            contextlib.suppress(ValueError, msgspec.DecodeError, RecursionError),
        ):
            version = msgspec.json.decode(file.readline().removeprefix(BOM_UTF8), type=_Versioned).version
            if version > FORMAT_VERSION:
                raise TranscriptError(
                    f"{self.path} is in transcript format {version}, and this Foldline reads up to format "
                    f"{FORMAT_VERSION}. Upgrade Foldline to open it."
                )

    def forwards(self, offset: int = 0, damaged: list[int] | None = None) -> Iterator[Record]:
        """`damaged` collects the offsets of lines that are not whole records, or that are out of order."""
        seen: set[int] = set()
        last = 0
        with self.path.open("rb") as file:
            file.seek(offset)
            for line in file:
                record = parse(line)
                fresh = record is not None and record.id not in seen
                sound = record and fresh and record.id > last and b"\0" not in line
                if damaged is not None and not sound and not line.isspace():
                    damaged.append(offset)
                if record and fresh:
                    seen.add(last := record.id)
                    yield record
                offset += len(line)

    def backwards(self, before: int | None = None, containing: bytes = b"") -> Iterator[Record]:
        """Newest first. `containing` is lower case, and spares the decoding of lines without it."""
        with self.path.open("rb") as file:
            end = file.seek(0, os.SEEK_END) if before is None else _offset_of(file, before)
            for chunk in _whole_lines_backwards(file, end):
                yield from filter(None, map(parse, _lines_backwards(chunk, containing)))

    def since(self, id: int) -> Iterator[Record]:
        with self.path.open("rb") as file:
            offset = _offset_of(file, id)
        return self.forwards(offset)

    def line_number(self, offset: int) -> int:
        with self.path.open("rb") as file:
            chunks = (file.read(min(_LARGEST_CHUNK, left)) for left in range(offset, 0, -_LARGEST_CHUNK))
            return 1 + sum(chunk.count(b"\n") for chunk in chunks)


def _offset_of(file: BinaryIO, id: int) -> int:
    """Where the first record with at least this id starts. Ids rise, so the file is its own index."""

    def record_from(offset: int) -> tuple[int, int | None]:
        file.seek(max(0, offset - 1))
        if offset:
            file.readline()
        start = file.tell()
        return start, next((record.id for record in map(parse, file) if record), None)

    low, high = 0, file.seek(0, os.SEEK_END)
    while low < high:
        middle = (low + high) // 2
        start, found = record_from(middle)
        low, high = (low, middle) if found is None or found >= id else (start + 1, high)
    return record_from(low)[0]


def _lines_backwards(chunk: bytes, containing: bytes) -> Iterator[bytes]:
    lowered, end = chunk.lower(), len(chunk)
    while end > 0 and (found := lowered.rfind(containing, 0, end)) >= 0:
        start, stop = chunk.rfind(b"\n", 0, found) + 1, chunk.find(b"\n", found)
        yield chunk[start : stop if stop >= 0 else None]
        end = start - 1


def _whole_lines_backwards(file: BinaryIO, end: int) -> Iterator[bytes]:
    """In growing chunks, so that the newest page is cheap and a whole search is too."""
    size = _CHUNK
    while end:
        start = file.seek(max(0, end - size))
        chunk = file.read(end - start)
        first = chunk.find(b"\n", 0, -1) + 1 if start else 0
        if start and not first:  # One line is longer than the chunk.
            size *= 2
            continue
        yield chunk[first:]
        end, size = start + first, min(size * 2, _LARGEST_CHUNK)
