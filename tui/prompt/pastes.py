"""Large pastes stand in the prompt as short tokens, and are sent whole."""

import re

from tui.text import counted, printable

PASTE_LINES = 10
PASTE_CHARACTERS = 1_000
EDITABLE_CHARACTERS = 10_000  # Past this, wrapping the text at every key would be felt.

TOKEN = re.compile(r"\[Pasted #\d+ · [\d,]+ \w+\]")


class Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold_paste(self, text: str) -> str:
        text = re.sub(r"\r\n?", "\n", text)  # Terminals paste line ends as carriage returns.
        large = text.count("\n") >= PASTE_LINES or len(text) > PASTE_CHARACTERS
        return self._fold(text) if large else self.fold_draft(text)

    def fold_draft(self, text: str) -> str:
        """Control codes are folded too: that keeps them for the model and away from the terminal."""
        editable = len(text) <= EDITABLE_CHARACTERS and printable(text) == text
        return text if editable else self._fold(self.unfold(text))

    def unfold(self, text: str) -> str:
        return TOKEN.sub(lambda token: self._texts.get(token[0], token[0]), text)

    def _fold(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
        token = f"[Pasted #{len(self._texts) + 1} · {size}]"
        self._texts[token] = text
        return token
