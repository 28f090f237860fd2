"""Where Foldline keeps its own files: in the platform's folders, or all under FOLDLINE_HOME."""

import os
from pathlib import Path

import platformdirs


def config_dir() -> Path:
    return _home() or platformdirs.user_config_path("foldline")


def state_dir() -> Path:
    return _home() or platformdirs.user_state_path("foldline")


def cache_dir() -> Path:
    home = _home()
    return home / "cache" if home else platformdirs.user_cache_path("foldline")


def _home() -> Path | None:
    chosen = os.environ.get("FOLDLINE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else None
