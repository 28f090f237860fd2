"""The Bash tool."""

import os
import time
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from tools.base import Access, Context, Output, Tool, ToolError
from tools.capture import Capture
from tools.jobs import Job
from tools.process import Child, Sink, finishes, keep_in, start
from tools.workspace import Workspace

DEFAULT_TIMEOUT_MS = 120_000
MAX_TIMEOUT_MS = 600_000
MAX_COMMAND_BYTES = 120_000  # Linux refuses an argument of 128 KiB.
MAX_BACKGROUND_JOBS = 20

# The command's stderr joins its stdout. That frees the second pipe to say where the shell ended up.
_SHELL = """exec 109>&2 2>&1; trap '{ builtin pwd -P >&109; } 2>/dev/null' EXIT; eval "shift; $1" """
_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}


class BashArguments(Struct):
    command: str
    timeout: Annotated[int, Meta(ge=0, description=f"Milliseconds, at most {MAX_TIMEOUT_MS}")] = (
        DEFAULT_TIMEOUT_MS
    )
    run_in_background: bool = False


class Bash(Tool[BashArguments]):
    name = "Bash"
    description = (
        "Run a bash command, with no terminal or stdin. The working directory persists; variables do not. "
        "Long output is saved to a file. Use run_in_background for servers and long jobs. "
        "Prefer Read, Edit, Grep and Glob to cat, sed, grep and find."
    )
    arguments = BashArguments

    def subject(self, args: BashArguments, workspace: Workspace) -> str:
        return args.command

    async def access(self, args: BashArguments, workspace: Workspace) -> Access:
        _check(args, workspace)
        return Access(command=args.command, preview=args.command, form="command")

    async def run(self, args: BashArguments, context: Context) -> Output:
        workspace = context.workspace
        _check(args, workspace)
        if not workspace.cwd.is_dir():
            gone, workspace.cwd = workspace.cwd, workspace.root
            text = f"Not run: the working directory ({gone}) is gone. It is now {workspace.root}."
            return Output(text, is_error=True, cwd=str(workspace.root))
        if not args.run_in_background:
            return await _in_foreground(args, context)
        capture = Capture(workspace)
        child = await _start(args.command, workspace, capture, lambda cwd: None)
        job = workspace.jobs.add(Job(args.command, child, capture))
        return Output(f"Started job {job}. BashOutput reads or stops it.", brief=f"job {job}")


def _check(args: BashArguments, workspace: Workspace) -> None:
    if not args.command.strip() or "\0" in args.command:
        raise ToolError("The command is empty or holds a NUL character. Correct it and retry.")
    if len(args.command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Write it to a file and run that.")
    if args.run_in_background and len(workspace.jobs.running()) >= MAX_BACKGROUND_JOBS:
        raise ToolError(f"{MAX_BACKGROUND_JOBS} jobs are running already. Stop one with BashOutput first.")


async def _start(command: str, workspace: Workspace, capture: Capture, final_cwd: Sink) -> Child:
    argv = ["bash", "-c", _SHELL, "bash", command]
    try:
        return await start(argv, workspace.cwd, workspace.env | _UNATTENDED, capture.feed, final_cwd)
    except OSError as error:
        raise ToolError(f"Could not start bash: {error}.") from None


async def _in_foreground(args: BashArguments, context: Context) -> Output:
    workspace, began = context.workspace, time.monotonic()
    timeout = min(args.timeout or DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS)
    capture, final_cwd = Capture(workspace, context.progress), bytearray()
    child = await _start(args.command, workspace, capture, keep_in(final_cwd))
    workspace.jobs.foreground.add(child)
    try:
        in_time = await finishes(child, timeout / 1000)
        output = await capture.take(ended=True)
    except BaseException:
        await child.end()
        raise
    finally:
        capture.progress = None
        workspace.jobs.foreground.discard(child)

    notes, status = [], ""
    if not in_time:
        status = "timed out"
        notes.append(f"Timed out after {timeout} ms and was ended. Raise timeout, or use run_in_background.")
    elif child.code:
        status = f"exit {child.code}"
        notes.append(f"Exit code {child.code}")
    if in_time and child.alive:
        job = workspace.jobs.add(Job(args.command, child, capture))
        notes.append(f"What it left running is job {job}.")
    cwd = os.fsdecode(bytes(final_cwd)).removesuffix("\n")
    if in_time and cwd.startswith("/") and cwd.isprintable() and Path(cwd) != workspace.cwd:
        workspace.cwd, output = Path(cwd), replace(output, cwd=cwd)
        notes.append(f"The working directory is now {cwd}")
    brief = " · ".join(filter(None, [status, f"{time.monotonic() - began:.1f} s"]))
    return replace(with_notes(output, *notes), brief=brief, is_error=bool(status))


def with_notes(output: Output, *notes: str) -> Output:
    text = "\n".join(filter(None, [output.text.rstrip(), *notes]))
    return replace(output, text=text or "(no output)")
