"""Markdown, as rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from tui.conversation.highlight import highlight
from tui.conversation.lines import BLANK, Line, Span, Spans, indent, split_lines, text_in, width_of, wrap
from tui.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

_HEADINGS = {"h1": "bold underline primary", "h2": "bold primary"}
_EMPHASES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline primary", "image": "italic"}
_NARROWEST_COLUMN = 8


@cache
def parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # HTML and link definitions stay as they were written: parsed, they would vanish.
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")


def markdown_lines(text: str, width: int) -> list[Line]:
    from markdown_it.tree import SyntaxTreeNode

    tokens = parser().parse(printable(text))
    try:
        return _blocks(SyntaxTreeNode(tokens), width) or [BLANK]
    except RecursionError:  # Emphasis nests without limit.
        return wrap([(text, "")], width)


def code_lines(code: str, language: str, width: int) -> list[Line]:
    edge = (" ", "block")
    return indent(wrap(highlight(code, language), width - 2, fill="block"), edge, edge)


def _blocks(parent: Node, width: int) -> list[Line]:
    lines: list[Line] = []
    for node in parent.children:
        if lines and not (parent.type == "list_item" and node.type.endswith("_list")):
            lines.append(BLANK)
        lines += _block(node, width)
    return lines


def _block(node: Node, width: int) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(_inline(node, _HEADINGS.get(node.tag, "bold")), width)
        case "bullet_list" | "ordered_list":
            return _list(node, width)
        case "blockquote":
            bar = ("▎ ", "faint")
            return indent(_blocks(node, width - 2), bar, bar)
        case "fence" | "code_block":
            return code_lines(node.content.removesuffix("\n"), node.info.strip(), width)
        case "table":
            return _table(node, width)
        case "hr":
            return [Line((("─" * width, "faint"),))]
        case _:
            return wrap(_inline(node), width)


def _list(node: Node, width: int) -> list[Line]:
    lines = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = f"{number}. " if node.type == "ordered_list" else "• "
        first, *rest = _blocks(item, width - len(marker)) or [BLANK]
        # The marker is part of the text, so that a copied list is still a list.
        lines.append(first._replace(spans=((marker, "primary"), *first.margin, *first.spans), margin=()))
        lines += indent(rest, (" " * len(marker), ""))
    return lines


def _inline(parent: Node, roles: str = "") -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "text":
                yield node.content, roles
            case "code_inline":
                yield node.content, f"{roles} code"
            case "softbreak" | "hardbreak":
                yield "\n", ""
            case "strong" if node.markup == "__":  # Far more often `__init__` than emphasis.
                yield from [("__", roles), *_inline(node, roles), ("__", roles)]
            case _:
                role = _EMPHASES.get(node.type, "")
                inner = list(_inline(node, roles if role in roles else f"{roles} {role}"))
                yield from inner
                target = str(node.attrs.get("href") or node.attrs.get("src") or "")
                if target and target != text_in(inner):  # A link never hides where it leads.
                    yield f" ({target})", "muted"


def _table(node: Node, width: int) -> list[Line]:
    header, *body = [row.children for section in node.children for row in section.children]
    rows = [[_cell(cell, "bold") for cell in header], *([_cell(cell) for cell in row] for row in body)]
    natural = [max(1, *map(width_of, column)) for column in zip(*rows, strict=True)]
    room = width - 3 * len(natural) - 1
    limits = range(max(width, _NARROWEST_COLUMN), _NARROWEST_COLUMN - 1, -1)
    limit = next((limit for limit in limits if sum(min(n, limit) for n in natural) <= room), 0)
    if not limit:
        return _cards(rows, width)
    widths = [min(n, limit) for n in natural]
    aligns = [str(cell.attrs.get("style", "")).removeprefix("text-align:") for cell in header]

    def rule(left: str, middle: str, right: str) -> Line:
        return Line(((left + middle.join("─" * (n + 2) for n in widths) + right, "faint"),))

    lines = [rule("╭", "┬", "╮")]
    for number, row in enumerate(rows):
        if number == 1 or (number and widths != natural):
            lines.append(rule("├", "┼", "┤"))
        lines += _table_row(row, widths, aligns)
    return [*lines, rule("╰", "┴", "╯")]


def _cell(node: Node, roles: str = "") -> Spans:
    return tuple(span for line in split_lines(_inline(node, roles)) for span in line)


def _table_row(row: list[Spans], widths: list[int], aligns: list[str]) -> Iterator[Line]:
    cells = [wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
    for depth in range(max(map(len, cells))):
        spans: list[Span] = []
        for cell, width, align in zip(cells, widths, aligns, strict=True):
            content = cell[depth].spans if depth < len(cell) else ()
            spare = width - width_of(content)
            before = max({"right": spare, "center": spare // 2}.get(align, 0), 0)
            spans += [("│ " + " " * before, "faint"), *content, (" " * (spare - before + 1), "")]
        yield Line((*spans, ("│", "faint")))


def _cards(rows: list[list[Spans]], width: int) -> list[Line]:
    """A table with too many columns for the screen, a field a line."""
    header, *body = rows
    lines: list[Line] = []
    for row in body or [[()] * len(header)]:
        for name, value in zip(header, row, strict=True):
            lines += wrap((*name, (": ", "muted"), *value), width)
        lines.append(BLANK)
    return lines[:-1]
