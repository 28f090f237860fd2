"""Reads each file of settings, ours and Claude Code's, into the shape of our TOML."""

import json
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct

from agent.paths import config_dir
from agent.setup.files import Unreadable, claude_dir, claude_state, read_text, repository_of
from agent.setup.schema import Hook, HookEvent, McpServer, PermissionRules
from agent.setup.validation import SettingsError, Values, validate
from tools.permissions import Mode
from tools.permissions.rules import parse_rule

MAX_STATE_BYTES = 100_000_000  # Claude Code keeps much else in that file.
_TRANSPORTS = (None, "stdio", "http", "streamable-http", "sse")


class _ClaudeState(Struct, rename="camel"):
    """The whole file, or one project in it. All the rest is skipped unparsed."""

    mcp_servers: dict[str, Values] = {}
    disabled_mcp_servers: tuple[str, ...] = ()
    projects: dict[str, msgspec.Raw] = {}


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
    files = [
        Source(path, _read(path, parse), path not in users) for path, parse in (users | projects).items()
    ]
    everywhere, here = (Source(claude_state(), values, False) for values in _added_servers(root))
    sources = [source for source in (everywhere, *files, here) if source.values]
    for source in sources:
        validate(source.values, str(source.path))
    return sources


def _read(path: Path, parse: Callable[[str], Values]) -> Values:
    with _blaming(path):
        text = read_text(path) or ""
        return parse(text) if text.strip() else {}


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise SettingsError(str(error)) from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise SettingsError(f"{path}: {error}.") from None


def _added_servers(root: Path) -> tuple[Values, Values]:
    """What `claude mcp add` has saved for every project, and for this one."""
    with _blaming(claude_state()):
        text = (read_text(claude_state(), MAX_STATE_BYTES) or "").strip()
        state = msgspec.json.decode(text or "{}", type=_ClaudeState)
        saved = state.projects.get(str(root)) or state.projects.get(str(repository_of(root)))
        project = msgspec.json.decode(saved or b"{}", type=_ClaudeState)

        def usable(servers: dict[str, Values]) -> Values:
            on = {
                name: server for name, server in servers.items() if name not in project.disabled_mcp_servers
            }
            return _servers(
                {name: server for name, server in on.items() if server.get("type") in _TRANSPORTS}
            )

        return usable(state.mcp_servers), usable(project.mcp_servers)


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
    return _servers(_object(document.get("mcpServers") if document else {}, "`mcpServers`"))


def _servers(listed: Values) -> Values:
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
