"""The small files that set Foldline up. These calls block, so their callers run them in a thread."""

import hashlib
import os
import tempfile
from itertools import islice
from pathlib import Path

from tools.files import real
from tools.sensitive import holds_secrets

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 500  # In one folder of commands or rules.


class Unreadable(Exception):
    """The message names the file and the cause."""


def claude_dir() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def claude_state() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~").expanduser() / ".claude.json"


def read_text(path: Path, most: int = MAX_FILE_BYTES) -> str | None:
    """None where there is no such file. A pipe or a device, which could block for ever, counts as none."""
    try:
        if not path.is_file():
            return None
        if path.stat().st_size > most:
            raise Unreadable(f"{path} is larger than {most:,} bytes.")
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}.") from None


def write_private(path: Path, data: bytes) -> None:
    """All or nothing, and readable only by the user."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as draft:
            draft.write(data)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def repository_of(root: Path) -> Path:
    """The checkout that a project is part of. A home folder under version control is not one."""
    for folder in (root, *root.parents):
        if folder != Path.home().resolve() and os.path.lexists(folder / ".git"):
            return folder
    return root


def markdown_in(folder: Path, within: Path | None) -> list[Path]:
    """At any depth. A link that leads outside is not walked: it could lead to the whole disk."""
    if within and not real(folder).is_relative_to(within):
        return []
    try:
        return sorted(islice(folder.rglob("*.md"), MAX_FILES))
    except OSError:  # It lies in a folder that is closed to us.
        return []


def read_for_model(path: Path, within: Path | None) -> str | None:
    """Text that will be sent unasked. A link or an import must not make that a way to take private files."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
        return None
    target = real(path)
    if within and not target.is_relative_to(within):
        raise Unreadable(f"{path} was left out: it leads outside {within}.")
    if ".git" in target.parts or holds_secrets(path) or holds_secrets(target):
        raise Unreadable(f"{path} was left out: such files usually hold secrets.")
    return read_text(target)
