"""A unified diff, as numbered and highlighted rows."""

import re

from tui.conversation.highlight import highlight
from tui.conversation.lines import Line, indent, split_lines, wrap

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_LOOKS = {"+": ("added", "success"), "-": ("removed", "error")}


def diff_lines(diff: str, language: str, width: int) -> list[Line]:
    changes = _numbered(diff)
    digits = len(str(max((number for number, _, _ in changes), default=0)))
    code = split_lines(highlight("\n".join(text for _, _, text in changes), language))
    rows = []
    for (number, sign, _), spans in zip(changes, code, strict=False):
        if sign == "@":
            rows.append(Line(margin=((f" {'…':>{digits}}", "block muted"),), fill="block"))
            continue
        fill, ink = _LOOKS.get(sign, ("block", "muted"))
        margin = f" {number:>{digits}} {sign} "
        wrapped = wrap(spans, width - len(margin), fill)
        rows += indent(wrapped, (margin, f"{fill} {ink}"), (" " * len(margin), fill))
    return rows


def _numbered(diff: str) -> list[tuple[int, str, str]]:
    """The line number, sign and text of each line in the hunks. The sign "@" is the gap between two."""
    changes = []
    old = new = -1
    for line in diff.replace("\r\n", "\n").split("\n"):
        if hunk := _HUNK.match(line):
            if old >= 0:
                changes.append((0, "@", ""))
            old, new = int(hunk[1]), int(hunk[2])
        elif old >= 0 and line.startswith((" ", "+", "-")):
            sign = line[0]
            changes.append((old if sign == "-" else new, sign, line[1:].removesuffix("\r")))
            old += sign != "+"
            new += sign != "-"
    return changes
