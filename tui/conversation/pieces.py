"""Markdown, cut into small entries.

Only the pieces on screen are parsed, and only the last piece of a stream is parsed again.
"""

import re
from copy import copy
from dataclasses import dataclass, field

from tui.conversation.entry import CHUNK, Entry, plain
from tui.conversation.lines import Line, indent
from tui.conversation.markdown import code_lines, markdown_lines

_FENCE = re.compile(r"( *)(`{3,}(?!.*`)|~{3,})\s*([\w+#.-]{0,24})")
_ITEM = re.compile(r"([-*+]|\d+[.)]) ")
_TABLE_RULE = re.compile(r"[ |:]*-[ |:-]*")
_MULTILINE_MARK = re.compile(r"\"\"\"|'''|`|(?<!\S)/\*|\*/(?!\S)")  # Either end of a long string or comment.

_CODE_LINES = 20
_PROSE_LINES = 40
_MOST_LINES = 100
_DEEPEST = 12


@dataclass(eq=False)
class Piece(Entry):
    depth: int = 0  # Its indent, within a list.
    reply: str = ""  # The whole of the reply that it is part of.

    def lines(self, width: int) -> list[Line]:
        margin = 2 + min(self.depth, _DEEPEST)
        return indent(self.body(width - margin), (" " * margin, ""))

    def body(self, width: int) -> list[Line]:
        return super().lines(width)


class Prose(Piece):
    def body(self, width: int) -> list[Line]:
        return markdown_lines(self.text, width)


class Code(Piece):
    def body(self, width: int) -> list[Line]:
        return code_lines(self.text, self.language, width)


@dataclass
class Splitter:
    """Takes Markdown as it arrives. However the text is divided on the way, the pieces are the same."""

    _partial: str = ""  # The line that has not ended yet.
    _lines: list[str] = field(default_factory=list)
    _done: list[Piece] = field(default_factory=list)
    _fence: str = ""
    _language: str = ""
    _in_multiline: bool = False
    _depth: int = 0
    _joined: bool = False

    def feed(self, text: str) -> list[Piece]:
        """The pieces that this text finishes."""
        *lines, self._partial = (self._partial + text).split("\n")
        for line in lines:
            self._take(line.removesuffix("\r"))
        done, self._done = self._done, []
        return done

    def rest(self) -> list[Piece]:
        """The pieces that would follow if the text ended here."""
        ending = copy(self)
        ending._lines, ending._done = self._lines.copy(), []
        if self._partial.strip("` "):  # Half a fence would flicker.
            ending._take(self._partial)
        ending._finish()
        return ending._done

    def _take(self, line: str) -> None:
        if len(line) > CHUNK:
            self._finish(joined=bool(self._fence))
            self._done += [Piece(part.text, joined=part.joined or self._joined) for part in plain(line)]
            self._joined = True
        elif self._fence:
            self._take_code(line)
        elif opening := _FENCE.match(line):
            self._finish()
            self._depth, self._fence, self._language = len(opening[1]), opening[2], opening[3].lower()
            self._in_multiline = False
        elif line.strip():
            self._take_prose(line)
        elif self._lines:
            self._lines.append("")
        else:
            self._joined = False

    def _take_code(self, line: str) -> None:
        depth, bare = _depth_of(line), line.strip()
        if bare.startswith(self._fence) and not bare.strip(self._fence[0]) and depth < self._depth + 4:
            self._finish()
            self._fence = self._language = ""
            return
        # Each piece is lexed afresh, so a cut inside a long string would turn its colours inside out.
        if self._is_full(_MOST_LINES if self._in_multiline else _CODE_LINES):
            self._finish(joined=True)
        self._in_multiline ^= len(_MULTILINE_MARK.findall(line)) % 2 == 1
        self._lines.append(line[min(depth, self._depth) :])

    def _take_prose(self, line: str) -> None:
        depth, lines = _depth_of(line), self._lines
        if depth < self._depth or (depth == self._depth and lines and not lines[-1]):
            self._finish()
            self._depth = depth
        elif (
            len(lines) > 1 and _TABLE_RULE.fullmatch(lines[1]) and "|" in line and self._is_full(_PROSE_LINES)
        ):
            self._finish(joined=True)
            self._lines = lines[:2]  # A long table goes on under its header again.
        elif self._is_full(_PROSE_LINES if _ITEM.match(line) else _MOST_LINES):
            self._finish(joined=True)
        self._lines.append(line[self._depth :])

    def _is_full(self, lines: int) -> bool:
        return len(self._lines) >= lines or sum(map(len, self._lines)) > CHUNK

    def _finish(self, joined: bool = False) -> None:
        """Ends the piece in hand. `joined` is for the next one."""
        if self._lines:
            kind = Code if self._fence else Prose
            text = "\n".join(self._lines)
            self._done.append(kind(text, joined=self._joined, language=self._language, depth=self._depth))
        self._lines, self._joined = [], joined


def _depth_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def pieces_of(markdown: str) -> list[Piece]:
    splitter = Splitter()
    return splitter.feed(markdown + "\n") + splitter.rest()
