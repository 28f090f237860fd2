"""Runs the user's commands on events, by Claude Code's contract: JSON in; an exit code or JSON out."""

import asyncio
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field

from agent.setup.schema import Hook, HookEvent, HookGroup
from tools import process
from tools.base import Access, ToolError
from tools.permissions import Permissions
from tools.permissions.rules import parse_rule

MAX_OUTPUT_CHARACTERS = 10_000  # Of each text that one hook hands to the model or the user.
BLOCKING_EXIT_CODE = 2

Decision = Literal["allow", "ask", "deny"]
_STRICTEST_FIRST: tuple[Decision, ...] = ("deny", "ask", "allow")


class Outcome(Struct, frozen=True, kw_only=True):
    block: str = ""  # Why the event must not go ahead. After a tool or at a stop, it is for the model.
    decision: Decision | None = None  # Before a tool only. A denial always comes with `block`.
    updated_input: dict[str, Any] | None = None
    context: str = ""  # For the model.
    stop: str = ""  # Why the whole turn must end.
    warnings: tuple[str, ...] = ()  # For the user.


class _Specific(Struct, rename="camel"):
    permission_decision: Decision | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    additional_context: str | None = None


class _Answer(Struct, rename="camel"):
    proceed: bool = field(default=True, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: Literal["approve", "block"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


class Hooks:
    def __init__(
        self,
        hooks: Mapping[HookEvent, tuple[HookGroup, ...]],
        root: Path,
        env: Mapping[str, str],
        conversation_id: str,
        transcript_path: Path | str,
    ) -> None:
        self._groups = hooks
        self._root = root
        self._env = {**env, "CLAUDE_PROJECT_DIR": str(root)}
        self._common = {"session_id": conversation_id, "transcript_path": transcript_path, "cwd": root}
        self._background: set[asyncio.Task[Outcome]] = set()

    async def fire(self, event: HookEvent, match: str = "", **payload: Any) -> Outcome:
        """Runs the matching hooks side by side. `match` is the tool's name or the compaction's trigger."""
        groups = (group for group in self._groups.get(event, ()) if _matches(group.matcher, match))
        listed = (hook for group in groups for hook in group.hooks)
        hooks = {hook.command: hook for hook in listed if self._applies(hook.only_if, payload)}
        if not hooks:
            return Outcome()
        message = self._common | payload | {"hook_event_name": event}
        stdin = json.dumps(message, default=str, ensure_ascii=False).encode(errors="replace") + b"\n"
        runs = []
        async with asyncio.TaskGroup() as running:
            for hook in hooks.values():
                if hook.background:
                    task = asyncio.create_task(self._run(event, hook, stdin))
                    self._background.add(task)
                    task.add_done_callback(self._background.discard)
                else:
                    runs.append(running.create_task(self._run(event, hook, stdin)))
        return _together([run.result() for run in runs])

    def _applies(self, rule: str, payload: Mapping[str, Any]) -> bool:
        """A hook's `if` holds where the same rule, as a denial, would catch the call."""
        if not rule:
            return True
        tool = payload.get("tool_name", "")
        if not any(map(parse_rule(rule).names, [tool, "Edit"] if tool == "Write" else [tool])):
            return False
        cwd = Path(payload.get("cwd", self._root))
        judge = Permissions(self._root, self._root, "bypassPermissions", deny=[rule])
        try:
            return rule in judge.judge(tool, _access(tool, payload.get("tool_input", {}), cwd), cwd).why
        except (ToolError, ValueError):  # The call is malformed, and the hook may want to see it.
            return True

    async def _run(self, event: HookEvent, hook: Hook, stdin: bytes) -> Outcome:
        try:
            finished = await process.run(hook.command, self._root, self._env, stdin, hook.timeout)
        except (OSError, ValueError) as error:
            return _failed(event, hook, f"could not start: {error}")
        if finished.timed_out:
            return _failed(event, hook, f"was stopped after {hook.timeout:g} s")
        stdout, stderr = finished.stdout.strip(), finished.stderr.strip()
        if finished.code == BLOCKING_EXIT_CODE:
            return _outcome(event, hook, _Answer(decision="block", reason=stderr))
        if finished.code:
            return _failed(event, hook, f"exited with {finished.code}: {stderr or 'no message'}")
        try:
            answer = msgspec.json.decode(stdout) if stdout.startswith("{") else None
            if answer is not None:
                return _outcome(event, hook, msgspec.convert(answer, _Answer))
        except msgspec.DecodeError as error:
            return _failed(event, hook, f"printed JSON that cannot be used: {error}")
        return Outcome(context=_short(stdout) if event in ("UserPromptSubmit", "PreCompact") else "")


def _matches(matcher: str, subject: str) -> bool:
    if matcher in ("", "*") or not subject:
        return True
    if re.fullmatch(r"[\w|, -]+", matcher):
        return subject in re.split(r"[|, ]+", matcher)
    return re.search(matcher, subject) is not None


def _access(tool: str, arguments: Mapping[str, Any], cwd: Path) -> Access:
    if tool == "Bash":
        return Access(command=str(arguments.get("command")))
    if tool == "WebFetch":
        return Access(host=urlsplit(str(arguments.get("url"))).hostname or "")
    path = cwd / os.path.expanduser(str(arguments.get("file_path") or arguments.get("path") or "."))  # noqa: PTH111
    return Access(writes=path) if tool in ("Edit", "Write") else Access(reads=path)


def _outcome(event: HookEvent, hook: Hook, answer: _Answer) -> Outcome:
    specific = answer.hook_specific_output or _Specific()
    reason = _short(specific.permission_decision_reason or answer.reason)
    blocked = answer.decision == "block"
    decision: Decision | None = None
    if event == "PreToolUse":
        approved: Decision | None = "allow" if answer.decision == "approve" else None
        decision = "deny" if blocked else specific.permission_decision or approved
        blocked = decision == "deny"
    notices = (_short(answer.system_message), reason if decision == "ask" else "")
    return Outcome(
        block=(reason or f"Blocked by {_title(event, hook)}.") if blocked else "",
        decision=decision,
        updated_input=specific.updated_input if event == "PreToolUse" else None,
        context=_short(specific.additional_context),
        stop="" if answer.proceed else _short(answer.stop_reason) or f"Stopped by {_title(event, hook)}.",
        warnings=tuple(filter(None, notices)),
    )


def _together(outcomes: list[Outcome]) -> Outcome:
    decisions = {outcome.decision for outcome in outcomes}
    inputs = [outcome.updated_input for outcome in outcomes if outcome.updated_input is not None]
    return Outcome(
        block=_joined(outcome.block for outcome in outcomes),
        decision=next((decision for decision in _STRICTEST_FIRST if decision in decisions), None),
        updated_input=inputs[-1] if inputs else None,
        context=_joined(outcome.context for outcome in outcomes),
        stop=_joined(outcome.stop for outcome in outcomes),
        warnings=tuple(warning for outcome in outcomes for warning in outcome.warnings),
    )


def _failed(event: HookEvent, hook: Hook, how: str) -> Outcome:
    return Outcome(warnings=(_short(f"Went on without {_title(event, hook)}, which {how}"),))


def _title(event: HookEvent, hook: Hook) -> str:
    return f"the {event} hook `{hook.command:.80}`"


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


def _short(text: str | None) -> str:
    text = (text or "").strip()
    return text if len(text) <= MAX_OUTPUT_CHARACTERS else f"{text[:MAX_OUTPUT_CHARACTERS]}… [cut]"
