"""What one conversation's tools share."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tools.jobs import Jobs
from tools.sensitive import holds_secrets
from tools.text import valid

REDACTED = "[redacted]"


@dataclass
class Workspace:
    root: Path  # The project, links resolved.
    cwd: Path
    store: Path  # The conversation's private folder, for spilled output and backups. Made when first needed.
    env: dict[str, str]  # For child processes: the user's own, without our credentials.
    secrets: tuple[str, ...] = ()  # Redacted from commands' output, and from all that is spilled.
    stamps: dict[str, str] = field(default_factory=dict)  # The content that the model knows, by path.
    max_characters: int = 50_000  # The largest page of text that this model's window has room for.
    conceals: Callable[[Path], bool] = holds_secrets  # The files that a search of a folder must not show.
    jobs: Jobs = field(default_factory=Jobs)

    def locate(self, name: str) -> Path:
        """The absolute path that the model means. Links stay, as permissions judge both their ends."""
        return self.cwd / os.path.expanduser(name)  # noqa: PTH111 (Path's raises on `~nobody-we-know`.)

    def label(self, path: Path) -> str:
        """The shortest name by which the model can ask for it."""
        return valid(str(path.relative_to(self.cwd) if path.is_relative_to(self.cwd) else path))

    def redact(self, text: str) -> str:
        for secret in filter(None, self.secrets):
            text = text.replace(secret, REDACTED)
        return text

    async def close(self) -> None:
        await self.jobs.close()
