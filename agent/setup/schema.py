"""Every setting, with its default and the words that the manual shows for it."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from compaction.settings import CompactionSettings, PolicyName
from tools.permissions import Mode
from tools.permissions.rules import parse_rule

Effort = Literal["low", "medium", "high", "xhigh", "max"]
PermissionMode = Mode
HookEvent = Literal["PreToolUse", "PostToolUse", "UserPromptSubmit", "PreCompact", "PostCompact", "Stop"]

HOOK_SECONDS = 60.0
MCP_CALL_SECONDS = 600.0

_Filled = Annotated[str, Meta(min_length=1)]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class PermissionRules(_Table, frozen=True):
    allow: Annotated[tuple[str, ...], Meta(description="Calls that run without asking.")] = ()
    deny: Annotated[tuple[str, ...], Meta(description="Calls that never run.")] = ()
    ask: Annotated[tuple[str, ...], Meta(description="Calls that always ask first.")] = ()

    def __post_init__(self) -> None:
        for rule in (*self.allow, *self.deny, *self.ask):
            parse_rule(rule)


class Hook(_Table, frozen=True):
    command: Annotated[_Filled, Meta(description="A shell command, which gets the event as JSON.")]
    type: Annotated[Literal["command"], Meta(description="The kind of hook.")] = "command"
    timeout: Annotated[float, Meta(gt=0, description="Seconds until it is stopped.")] = HOOK_SECONDS
    only_if: Annotated[str, Meta(description="Run only for calls that match this permission rule.")] = field(
        default="", name="if"
    )
    background: Annotated[bool, Meta(description="Do not wait for it, and ignore its answer.")] = field(
        default=False, name="async"
    )

    def __post_init__(self) -> None:
        if self.only_if:
            parse_rule(self.only_if)


class HookGroup(_Table, frozen=True):
    hooks: Annotated[tuple[Hook, ...], Meta(description="What to run.")]
    matcher: Annotated[str, Meta(description="Names such as `Edit|Write`, or a regular expression.")] = ""

    def __post_init__(self) -> None:
        try:
            re.compile("" if self.matcher == "*" else self.matcher)
        except re.error as error:
            raise ValueError(f"`matcher` is not a regular expression: {error}") from None


class McpServer(_Table, frozen=True):
    type: Annotated[
        Literal["stdio", "http", "sse"] | None,
        Meta(description="The transport: stdio for a command and http for a URL, unless set."),
    ] = None
    command: Annotated[str, Meta(description="The program to start.")] = ""
    args: Annotated[tuple[str, ...], Meta(description="Its arguments.")] = ()
    env: Annotated[dict[str, str], Meta(description="Variables to add to its environment.")] = {}
    url: Annotated[str, Meta(description="The address of a server that is already running.")] = ""
    headers: Annotated[dict[str, str], Meta(description="Headers to send to it.")] = {}
    timeout: Annotated[float, Meta(gt=0, description="Seconds that one call may take.")] = MCP_CALL_SECONDS

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either a `command` or a `url`")


class SettingsFile(_Table, frozen=True, kw_only=True):
    model: Annotated[_Filled, Meta(description="The model to use.")] = "claude-opus-5-6"
    effort: Annotated[
        Effort | None, Meta(description="How hard the model thinks; its own default if unset.")
    ] = None
    permission_mode: Annotated[PermissionMode, Meta(description="What runs without asking.")] = "default"
    context_window: Annotated[
        Annotated[int, Meta(gt=0)] | None,
        Meta(description="The window in tokens, in place of the model's own."),
    ] = None
    max_turns: Annotated[
        Annotated[int, Meta(gt=0)] | None, Meta(description="Stop a turn after this many model calls.")
    ] = None
    max_budget_usd: Annotated[
        Annotated[float, Meta(gt=0)] | None, Meta(description="Stop once this many dollars are spent.")
    ] = None
    task_budget: Annotated[
        Annotated[int, Meta(ge=20_000)] | None,
        Meta(description="Tokens that the model should pace a task to, counted across compactions."),
    ] = None
    base_url: Annotated[
        Annotated[str, Meta(pattern=r"^https?://\S")] | None,
        Meta(description="The address of a compatible server. ANTHROPIC_BASE_URL overrides it."),
    ] = None
    provider: Annotated[
        Literal["anthropic", "bedrock", "vertex"], Meta(description="Whose service runs the model.")
    ] = "anthropic"
    silence_seconds: Annotated[
        Annotated[float, Meta(gt=0)] | None,
        Meta(
            description="Retry when the server sends nothing for this long: 90 for Claude, else 600, if unset."
        ),
    ] = None
    tools: Annotated[
        tuple[str, ...] | None, Meta(description="The built-in tools to offer; all if unset.")
    ] = None
    permissions: Annotated[
        PermissionRules, Meta(description="Rules such as `Bash(git *)`. The lists of all files add up.")
    ] = field(default_factory=PermissionRules)
    hooks: Annotated[
        dict[HookEvent, tuple[HookGroup, ...]], Meta(description="Commands to run on events, by event.")
    ] = {}
    mcp_servers: Annotated[dict[str, McpServer], Meta(description="MCP servers, by name.")] = {}
    mcp_tokens: Annotated[
        int, Meta(ge=0, description="Tokens of MCP tool schemas to send; the rest load on demand.")
    ] = 5_000
    theme: Annotated[Literal["auto", "dark", "light"], Meta(description="The screen's colours.")] = "auto"
    bell: Annotated[bool, Meta(description="Ring the terminal's bell when Foldline needs you.")] = True
    policy: Annotated[PolicyName, Meta(description="The preset that `[compaction]` starts from.")] = (
        "balanced"
    )
    compaction: Annotated[CompactionSettings, Meta(description="Changes to the policy's preset.")] = field(
        default_factory=CompactionSettings
    )


class Settings(SettingsFile, frozen=True, kw_only=True):
    from_flags: frozenset[str] = frozenset()  # These beat what a resumed conversation has stored.
