"""The commands that hold no conversation."""

import asyncio
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import TypeVar

import typer

from agent import conversations
from agent.setup.validation import SettingsError
from agent.transcript import TranscriptError
from foldline.usage import fail
from tui.text import printable

Outcome = TypeVar("Outcome")


def run(chore: Coroutine[None, None, Outcome]) -> Outcome:
    try:
        return asyncio.run(chore)
    except (TranscriptError, SettingsError, OSError) as error:
        fail(str(error))


def trust(without_asking: bool) -> None:
    from agent.setup.trust import pending_trust, trust

    root = Path.cwd().resolve()
    request = run(pending_trust(root))
    if request is None:
        print("Nothing in this folder waits for trust.")
        return
    print(printable(f"Once you trust {root}, these take effect:\n{request.description}"))
    if not (without_asking or typer.confirm("Trust it?")):
        fail("Not trusted.", 1)
    run(trust(root, request))
    print("Trusted, until any of this changes.")


async def list_all(everywhere: bool) -> None:
    listings = await conversations.list_conversations(None if everywhere else Path.cwd())
    for listing in listings:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(listing.updated))
        project = f"{listing.project}  " if everywhere else ""
        print(printable(f"{listing.id}  {when}  {listing.size / 1e6:7.2f} MB  {project}{listing.title[:60]}"))
    if not listings:
        print(
            "No conversations."
            if everywhere
            else "No conversations in this project. --all lists every project's."
        )


async def delete(id: str) -> None:
    await conversations.delete_conversation(id)
    print(f"Deleted {id}.")


async def import_file(file: Path) -> None:
    from agent.importing import ImportFailed, read_foreign
    from agent.importing.adopt import adopt

    try:
        imported = await asyncio.to_thread(read_foreign, file)
        id, messages = await asyncio.to_thread(adopt, imported, Path.cwd().resolve())
    except ImportFailed as error:
        fail(str(error))
    print(f"Imported {messages:,} messages from {imported.source}.")
    for reason, number in imported.skipped.most_common():
        print(printable(f"  skipped {number:,}: {reason}"))
    print(f"To go on with it: foldline --resume {id}")


async def doctor(model: str | None) -> None:
    from foldline.doctor import examine

    checks = await examine(Path.cwd().resolve(), {"model": model})
    for check in checks:
        print(printable(f"{'ok  ' if check.ok else 'FAIL'}  {check.name:<13} {check.detail}"))
    if not all(check.ok for check in checks):
        fail("Not everything is in order.", 1)
