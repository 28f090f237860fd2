"""The screen's colours."""

import os

from textual.theme import Theme

DARK = Theme(
    name="dark",
    primary="#7fb0f5",
    secondary="#6fcfc3",
    accent="#c5a3f5",
    success="#8fce86",
    warning="#e8bb6b",
    error="#f28b8b",
    foreground="#d9dde5",
    background="#15181e",
    surface="#1d2129",
    panel="#292f3a",
    variables={"text-muted": "#8b94a5", "border-blurred": "#414959", "border": "#5a6478"},
)
LIGHT = Theme(
    name="light",
    dark=False,
    primary="#215fbf",
    secondary="#0f7a70",
    accent="#7b45c4",
    success="#2b7a30",
    warning="#96600a",
    error="#c03434",
    foreground="#252a33",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e3e1da",
    variables={"text-muted": "#676e7a", "border-blurred": "#c4c3bd", "border": "#9a9da3"},
)
_LIGHT_BACKGROUNDS = ("7", "15")


def colourless() -> bool:
    return bool(os.environ.get("NO_COLOR"))


def theme_for(setting: str) -> str:
    if colourless():
        return "ansi-dark"  # The terminal's own foreground and background, whatever they are.
    if setting != "auto":
        return setting
    background = os.environ.get("COLORFGBG", "").rpartition(";")[2]
    return LIGHT.name if background in _LIGHT_BACKGROUNDS else DARK.name
