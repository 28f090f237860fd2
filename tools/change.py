"""What Edit and Write share: a change is worked out, shown, worked out again, backed up and made."""

import asyncio
import os
from abc import abstractmethod
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct

from tools import backups
from tools.base import Access, Context, Output, Tool, ToolError, Touched
from tools.diffs import Diff, unified
from tools.document import Document
from tools.files import changed_outside, editable_bytes, explained, known_as, replace_content, stamp_for
from tools.workspace import Workspace

MAX_SHOWN_DIFF_CHARACTERS = 100_000  # After the change. The dialog before it shows all.


class FileArguments(Struct):
    file_path: str


Arguments = TypeVar("Arguments", bound=FileArguments)


class Revision(NamedTuple):
    data: bytes
    report: str  # For the model.


class _Plan(NamedTuple):
    path: Path
    before: bytes | None
    revision: Revision
    diff: Diff


class FileChanger(Tool[Arguments]):
    @abstractmethod
    def revise(self, args: Arguments, current: Document | None) -> Revision:
        """`current` is None where there is no such file yet. Raises ToolError."""

    def subject(self, args: Arguments, workspace: Workspace) -> str:
        return workspace.label(workspace.locate(args.file_path))

    async def access(self, args: Arguments, workspace: Workspace) -> Access:
        plan = await asyncio.to_thread(self._plan, args, workspace)
        return Access(writes=workspace.locate(args.file_path), preview=plan.diff.text, form="diff")

    async def run(self, args: Arguments, context: Context) -> Output:
        workspace = context.workspace
        path, before, revision, diff = await asyncio.to_thread(self._plan, args, workspace)
        touched = Touched(str(path), stamp_for(revision.data), changed=True, before=stamp_for(before))
        if before is not None:
            await backups.keep(workspace, before)
        with explained("write", path):
            await replace_content(path, revision.data, expected=touched.before)
        workspace.stamps[touched.path] = touched.stamp
        shown = diff.text
        if len(shown) > MAX_SHOWN_DIFF_CHARACTERS:
            shown = f"{shown[:MAX_SHOWN_DIFF_CHARACTERS]}\n\\ The rest is not shown\n"
        return Output(revision.report, f"+{diff.added} −{diff.removed}", diff=shown, file=touched)

    def _plan(self, args: Arguments, workspace: Workspace) -> _Plan:
        path = known_as(workspace.locate(args.file_path))
        with explained("change", path):
            before = editable_bytes(path)
        if before is not None:
            known = workspace.stamps.get(str(path))
            if known is None:
                raise ToolError(f"{path} exists, and you have not read it. Read it first, then retry.")
            if known != stamp_for(before):
                raise changed_outside(path)
            if not os.access(path, os.W_OK):
                raise ToolError(f"{path} is read-only. Ask the user before making it writable.")
        current = None if before is None else Document(before)
        revision = self.revise(args, current)
        diff = unified(workspace.label(path), current.text if current else "", Document(revision.data).text)
        return _Plan(path, before, revision, diff)
