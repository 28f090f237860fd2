"""The whole of what a question is about: wrapped and scrollable, never cut."""

import re

from textual.geometry import Size

from tui.conversation.entry import Entry, plain
from tui.conversation.flow import Flow
from tui.conversation.lines import Line, wrap
from tui.conversation.pieces import pieces_of
from tui.conversation.scroller import Scroller

_EDGES = 3  # Columns that the scroller keeps for itself.
_SURROUNDING_ROWS = 6  # The rest of the panel.
_FILE_NAMES = re.compile(r"\A--- .{0,50}\n\+\+\+ .*\n(?=@@)")  # A name this short is whole in the title.
_DIFF_LOOKS = {"+": ("success", "added"), "-": ("error", "removed"), "@": ("muted", "")}


class _Diff(Entry):
    """Every line as it is, where the conversation's diffs keep only the hunks."""

    def lines(self, width: int) -> list[Line]:
        rows = []
        for line in self.text.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            ink, fill = _DIFF_LOOKS.get(line[:1], ("", ""))
            rows += wrap([(line, ink)], width, fill)
        return rows


class Preview(Scroller, can_focus=False):
    DEFAULT_CSS = "Preview { height: auto; background: $background; }"

    @property
    def has_more(self) -> bool:
        return not self.flow.following

    @property
    def overflows(self) -> bool:
        return self.has_more or self.flow.top != (self.flow.first, 0)

    def show(self, text: str, form: str) -> None:
        self.flow = Flow(self.lay_out)
        if form == "markdown":
            self.flow.prepend(pieces_of(text))
        else:
            kind, text = (_Diff, _FILE_NAMES.sub("", text)) if form == "diff" else (Entry, text)
            self.flow.prepend([kind(part.text, joined=part.joined) for part in plain(text)])
        self.action_scroll_home()
        self.refresh(layout=True)

    def on_resize(self) -> None:
        self.action_scroll_home()  # Or else one that shrank would follow its end, and hide its start.

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        height, most = -1, viewport.height * 2 // 3 - _SURROUNDING_ROWS
        for entry in self.flow.entries:
            height += len(entry.lines(width - _EDGES)) + (not entry.joined)
            if height > most:
                break
        return max(min(height, most), 1)
