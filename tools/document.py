"""A text file as the model sees it (no BOM, LF endings), and the way from there back to its own bytes."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

from tools.base import ToolError
from tools.diffs import differences
from tools.text import REPLACEMENT, valid

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16's, which it begins with.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}
_ENDING = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def mark_and_encoding(head: bytes) -> tuple[bytes, str]:
    return next(entry for entry in _MARKS.items() if head.startswith(entry[0]))


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Document:
    def __init__(self, data: bytes) -> None:
        self._mark, self._encoding = mark_and_encoding(data)
        try:
            # Bytes of a legacy encoding pass through as surrogates, one each, and come back as they were.
            self._raw = data[len(self._mark) :].decode(self._encoding, "surrogateescape")
            shown = valid(self._raw)
            self._legacy = shown != self._raw
            if self._legacy and self._encoding != "utf-8":
                raise UnicodeError
        except UnicodeError:
            raise ToolError(
                f"The file is not valid {self._encoding}, so it cannot be edited. Use Bash."
            ) from None
        self._is_lf = "\r" not in shown
        self.text = with_lf(shown)

    def replaced(self, starts: Iterable[int], old: str, new: str) -> bytes:
        """The file's bytes, with `new` in place of `old` at each of these offsets into `text`."""
        new_lines = _LINE.findall(new)
        changes = differences(_LINE.findall(old), new_lines)
        pieces, done = [], 0
        for start in starts:
            first, last = self._raw_offset(start), self._raw_offset(start + len(old))
            lines = _LINE.findall(self._raw, first, last)
            pieces.append(self._raw[done:first])
            kept = 0
            for change in changes:
                pieces += lines[kept : change.old.start]
                # A new line ends as the one that it replaces did, or else as the one before it does.
                models = (
                    lines[change.old] or lines[max(change.old.start - 1, 0) : change.old.start + 1] or [""]
                )
                for index, line in enumerate(new_lines[change.new]):
                    pieces.append(self._storable(line.removesuffix("\n")))
                    if line.endswith("\n"):
                        pieces.append(self._ending(models[min(index, len(models) - 1)], last))
                kept = change.old.stop
            pieces += lines[kept:]
            done = last
        pieces.append(self._raw[done:])
        return self._encoded("".join(pieces))

    def rewritten(self, content: str) -> bytes:
        """The model never saw the BOM or the line endings, so they stay, unless it spells out its own."""
        content = content.removeprefix("\ufeff") if self._mark else content
        if "\r" in content:
            return self._encoded(self._storable(content))
        return self.replaced([0], self.text, content)

    def _encoded(self, text: str) -> bytes:
        return self._mark + text.encode(self._encoding, "surrogateescape")

    @cached_property
    def _crlfs(self) -> list[int]:
        """The offsets into `text` of the newlines that stand for two characters."""
        return [found.start() - before for before, found in enumerate(re.finditer("\r\n", self._raw))]

    def _raw_offset(self, offset: int) -> int:
        return offset + bisect_left(self._crlfs, offset)

    def _ending(self, line: str, offset: int) -> str:
        """That of `line`, or of the line that goes on at `offset` where `line` is only a part of it."""
        if self._is_lf:
            return "\n"
        if own := _ENDING.search(line[-2:]):
            return own.group()
        offsets = self._ending_offsets
        start = offsets[min(bisect_left(offsets, offset), len(offsets) - 1)]  # The last line may have none.
        return "\r\n" if self._raw.startswith("\r\n", start) else self._raw[start]

    @cached_property
    def _ending_offsets(self) -> list[int]:
        return [found.start() for found in _ENDING.finditer(self._raw)]

    def _storable(self, text: str) -> str:
        if self._legacy and not text.isascii():
            raise ToolError(
                f"The file is not UTF-8, so changed lines can hold only ASCII. Keep {REPLACEMENT} and "
                "other such characters out of the change, or convert the file with iconv first."
            )
        return text
