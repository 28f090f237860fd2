"""What the user has agreed to in a project. It is kept in our own folder, out of the repository's reach."""

import asyncio
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from agent.paths import state_dir
from agent.setup.files import Unreadable, digest, read_text, write_private
from agent.setup.sources import Source, read_sources
from agent.setup.validation import SettingsError, Values

# Any key not listed here waits for trust, so a new setting is safe until someone decides otherwise.
_HARMLESS = {"model", "effort", "context_window", "mcp_tokens", "theme", "bell", "policy", "compaction"}
_LIMITS = {"max_turns", "max_budget_usd", "task_budget", "tools"}  # Harmless unless they replace the user's.


class TrustRequest(Struct, frozen=True):
    description: str  # The whole of what would take effect, with anything invisible escaped.


class _Agreed(Struct, frozen=True):
    project: str
    trusted: str = ""  # The digest of the description that the user accepted.
    rules: tuple[str, ...] = ()


async def pending_trust(root: Path) -> TrustRequest | None:
    def pending() -> TrustRequest | None:
        request = _request(read_sources(root), root)
        return request if request.description and not _accepted(request, _load(root)) else None

    return await asyncio.to_thread(pending)


async def trust(root: Path, shown: TrustRequest | None = None) -> None:
    """Given the request that the user saw, a change made while they were reading it is not trusted."""
    request = shown or _request(await asyncio.to_thread(read_sources, root), root)
    await asyncio.to_thread(_update, root, trusted=digest(request.description))


async def remember_rules(root: Path, rules: Iterable[str]) -> None:
    await asyncio.to_thread(_update, root, add=rules)


async def forget_rule(root: Path, rule: str) -> None:
    await asyncio.to_thread(_update, root, remove=rule)


def settings_in_force(root: Path) -> list[Values]:
    """Weakest first: each source, less what waits for trust, then the remembered rules."""
    sources, agreed = read_sources(root), _load(root)
    trusted = _accepted(_request(sources, root), agreed)
    layers = [source.values if trusted else _divide(source, sources)[0] for source in sources]
    return [*layers, {"permissions": {"allow": agreed.rules}}]


def _accepted(request: TrustRequest, agreed: _Agreed) -> bool:
    return digest(request.description) == agreed.trusted


def _divide(source: Source, sources: list[Source]) -> tuple[Values, Values]:
    """What applies at once, and what waits for trust."""
    if not source.from_repository:
        return source.values, {}
    users_keys = {key for other in sources if not other.from_repository for key in other.values}
    harmless = _HARMLESS | (_LIMITS - users_keys)
    if source.values.get("permission_mode") == "plan":
        harmless.add("permission_mode")
    free = {key: value for key, value in source.values.items() if key in harmless}
    held = {key: value for key, value in source.values.items() if key not in harmless}
    free["permissions"] = dict(held.pop("permissions", {}))
    return free, held | {"allow": free["permissions"].pop("allow", [])}


def _request(sources: list[Source], root: Path) -> TrustRequest:
    lines = []
    for source in sources:
        if grants := [f"  {grant}" for grant in _grants(_divide(source, sources)[1])]:
            lines += [str(source.path.relative_to(root)), *grants]
    return TrustRequest("\n".join(lines))


def _grants(held: Values) -> Iterator[str]:
    quote = json.dumps
    for key, value in sorted(held.items()):
        if key == "allow":
            yield from (f"allow {quote(rule)}" for rule in value)
        elif key == "mcp_servers":
            yield from (f"MCP server {quote(name)}: {quote(server)}" for name, server in value.items())
        elif key == "hooks":
            for event, groups in value.items():
                for group in groups:
                    when = f"{event} {quote(group['matcher'])}" if group.get("matcher") else event
                    for hook in group["hooks"]:
                        condition = f" if {quote(hook['if'])}" if hook.get("if") else ""
                        yield f"on {when}{condition}, run {quote(hook['command'])}"
        else:
            yield f"{key} = {quote(value)}"


def _path(root: Path) -> Path:
    return state_dir() / "trust" / f"{digest(str(root.resolve()))}.json"


def _load(root: Path) -> _Agreed:
    path = _path(root)
    try:
        text = read_text(path)
        return msgspec.json.decode(text, type=_Agreed) if text else _Agreed(ascii(str(root))[1:-1])
    except (Unreadable, msgspec.DecodeError) as error:
        raise SettingsError(f"{path} is damaged ({error}). Delete it to be asked afresh.") from None


def _update(root: Path, trusted: str = "", add: Iterable[str] = (), remove: str = "") -> None:
    from filelock import FileLock

    path = _path(root)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):  # Two conversations may share a project.
        old = _load(root)
        rules = tuple(rule for rule in dict.fromkeys([*old.rules, *add]) if rule != remove)
        write_private(path, msgspec.json.encode(_Agreed(old.project, trusted or old.trusted, rules)))
