"""Runs a reply's tool calls: those that only look side by side, the rest in order. Each gets one result."""

import asyncio
import os
import re
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from agent.briefing import Briefing
from agent.conversation import Conversation
from agent.events import ToolProgress, ToolStarted, TurnOver
from agent.gate import Gate, Refusal
from agent.toolbox import Toolbox
from agent.transcript import TranscriptError
from compaction.blocks import Block, Call, Media, Text
from compaction.items import count_as
from compaction.layers.budget import oversized
from compaction.records import Boundary, FileTouch, Result, Todo
from compaction.situation import Situation
from compaction.tokens import CHARACTERS_A_TOKEN, count
from tools.base import Context, Output, Tool, ToolError
from tools.limits import spill
from tools.permissions.rules import PATH_TOOLS
from tools.workspace import Workspace

_PROGRESS_KEPT = 2_000
_SURELY_OVERSIZED = 20  # Characters for each token of the limit.
_PATH_ARGUMENTS = ("file_path", "path")
_SPILL = re.compile(r"/.*/conversations/[^/]+/[0-9a-f]+/(output/[0-9a-f]+\.txt)")
_UNKNOWN_OUTCOME = (
    "Foldline was stopped before this call's result was recorded. It may have run, in whole or in part: check "
    "before you repeat it."
)


@dataclass
class _Run:
    call: Call
    name: str  # Of the real tool, where the call goes through a gateway.
    input: dict[str, Any]
    tool: Tool[Any] | None
    args: Any = None
    subject: str = ""
    progress: str | None = None  # The end of what it has shown; None until it starts.
    output: Output | None = None
    refused: bool = False


class Dispatcher:
    def __init__(
        self,
        conversation: Conversation,
        toolbox: Toolbox,
        workspace: Workspace,
        gate: Gate,
        briefing: Briefing,
        situation: Callable[[], Situation],
    ) -> None:
        self._conversation, self._toolbox, self._workspace = conversation, toolbox, workspace
        self._gate, self._briefing, self._situation = gate, briefing, situation

    async def run(self, calls: Sequence[Call], malformed: Mapping[str, str]) -> None:
        situation = self._situation()
        self._workspace.max_characters = page_size(situation)
        runs = [self._prepare(call, malformed.get(call.id)) for call in calls]
        spent, moved = 0, list[Result]()
        try:
            for batch in _batches(runs):
                for run in batch:
                    await self._admit(run)
                await _together([self._execute(run) for run in batch if not run.output])
                spent += await self._record(batch, situation, spent, moved)
                if self._gate.stop:
                    raise TurnOver("interrupted", self._gate.stop)
        except (asyncio.CancelledError, TurnOver):
            self._record_interruption(runs)
            raise
        if moved:
            self._conversation.append(_budget_boundary(self._situation(), moved))
        for run in runs:
            if run.output and run.output.file:
                await self._briefing.reached(Path(run.output.file.path))

    def close_open_calls(self) -> None:
        """After a crash. The calls are never run again: they may have run already."""
        for call, tool in list(self._conversation.view.open_calls.items()):
            blocks = (Text(_UNKNOWN_OUTCOME),)
            self._conversation.append(
                Result(call=call, tool=tool, blocks=blocks, brief="unknown", is_error=True)
            )

    def _prepare(self, call: Call, malformed: str | None) -> _Run:
        name, input = self._toolbox.unwrap(call)
        run = _Run(call, name, self._with_own_spill(input), self._toolbox.find(name))
        if malformed:
            run.output = _failure(
                f"The arguments are not a valid JSON object ({malformed}). Send the call again."
            )
        elif not run.tool:
            names = ", ".join(tool.name for tool in self._toolbox.offered())
            run.output = _failure(f"There is no tool named {name}. Use one of: {names}.")
        return run

    def _with_own_spill(self, input: dict[str, Any]) -> dict[str, Any]:
        """A fork's history names the original's files. Its own copies are free to read, and outlive those."""
        for key in _PATH_ARGUMENTS:
            if named := _SPILL.fullmatch(str(input.get(key))):
                own = self._workspace.store / named[1]
                return input | {key: str(own)} if own.is_file() else input
        return input

    def _payload(self, run: _Run) -> dict[str, Any]:
        """Hooks are written for absolute paths, and do not run where the model's shell is."""
        named = {
            key: run.input[key] for key in _PATH_ARGUMENTS if run.name in PATH_TOOLS and run.input.get(key)
        }
        paths = {key: os.path.normpath(self._workspace.locate(str(name))) for key, name in named.items()}
        return {"tool_name": run.name, "tool_input": run.input | paths, "tool_use_id": run.call.id}

    async def _admit(self, run: _Run) -> None:
        if run.output or not run.tool:
            return
        try:
            self._parse(run, run.tool)
            hooked = await self._gate.fire("PreToolUse", run.name, **self._payload(run))
            if hooked.block or hooked.stop:
                raise Refusal(f"Refused by one of the user's hooks: {hooked.block or hooked.stop}")
            if hooked.updated_input is not None:
                run.input = hooked.updated_input
                self._parse(run, run.tool)
            await self._gate.admit(
                run.name, run.subject, await run.tool.access(run.args, self._workspace), hooked
            )
        except Exception as error:
            run.output, run.refused = _failed(error), isinstance(error, Refusal)

    def _parse(self, run: _Run, tool: Tool[Any]) -> None:
        run.args = tool.parse(run.input)
        run.subject = tool.subject(run.args, self._workspace)

    async def _execute(self, run: _Run) -> None:
        assert run.tool
        emit = self._conversation.emit

        def progress(text: str) -> None:
            run.progress = f"{run.progress}{text}"[-_PROGRESS_KEPT:]
            emit(ToolProgress(run.call.id, text))

        run.progress = ""
        emit(ToolStarted(run.call.id, run.name, run.subject))
        try:
            run.output = output = await run.tool.run(run.args, Context(self._workspace, progress))
        except Exception as error:
            run.output = _failed(error)
            return
        response = {"output": output.text, "is_error": output.is_error}
        hooked = await self._gate.fire("PostToolUse", run.name, tool_response=response, **self._payload(run))
        if hooked.block:
            self._conversation.note(
                "hook", f"A hook objects to {run.name} {run.subject[:200]}: {hooked.block}"
            )

    async def _record(self, batch: list[_Run], situation: Situation, spent: int, moved: list[Result]) -> int:
        """The budget layer acts here, so that nothing else ever sees an oversized result."""
        for run in batch:  # Counting megabytes would hold up the screen, only to say the same.
            assert run.output
            if (
                situation.settings.budget
                and len(run.output.text) > _SURELY_OVERSIZED * situation.result_limit
            ):
                run.output = await spill(run.output, self._workspace)
        results = [_result(run) for run in batch]
        media = [count(block for block in result.blocks if isinstance(block, Media)) for result in results]
        movable = [
            situation.view.scale(result.tokens - fixed) for result, fixed in zip(results, media, strict=True)
        ]
        for index in oversized(situation, movable, spent):
            run = batch[index]
            assert run.output
            run.output = await spill(run.output, self._workspace)
            results[index] = _result(run)
        moved += [result for result in map(self._conversation.append, results) if result.spilled]
        return sum(situation.view.scale(result.tokens) for result in results)

    def _record_interruption(self, runs: list[_Run]) -> None:
        for run in runs:
            if run.call.id not in self._conversation.view.open_calls:
                continue
            if run.progress is None and not run.output:
                run.output, run.refused = Output("Not run: the turn was interrupted.", "not run", True), True
            elif not run.output:
                shown = f" Its last output:\n{run.progress}" if run.progress else ""
                run.output = Output(
                    f"Interrupted while it ran, so it may be partly done.{shown}", "interrupted", True
                )
            elif len(run.output.text) > (most := self._workspace.max_characters):  # No time to spill it.
                run.output = replace(run.output, text=f"{run.output.text[:most]}\n[Cut by the interruption.]")
            self._conversation.append(_result(run))


