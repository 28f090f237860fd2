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
                ending = self._ending(lines[change.old.start : change.old.stop] or lines[-1:], last)
                pieces.append(self._storable("".join(new_lines[change.new])).replace("\n", ending))
                kept = change.old.stop
            pieces += lines[kept:]
            done = last
        pieces.append(self._raw[done:])
        return self._mark + "".join(pieces).encode(self._encoding, "surrogateescape")

    @cached_property
    def _crlfs(self) -> list[int]:
        """The offsets into `text` of the newlines that stand for two characters."""
        return [found.start() - before for before, found in enumerate(re.finditer("\r\n", self._raw))]

    def _raw_offset(self, offset: int) -> int:
        return offset + bisect_left(self._crlfs, offset)

    def _ending(self, replaced: list[str], offset: int) -> str:
        """New lines end as those that they replace did, or else as their neighbours do."""
        nearby = self._raw[offset : offset + 1_000].partition("\n")
        found = _ENDING.search("".join(replaced[:1]) + nearby[0] + nearby[1]) or self._first_ending
        return found.group() if found else "\n"

    @cached_property
    def _first_ending(self) -> re.Match[str] | None:
        return _ENDING.search(self._raw)

    def _storable(self, text: str) -> str:
        if self._legacy and not text.isascii():
            raise ToolError(
                f"The file is not UTF-8, so changed lines can hold only ASCII. Keep {REPLACEMENT} and "
                "other such characters out of the change, or convert the file with iconv first."
            )
        return text
