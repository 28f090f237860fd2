"""The small files that set Foldline up. These calls block, so their callers run them in a thread."""

import hashlib
import os
import tempfile
from pathlib import Path

MAX_FILE_BYTES = 1_000_000


class Unreadable(Exception):
    """The message names the file and the cause."""


def claude_dir() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def read_text(path: Path) -> str | None:
    """None where there is no such file. A pipe or a device, which could block for ever, counts as none."""
    try:
        if not path.is_file():
            return None
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Unreadable(f"{path} is larger than {MAX_FILE_BYTES:,} bytes.")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}.") from None


def write_private(path: Path, data: bytes) -> None:
    """All or nothing, and readable only by the user."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(data)
    Path(draft.name).replace(path)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]
