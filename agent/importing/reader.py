"""Reads a file twice, a line at a time: once to find the main branch, and once to convert it."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from agent.importing import claude_code, pi
from agent.importing.branches import Tree
from agent.importing.entries import Entry
from agent.importing.steps import in_order
from compaction.records import Message

MAX_LINE_BYTES = 64_000_000
MAX_LINES_TO_RECOGNISE = 10_000

_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")

Document = dict[str, Any]


class ImportFailed(Exception):
    """The message is a sentence for the user."""


@dataclass(frozen=True)
class Imported:
    source: str  # The program that wrote the file.
    records: Iterator[Message]  # Read from the file as they are taken.
    skipped: Counter[str]  # By reason. Complete once the records have all been taken.


@dataclass(frozen=True)
class _Format:
    name: str
    recognises: Callable[[Document], bool]
    parse: Callable[[Document], Entry]
    has_false_forks: bool


_FORMATS = (
    _Format("Claude Code", claude_code.recognises, claude_code.parse, has_false_forks=True),
    _Format("pi", pi.recognises, pi.parse, has_false_forks=False),
)


def read_foreign(path: Path) -> Imported:
    """It blocks, and so does taking the records. Either raises ImportFailed."""
    skipped: Counter[str] = Counter()
    with _opened(path) as file:
        format = _recognise(file, path)
        file.seek(0)
        tree = _outline(file, format, skipped)
    offsets = tree.main_branch(format.has_false_forks)
    skipped.update(["abandoned branch"] * (len(tree) - len(offsets)))
    records = in_order(_entries_at(offsets, path, format), skipped)
    first = next(records, None)
    if first is None:
        reasons = ", ".join(f"{reason} ({number})" for reason, number in skipped.most_common(3))
        raise ImportFailed(f"{path} holds no messages to import. Skipped: {reasons or 'nothing'}.")
    return Imported(format.name, chain([first], records), skipped)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():
            raise ImportFailed(f"{path} is not a regular file. Give the path of a .jsonl transcript.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ImportFailed(f"{path} cannot be read: {error.strerror}.") from None


def _recognise(file: BinaryIO, path: Path) -> _Format:
    for _, line in islice(_lines(file), MAX_LINES_TO_RECOGNISE):
        for format in _FORMATS:
            if format.recognises(_document(line)):
                return format
    raise ImportFailed(
        f"{path} has no messages of Claude Code or pi. Expected UTF-8, with a JSON object a line."
    )


def _outline(file: BinaryIO, format: _Format, skipped: Counter[str]) -> Tree:
    tree = Tree()
    for offset, line in _lines(file):
        entry = _entry(line, format)
        if entry.place == "aside":
            skipped.update(entry.skipped)
        elif entry.id in tree:
            skipped["repeated line"] += 1
        else:
            tree.add(entry, offset)
    return tree


def _entries_at(offsets: list[int], path: Path, format: _Format) -> Iterator[Entry]:
    with _opened(path) as file:
        for offset in offsets:
            file.seek(offset)
            yield _entry(file.readline(MAX_LINE_BYTES), format)


def _lines(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while line := file.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES:
            raise ImportFailed(f"{file.name} has a line of {MAX_LINE_BYTES:,} bytes or more.")
        if not line.isspace():
            yield offset, line
        offset += len(line)


def _entry(line: bytes, format: _Format) -> Entry:
    try:
        return format.parse(_document(line))
    except ValueError:
        return Entry(place="aside", skipped=["damaged line"])


def _document(line: bytes) -> Document:
    """Empty if the line is no JSON object."""
    try:
        document = json.loads(line.decode("utf-8-sig", "replace"))
        if _SURROGATE.search(line):  # JavaScript cuts long output in the middle of an emoji.
            document = json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}
