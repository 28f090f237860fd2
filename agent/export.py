"""A conversation as Markdown, for people."""

import re
from collections.abc import Iterable
from pathlib import Path

from compaction.blocks import text_of
from compaction.records import Boundary, Header, Note, Prompt, Record, Reply, Result
from compaction.wording import plain

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def write_markdown(records: Iterable[Record], path: Path) -> None:
    with path.open("x", encoding="utf-8") as file:
        for section in filter(None, map(_section, records)):
            file.write(_CONTROLS.sub("", section) + "\n\n")


def _section(record: Record) -> str:
    match record:
        case Header():
            return f"# {record.title}"
        case Prompt():
            return f"## You\n\n{plain(record.blocks)}\n\n## Foldline"
        case Reply():
            return text_of(record.blocks)
        case Result():
            line = _fenced(" · ".join(filter(None, [f"{record.tool} {record.subject}", record.brief])))
            return (
                f"{line}\n\n{_fenced(record.diff, 'diff') if record.diff else _fenced(plain(record.blocks))}"
            )
        case Note(topic="shell"):
            return _fenced(record.text)
        case Boundary():
            sizes = f"{record.tokens_before:,} → {record.tokens_after:,} tokens"
            return f"---\n\n*{' + '.join(record.layers)} · {sizes}*\n\n{record.summary}".rstrip()
    return ""


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
