"""What one conversation's tools share."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Workspace:
    root: Path  # The project, links resolved.
    cwd: Path
    store: Path  # The conversation's private folder, for spilled output and backups. Made when first needed.
    env: dict[str, str]  # For child processes: the user's own, without our credentials.
    secrets: tuple[str, ...] = ()  # Never written to `store`.
    stamps: dict[str, str] = field(default_factory=dict)  # The content that the model knows, by path.
    max_characters: int = 50_000  # The largest page of text that this model's window has room for.
