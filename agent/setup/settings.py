"""Puts the settings together: the user's, then the project's, then the environment, then the flags."""

import asyncio
import os
from pathlib import Path
from typing import Any

import msgspec

from agent.setup.schema import Settings
from agent.setup.trust import settings_in_force
from agent.setup.validation import SettingsError, Values, validate
from compaction.settings import POLICIES

__all__ = ["Settings", "SettingsError", "load_settings"]


async def load_settings(root: Path, flags: dict[str, Any]) -> Settings:
    """`flags` has the shape of the TOML file, with None for a flag that was not given."""
    layers = await asyncio.to_thread(settings_in_force, root)
    environment = {"base_url": os.environ.get("ANTHROPIC_BASE_URL") or None}
    for origin, values in (("ANTHROPIC_BASE_URL", environment), ("The command line", flags)):
        layers.append(_given(values))
        validate(layers[-1], origin)

    merged: Values = {}
    for layer in layers:
        for key, value in layer.items():
            merged[key] = _combine(key, merged[key], value) if key in merged else value
    preset = POLICIES[merged.get("policy", Settings().policy)]
    merged["compaction"] = msgspec.structs.asdict(preset) | merged.get("compaction", {})
    return msgspec.convert(merged | {"from_flags": set(layers[-1])}, Settings)


def _given(values: Values) -> Values:
    return {
        key: _given(value) if isinstance(value, dict) else value
        for key, value in values.items()
        if value is not None
    }


def _combine(key: str, weaker: Any, stronger: Any) -> Any:
    if key in ("permissions", "hooks"):
        return weaker | {name: [*weaker.get(name, ()), *entries] for name, entries in stronger.items()}
    return weaker | stronger if isinstance(weaker, dict) else stronger
