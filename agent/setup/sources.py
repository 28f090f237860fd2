"""Reads each file of settings, ours and Claude Code's, into the shape of our TOML."""

import json
import shlex
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, get_args

from msgspec import Struct

from agent.paths import config_dir
from agent.setup.files import Unreadable, claude_dir, read_text
from agent.setup.schema import Hook, HookEvent, McpServer, PermissionRules
from agent.setup.validation import SettingsError, Values, validate
from tools.permissions import Mode
from tools.permissions.rules import parse_rule


class Source(Struct, frozen=True):
    path: Path
    values: Values
    from_repository: bool


def read_sources(root: Path) -> list[Source]:
    """Those that exist, weakest first."""
    users: dict[Path, Callable[[str], Values]] = {
        claude_dir() / "settings.json": _claude_settings,
        config_dir() / "settings.toml": tomllib.loads,
    }
    projects: dict[Path, Callable[[str], Values]] = {
        root / ".mcp.json": _mcp_json,
        root / ".claude/settings.json": _claude_settings,
        root / ".claude/settings.local.json": _claude_settings,
        root / ".foldline/settings.toml": tomllib.loads,
    }
    # In the home folder one file can be in both lists. It is then the user's.
    found = ((path, _read(path, parse)) for path, parse in (users | projects).items())
    return [Source(path, values, path not in users) for path, values in found if values]


def _read(path: Path, parse: Callable[[str], Values]) -> Values:
    try:
        text = read_text(path) or ""
        values = parse(text) if text.strip() else {}
    except Unreadable as error:
        raise SettingsError(str(error)) from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: {error}.") from None
    validate(values, str(path))
    return values


def _claude_settings(text: str) -> Values:
    document = _object(json.loads(text), "the file")
    permissions = _object(document.get("permissions", {}), "`permissions`")
    events = _only(get_args(HookEvent), _object(document.get("hooks", {}), "`hooks`"))
    hooks = {event: _command_hooks(groups, f"`hooks.{event}`") for event, groups in events.items()}
    if isinstance(allowed := permissions.get("allow"), list):
        # Claude Code saves these itself, some of them malformed. Without one, Foldline merely asks.
        permissions["allow"] = list(filter(_is_rule, allowed))
    mode = permissions.get("defaultMode")
    values = {
        "permissions": _only(PermissionRules.__struct_fields__, permissions),
        "permission_mode": mode if mode in get_args(Mode) else None,
        "hooks": {} if document.get("disableAllHooks") else hooks,
    }
    return {key: value for key, value in values.items() if value}


def _is_rule(text: object) -> bool:
    try:
        return bool(parse_rule(str(text)))
    except ValueError:
        return False


def _command_hooks(groups: Any, key: str) -> list[Values]:
    """Claude Code has other kinds of hook too, which only it can run."""
    kept = []
    for group in _objects(groups, key):
        hooks = _objects(group.get("hooks"), f"`hooks` in each entry of {key}")
        ours = [
            _hook(hook) for hook in hooks if "command" in hook or hook.get("type", "command") == "command"
        ]
        kept.append(_only(["matcher"], group) | {"hooks": ours})
    return kept


def _hook(theirs: Values) -> Values:
    hook = _only(Hook.__struct_encode_fields__, theirs)
    if "command" in hook and isinstance(theirs.get("args"), list):  # A program to run without a shell.
        quoted = shlex.join(map(str, [hook["command"], *theirs["args"]]))
        hook["command"] = quoted.replace("${CLAUDE_PROJECT_DIR}", "'\"$CLAUDE_PROJECT_DIR\"'")
    return hook


def _mcp_json(text: str) -> Values:
    document = _object(json.loads(text), "the file")
    listed = _object(document.get("mcpServers") if document else {}, "`mcpServers`")
    ours = set(McpServer.__struct_fields__) - {"timeout"}  # Other programs count it in other units.
    servers = {name: _only(ours, _object(server, f"server `{name}`")) for name, server in listed.items()}
    for server in servers.values():
        if server.get("type") == "streamable-http":
            server["type"] = "http"
    return {"mcp_servers": servers} if servers else {}


def _only(keys: Collection[str], table: Values) -> Values:
    return {key: value for key, value in table.items() if key in keys and value is not None}


def _object(value: Any, what: str) -> Values:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a JSON object")
    return value


def _objects(value: Any, what: str) -> list[Values]:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise ValueError(f"{what} must be a list of JSON objects")
    return value
