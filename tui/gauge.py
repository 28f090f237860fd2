"""The line under the prompt: how full the context is, of what, and what it costs."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from textual.content import Content

from agent.setup.schema import PermissionMode
from tui.menu import one_line
from tui.text import dollars, tokens

if TYPE_CHECKING:
    from agent.reports import Gauge, Kind

# Each kind has a shade of its own as well as a colour, so that the bar reads without colour.
KINDS: dict[Kind, tuple[str, str]] = {
    "instructions": ("█", "$text-muted"),
    "your words": ("▓", "$primary"),
    "summaries": ("▚", "$accent"),
    "tool results": ("▒", "$secondary"),
    "the rest": ("░", "$warning"),
}
FREE = "·"
FOLD = "┊"


class ModeLook(NamedTuple):
    word: str
    style: str
    meaning: str


MODES: dict[PermissionMode, ModeLook] = {
    "default": ModeLook("ask", "$text-muted", "Edits and commands ask first"),
    "acceptEdits": ModeLook("edits", "bold $success", "Edits in the project run without asking"),
    "plan": ModeLook("plan", "bold $secondary", "Nothing changes until you approve a plan"),
    "bypassPermissions": ModeLook("bypass", "bold $error", "Everything runs without asking"),
}

_SHORTEST_BAR = 8
_USUAL_BAR = 16
_LONGEST_BAR = 40


def gauge_line(gauge: Gauge, model: str, mode: PermissionMode, width: int, now: float) -> Content:
    """As the width falls, words go before figures do."""
    for brevity in range(5):
        left, right = _context(gauge, brevity), _account(gauge, model, mode, now, brevity)
        room = width - left.cell_length - right.cell_length - 3
        if room >= (_SHORTEST_BAR if brevity else _USUAL_BAR):
            break
    cells = max(_SHORTEST_BAR, min(room, _LONGEST_BAR))
    return Content.assemble(_bar(gauge, cells), " ", left, " " * (2 + max(0, room - cells)), right)


def _bar(gauge: Gauge, width: int) -> Content:
    def cells_for(count: int) -> int:
        return math.ceil(count * (width - 1) / max(gauge.folds_at, gauge.tokens, 1))

    cells: list[tuple[str, str]] = []
    for look, end in zip(KINDS.values(), accumulate(gauge.by_kind[kind] for kind in KINDS), strict=True):
        cells += [look] * (cells_for(end) - len(cells))
    cells += [(FREE, "$border")] * (width - 1 - len(cells))
    cells.insert(cells_for(gauge.folds_at), (FOLD, "$foreground"))
    return Content.assemble(*cells)


def share_of_window(gauge: Gauge) -> str:
    share = f"{gauge.tokens / gauge.window:.0%}" if gauge.tokens * 100 >= gauge.window else "<1%"
    return f"{share} of {_round(gauge.window)}"


def _context(gauge: Gauge, brevity: int) -> Content:
    fold = (f"{'folds' if brevity else 'folds at'} {_round(gauge.folds_at)}", "$text-muted")
    return Content.assemble(
        (f"{'~' if gauge.estimated else ''}{tokens(gauge.tokens)}", "bold"),
        (f" · {share_of_window(gauge)} · ", "$text-muted"),
        ("summarising", "bold $accent") if gauge.summarising else fold,
    )


def _account(gauge: Gauge, model: str, mode: PermissionMode, now: float, brevity: int) -> Content:
    minutes, seconds = divmod(int(gauge.cache_until - now), 60)
    cache = f"cache {minutes}:{seconds:02}" if gauge.cache_until > now else "cache cold"
    money = "cost unknown" if gauge.dollars is None and brevity < 2 else dollars(gauge.dollars)
    name = one_line(model).removeprefix("claude-")
    gap = "  " if brevity else "   "
    return Content.assemble(
        (cache + gap if brevity < 4 else "", "$text-muted"),
        money + gap,
        (f"{name} · " if brevity < 3 else "", "$text-muted"),
        (MODES[mode].word, MODES[mode].style),
    )


def _round(count: int) -> str:
    return tokens(count).replace(".0k", "k")
