"""What an empty conversation shows."""

from pathlib import Path

from textual.content import Content

from tui.gauge import FOLD, KINDS
from tui.menu import one_line

_TIPS = (
    ("/context", "see what the model sees, and change it"),
    ("/resume", "go back to an earlier conversation"),
    ("shift+tab", "choose what runs without asking"),
    ("/help", "every command and key"),
)


def welcome(root: Path) -> Content:
    home = Path.home()
    folder = Path("~", root.relative_to(home)) if root.is_relative_to(home) else root
    mark = Content.assemble(*((glyph * 2, style) for glyph, style in KINDS.values()), FOLD)
    return Content("\n").join(
        [
            Content.assemble(mark, "  ", ("Foldline", "bold"), "  ", (one_line(str(folder)), "$text-muted")),
            Content(),
            *(Content.assemble((f"{key:<13}", "$primary"), (text, "$text-muted")) for key, text in _TIPS),
        ]
    )
