"""The Read tool."""

import asyncio
import io
from pathlib import Path
from typing import Annotated, BinaryIO, TextIO

from msgspec import Meta
from msgspec.structs import replace

from tools import media
from tools.base import Access, Context, Output, Tool, ToolError, Touched
from tools.change import FileArguments
from tools.document import mark_and_encoding
from tools.files import explained, known_as, open_stamped, reading
from tools.text import REPLACEMENT, count, valid
from tools.workspace import Workspace

DEFAULT_LINES = 2_000
DEFAULT_PDF_PAGES = 10
MAX_SKIPPED_CHARACTERS = 2_000_000_000
SNIFFED_BYTES = 8_192
CHUNK_CHARACTERS = 1 << 18


class ReadArguments(FileArguments):
    offset: Annotated[int, Meta(ge=0, description="First line or PDF page, from 1")] = 0
    limit: Annotated[int, Meta(ge=0, description="Number of lines or pages")] = 0
    column: Annotated[int, Meta(ge=0, description="Where to start in a very long line")] = 0


class Read(Tool[ReadArguments]):
    name = "Read"
    description = (
        "Read a text file, an image or a PDF. Each line follows a tab, and every tenth has its number before that. "
        "Of a large file, read only the part that you need."
    )
    arguments = ReadArguments
    parallel = True

    def subject(self, args: ReadArguments, workspace: Workspace) -> str:
        return workspace.label(workspace.locate(args.file_path))

    async def access(self, args: ReadArguments, workspace: Workspace) -> Access:
        return reading(workspace.locate(args.file_path))

    async def run(self, args: ReadArguments, context: Context) -> Output:
        output, touched = await asyncio.to_thread(_read, args, context.workspace)
        context.workspace.stamps[touched.path] = touched.stamp
        return replace(output, file=touched)


def _read(args: ReadArguments, workspace: Workspace) -> tuple[Output, Touched]:
    path = known_as(workspace.locate(args.file_path))
    with explained("read", path):
        file, stamp = open_stamped(path)
        with file:
            if path.suffix.lower() in media.SUFFIXES:
                output = _read_media(file, path, args)
            else:
                output = _read_lines(_as_text(file, path), args, workspace.max_characters)
    return output, Touched(str(path), stamp)


def _read_media(file: BinaryIO, path: Path, args: ReadArguments) -> Output:
    if path.suffix.lower() != ".pdf":
        return Output(f"Image {valid(path.name)}", "image", media=(media.image(file, path.name),))
    first = max(args.offset, 1)
    attachment, total = media.pdf(
        file, path.name, slice(first - 1, first - 1 + (args.limit or DEFAULT_PDF_PAGES))
    )
    last = first + attachment.pages - 1
    more = f" Continue with offset={last + 1}." if last < total else ""
    return Output(
        f"Pages {first}-{last} of {total}.{more}", count(attachment.pages, "page"), media=(attachment,)
    )


def _as_text(file: BinaryIO, path: Path) -> TextIO:
    head = file.read(SNIFFED_BYTES)
    mark, encoding = mark_and_encoding(head)
    if b"\0" in head and not mark:
        raise ToolError(f"{path} is binary, or UTF-16 with no BOM. Inspect it with Bash (file, xxd, iconv).")
    file.seek(len(mark))
    # Each stray byte is one character, as it is for Edit, so that what is shown can be matched.
    return io.TextIOWrapper(file, encoding, "surrogateescape" if encoding == "utf-8" else "replace")


def _read_lines(file: TextIO, args: ReadArguments, room: int) -> Output:
    first, column = max(args.offset, 1), max(args.column, 1)
    text = _skip_to(file, first, column)
    text += file.read(max(0, room + 1 - len(text)))
    if not text:
        return Output("(empty file)", "empty")
    wanted = args.limit or DEFAULT_LINES
    page, more = text[:room], len(text) > room
    *lines, rest = page.split("\n", min(wanted, room))
    if len(lines) < wanted and rest and (not more or text[room] == "\n"):
        lines, rest, more = [*lines, rest], "", len(text) > room + 1 or bool(more and file.read(1))

    notes = []
    if not lines:
        lines = [rest]
        notes.append(f"[Line {first} goes on. Continue with offset={first} column={column + len(rest)}.]")
    elif (rest or more) and len(lines) != args.limit:
        notes.append(f"[More follows. Continue with offset={first + len(lines)}.]")
    # A number on every line would add a sixth to each read, and to every later request that holds it.
    numbered = str(first) + "\n".join(
        [
            f"{'' if number % 10 or number == first else number}\t{line}"
            for number, line in enumerate(lines, first)
        ]
    )
    if (shown := valid(numbered)) != numbered:
        notes.append(f"[Not UTF-8: other bytes show as {REPLACEMENT}. Edit keeps them.]")
    return Output("\n".join([shown, *notes]), count(len(lines), "line"))


def _skip_to(file: TextIO, line: int, column: int) -> str:
    """Reads up to that place, a chunk at a time, and returns what it has read beyond it."""
    text, passed, skipped, unfinished = "", 0, 0, False

    def more() -> str:
        nonlocal skipped
        skipped += CHUNK_CHARACTERS
        if skipped > MAX_SKIPPED_CHARACTERS:
            raise ToolError(f"That is over {MAX_SKIPPED_CHARACTERS:,} characters in. Use Bash (tail, sed).")
        return file.read(CHUNK_CHARACTERS)

    if line > 1:
        # Stop in the chunk where the line's first character is.
        while text := more():
            unfinished, newlines = not text.endswith("\n"), text.count("\n")
            if passed + newlines + unfinished >= line:
                break
            passed += newlines
        else:
            raise ToolError(
                f"offset {line} is past the end: the file has {count(passed + unfinished, 'line')}."
            )
        text = text.split("\n", line - 1 - passed)[-1]
    ahead = column - 1
    while len(text) <= ahead > 0 and "\n" not in text and (chunk := more()):
        text, ahead = chunk, ahead - len(text)
    if column > 1 and (len(text) <= ahead or "\n" in text[:ahead]):
        raise ToolError(f"column {column} is past the end of line {line}.")
    return text[ahead:]
