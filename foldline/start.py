"""From the parsed command line to a running front end."""

import asyncio
import select
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from agent import conversations
from agent.loading import for_good
from agent.setup.settings import Settings, SettingsError, load_settings
from agent.transcript import TranscriptError
from foldline.usage import OutputFormat, fail

MAX_INPUT_BYTES = 10_000_000
_PATIENCE_SECONDS = 3


@dataclass(frozen=True)
class Start:
    prompt: str = ""
    flags: dict[str, Any] = field(default_factory=dict)
    latest: bool = False
    resume: str | None = None  # Empty to pick one.
    fork: bool = False
    output: OutputFormat | None = None  # None for the screen.


def start(how: Start) -> int:
    root = Path.cwd().resolve()
    try:
        if how.output and how.resume == "":
            fail("With --print, --resume needs an id. `foldline conversations` lists them.")
        settings, conversation = asyncio.run(_prepare(how, root))
        if not how.output:
            return _on_screen(how, settings, root, conversation)
        from foldline.headless import run_headless

        return asyncio.run(run_headless(settings, root, conversation, _with_input(how.prompt), how.output))
    except (SettingsError, TranscriptError) as error:
        fail(str(error))


async def _prepare(how: Start, root: Path) -> tuple[Settings, str | None]:
    settings = await load_settings(root, how.flags)
    conversation = conversations.find(how.resume).stem if how.resume else None
    if how.latest:
        newest = await conversations.list_conversations(root, limit=1)
        if not newest:
            fail("This project has no conversation to continue.")
        conversation = newest[0].id
    if conversation and how.fork:
        conversation = await conversations.fork(conversations.find(conversation), root)
    return settings, conversation


def _on_screen(how: Start, settings: Settings, root: Path, conversation: str | None) -> int:
    with for_good():
        from tui.app import FoldlineApp

    reload = partial(load_settings, root, how.flags)
    app = FoldlineApp(settings, root, conversation, how.prompt, how.resume == "", reload)
    if last := app.run():
        print(f"To go on with this conversation: foldline --resume {last}")
    return app.return_code or 0


def _with_input(prompt: str) -> str:
    piped = b""
    if sys.stdin and not sys.stdin.isatty():
        # A slow command may be feeding us, or a caller may have left the pipe open. Only the user knows which.
        if not select.select([sys.stdin], [], [], _PATIENCE_SECONDS)[0]:
            print("foldline: waiting for standard input. If there is none, add </dev/null.", file=sys.stderr)
        piped = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(piped) > MAX_INPUT_BYTES:
        fail(
            f"Standard input is over {MAX_INPUT_BYTES:,} bytes. Save it to a file, and name that in the prompt."
        )
    if b"\0" in piped:
        fail("Standard input is not UTF-8 text.")
    text = piped.decode("utf-8-sig", "replace").replace("\r\n", "\n").rstrip()
    if not (prompt.strip() or text):
        fail("There is no prompt. Give it as an argument, on standard input, or both.")
    return "\n\n".join(filter(None, [prompt, text]))
