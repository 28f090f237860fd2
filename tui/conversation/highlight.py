"""Colours for code. A lexer takes many frames to load, so code is plain until `load` has run in a thread."""

from functools import cache
from typing import Any

from tui.conversation.lines import Span
from tui.text import printable

_MOST_CHARACTERS = 8_000  # What lexes in about a frame.
_LONGEST_LINE = 500  # Some lexers backtrack badly on minified code.

_ROLES = {
    "Comment": "muted italic",
    "Comment.Preproc": "secondary",
    "Keyword": "primary",
    "Keyword.Constant": "warning",
    "Keyword.Type": "secondary",
    "Operator.Word": "primary",
    "Literal.String": "success",
    "Literal.Number": "warning",
    "Name.Attribute": "accent",
    "Name.Builtin": "secondary",
    "Name.Class": "accent",
    "Name.Decorator": "warning",
    "Name.Function": "accent",
    "Name.Tag": "primary",
    "Generic.Deleted": "error",
    "Generic.Heading": "bold",
    "Generic.Inserted": "success",
    "Generic.Prompt": "muted",
    "Generic.Subheading": "primary",
}

_lexers: dict[str, Any] = {"": None}


def is_loaded(language: str) -> bool:
    return language in _lexers


def load(language: str) -> None:
    """`language` is a name or a file's extension."""
    from pygments.lexers import get_lexer_by_name, get_lexer_for_filename  # type: ignore[import-untyped]
    from pygments.util import ClassNotFound  # type: ignore[import-untyped]

    try:
        _lexers[language] = get_lexer_by_name(language)
    except ClassNotFound:
        try:
            _lexers[language] = get_lexer_for_filename(f"file.{language}")
        except ClassNotFound:
            _lexers[language] = None


def highlight(code: str, language: str) -> list[Span]:
    code = printable(code)
    lexer = _lexers.get(language)
    head, rest = code[:_MOST_CHARACTERS], code[_MOST_CHARACTERS:]
    if lexer is None or max(map(len, head.split("\n"))) > _LONGEST_LINE:
        return [(code, "")]
    spans: list[Span] = []
    for _, token, text in lexer.get_tokens_unprocessed(head + "\n"):
        roles = _roles_of(token)
        if spans and (spans[-1][1] == roles or text.isspace()):
            spans[-1] = (spans[-1][0] + text, spans[-1][1])
        else:
            spans.append((text, roles))
    if "".join(text for text, _ in spans) != head + "\n":  # Some lexers leave out what they cannot read.
        return [(code, "")]
    return [*spans[:-1], (spans[-1][0][:-1], spans[-1][1]), (rest, "")]


@cache
def _roles_of(token: tuple[str, ...]) -> str:
    return _ROLES.get(".".join(token)) or (_roles_of(token[:-1]) if token else "")