def page_size(situation: Situation) -> int:
    """The most characters that a tool should return at once."""
    return max(1_000, min(50_000, situation.result_limit * 2))


def _batches(runs: list[_Run]) -> Iterator[list[_Run]]:
    for parallel, alike in groupby(runs, lambda run: bool(run.tool and run.tool.parallel)):
        batch = list(alike)
        yield from [batch] if parallel else ([run] for run in batch)


async def _together(calls: list[Coroutine[None, None, None]]) -> None:
    """However it ends, every call has finished cleaning up by then."""
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


def _failure(text: str, brief: str = "") -> Output:
    return Output(text, brief, is_error=True)


def _failed(error: Exception) -> Output:
    """Even a fault of ours becomes a result, as a call without one would break every later request."""
    if isinstance(error, TranscriptError):
        raise error
    if isinstance(error, ToolError):
        return _failure(str(error), "refused" if isinstance(error, Refusal) else "")
    return _failure(f"The tool failed unexpectedly ({type(error).__name__}: {error}). Try another way.")


def _result(run: _Run) -> Result:
    output = run.output
    assert output
    blocks: list[Block] = [Text(output.text)] if output.text.strip() else []
    blocks += [Media(media.media_type, media.data, media.pages) for media in output.media]
    result = Result(
        call=run.call.id,
        tool=run.name,
        blocks=tuple(blocks) or (Text("(no output)"),),
        subject=run.subject[:2_000],
        brief=output.brief,
        diff=output.diff,
        is_error=output.is_error,
        worthless=output.empty or run.refused,
        spilled=output.spilled,
        file=msgspec.convert(output.file, FileTouch | None, from_attributes=True),
        changed_unseen=output.changed_unseen,
        cwd=output.cwd,
        todos=msgspec.convert(output.todos, tuple[Todo, ...] | None, from_attributes=True),
    )
    return replace(result, tokens=count_as(result, result.blocks))


def _budget_boundary(situation: Situation, moved: list[Result]) -> Boundary:
    """It edits nothing, as the results were never sent whole. It is there so that the user is told."""
    on_disk = sum(path.stat().st_size for result in moved if (path := Path(result.spilled)).exists())
    saved = max(
        0, on_disk // CHARACTERS_A_TOKEN - situation.view.scale(sum(result.tokens for result in moved))
    )
    return Boundary(
        layers=("budget",),
        trigger="output too large to send",
        edits=(),
        first=moved[0].id,
        last=moved[-1].id,
        tokens_before=situation.size + saved,
        tokens_after=situation.size,
        changes=tuple(f"{result.tool} {result.subject[:80]} is in {result.spilled}" for result in moved),
    )
