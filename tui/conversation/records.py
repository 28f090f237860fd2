"""How each record of the log is drawn. A live conversation and a resumed one both come through here."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import PurePath

from compaction.blocks import Block, Foreign, Media, Text, Thinking, calls_in, text_of
from compaction.records import Boundary, Note, Prompt, Record, Reply, Result, Rewind
from tui.conversation.calls import SHORT_BODY, Change, Finished, Shell, Todos
from tui.conversation.divider import Divider
from tui.conversation.entry import CHUNK, Entry
from tui.conversation.messages import Aside, Said, Thought
from tui.conversation.pieces import pieces_of


def entries_for(record: Record) -> list[Entry]:
    entries: list[Entry] = []
    match record:
        case Prompt():
            entries = [Said(_with_media(record.shown, record.blocks))]
        case Reply():
            entries = _reply(record)
        case Result():
            entries = [_result(record)]
        case Note(topic="shell"):
            entries = [_shell(record)]
        case Note() if record.topic.startswith("instructions:"):
            entries = [Aside(f"Instructions from {record.topic.removeprefix('instructions:').strip()}")]
        case Boundary():
            entries = [Divider.of(record)]
        case Rewind():
            entries = [Aside("Rewound to here")]
    for entry in entries:
        entry.record = record.id
    return entries


def _with_media(text: str, blocks: Iterable[Block]) -> str:
    media = " ".join(f"[{block.media_type}]" for block in blocks if isinstance(block, Media))
    return f"{text.rstrip()}\n{media}".strip("\n")


def _reply(reply: Reply) -> list[Entry]:
    entries: list[Entry] = []
    whole, beside_calls = text_of(reply.blocks), bool(calls_in(reply.blocks))
    for kind, run in groupby(reply.blocks, type):
        blocks = list(run)
        # Citations divide a sentence between blocks, so neighbours are joined as they streamed.
        text = "".join(block.text for block in blocks if isinstance(block, Text | Thinking))
        if kind is Text:
            entries += [replace(piece, reply=whole, beside_calls=beside_calls) for piece in pieces_of(text)]
        elif text.strip():
            entries.append(Thought(text.strip()))
        entries += [Aside(_describe(block)) for block in blocks if isinstance(block, Foreign)]
    return entries


def _describe(block: Foreign) -> str:
    names = (str(block.wire[key]).replace("_", " ") for key in ("type", "name") if key in block.wire)
    return " · ".join(names)


def _result(result: Result) -> Entry:
    kind, output = Finished, _with_media(text_of(result.blocks), result.blocks)
    if result.diff:
        kind, output = Change, result.diff.rstrip("\n")
    elif result.todos is not None:
        kind, output = Todos, "\n".join(todo.content for todo in result.todos)
    entry = kind(
        f"{result.subject}\n{output}".strip(),
        tool=result.tool,
        subject=result.subject,
        output=output,
        brief=result.brief,
        size=result.tokens,
        failed=result.is_error,
    )
    if isinstance(entry, Change):
        entry.open, entry.language = _is_short(output), PurePath(result.subject).suffix[1:].lower()
    elif isinstance(entry, Todos):
        entry.open, entry.todos = True, result.todos or ()
    return entry


def _shell(note: Note) -> Entry:
    command, _, output = note.text.removeprefix("$ ").rstrip().partition("\n")
    failed = re.search(r"^Exit code (\d+)\Z", output[-100:], re.MULTILINE)
    brief = f"exit {failed[1]}" if failed else ""
    return Shell(
        note.text,
        open=_is_short(output),
        tool="Shell",
        subject=command,
        output=output,
        brief=brief,
        size=note.tokens,
        failed=bool(failed),
    )


def _is_short(text: str) -> bool:
    return len(text) < 2 * CHUNK and text.count("\n") < SHORT_BODY
