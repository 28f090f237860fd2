"""Loading a view. A snapshot beside the log makes that cost what the live context costs; it can be deleted."""

import contextlib
import zlib
from pathlib import Path

import msgspec
from msgspec import Struct

import compaction.view
from agent.setup.files import write_private
from agent.transcript import Reader
from compaction.records import Record
from compaction.replay import TakenBack, replay
from compaction.view import View

_CHECKED_BYTES = 4_096


class _Snapshot(Struct):
    installed: int
    offset: int
    checksum: int
    modified: int
    view: View


class Loaded(Struct):
    view: View
    snapshot_offset: int
    damaged: list[int]  # Line numbers.


def load(path: Path) -> Loaded:
    reader = Reader(path)
    reader.check_version()
    snapshot = _read(path)
    view, offset = (snapshot.view, snapshot.offset) if snapshot else (View(), 0)
    damaged: list[int] = []
    known, folded = len(view.takebacks), view.next_id
    for record in reader.forwards(offset, damaged):
        if record.id >= folded:  # Else it repeats a line that the snapshot holds.
            view.apply(record)
    if len(view.takebacks) > known:  # Some of what was just folded has been taken back.
        view, offset = refold(path, view.takebacks), 0
    return Loaded(view, offset, [reader.line_number(start) for start in damaged[:10]])


def refold(path: Path, takebacks: list[Record]) -> View:
    return replay(Reader(path).forwards(), TakenBack(takebacks))


def save(path: Path, offset: int, view: View) -> int:
    """Returns its size. A failure costs only time at the next resume."""
    with contextlib.suppress(OSError):
        snapshot = _Snapshot(_installed(), offset, _checksum(path, offset), path.stat().st_mtime_ns, view)
        data = msgspec.json.encode(snapshot)
        write_private(_file(path), _seal(data) + data)
        return len(data)
    return 0


def _read(path: Path) -> _Snapshot | None:
    try:
        seal, newline, data = _file(path).read_bytes().partition(b"\n")
        if seal + newline != _seal(data):
            return None
        snapshot = msgspec.json.decode(data, type=_Snapshot)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    now = path.stat()
    edited = now.st_size == snapshot.offset and now.st_mtime_ns != snapshot.modified
    if edited or snapshot.installed != _installed() or snapshot.checksum != _checksum(path, snapshot.offset):
        return None
    return snapshot


def _seal(data: bytes) -> bytes:
    return b"%08x\n" % zlib.crc32(data)


def _file(path: Path) -> Path:
    return path.with_suffix("") / "view.snapshot"


def _installed() -> int:
    """Another install may fold differently, so it starts from the log."""
    return Path(compaction.view.__file__).stat().st_mtime_ns


def _checksum(path: Path, offset: int) -> int:
    with path.open("rb") as file:
        start = file.seek(max(0, offset - _CHECKED_BYTES))
        return zlib.crc32(file.read(offset - start))
