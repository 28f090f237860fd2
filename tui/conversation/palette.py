"""The colours of the roles, from the app's theme."""

from collections.abc import Mapping

from rich.style import Style
from textual.color import Color

_INKS = ("primary", "secondary", "accent", "success", "warning", "error")
_GREYS = {"muted": 0.66, "faint": 0.3}  # How far from the background towards the text.
_WASHES = {
    "band": ("primary", 0.13),
    "block": ("foreground", 0.05),
    "added": ("success", 0.14),
    "removed": ("error", 0.14),
}
_EFFECTS = {
    "bold": Style(bold=True),
    "italic": Style(italic=True),
    "underline": Style(underline=True),
    "strike": Style(strike=True),
    "selected": Style(reverse=True),
}


class Palette:
    def __init__(self, variables: Mapping[str, str], background: Color) -> None:
        def over_background(name: str, strength: float = 1) -> Color:
            color = Color.parse(variables[name])
            return color if color.ansi is not None else background.blend(color, color.a * strength, 1)

        text = over_background("foreground")
        self._base = Style(color=text.rich_color, bgcolor=background.rich_color)
        roles = {role: Style(color=over_background(role).rich_color) for role in _INKS}
        if text.ansi is None:
            roles |= {
                role: Style(color=over_background("foreground", n).rich_color) for role, n in _GREYS.items()
            }
            roles |= {
                role: Style(bgcolor=over_background(*wash).rich_color) for role, wash in _WASHES.items()
            }
        else:  # The terminal's own colours cannot be blended.
            roles |= dict.fromkeys(_GREYS, Style(dim=True)) | dict.fromkeys(_WASHES, Style())
        roles["code"] = roles["secondary"]
        roles["match"] = roles["warning"] + Style(bold=True, underline=True)
        roles["found"] = roles["warning"] + Style(bold=True, reverse=True)
        self._roles = roles | _EFFECTS
        self._styles: dict[str, Style] = {}

    def __getitem__(self, roles: str) -> Style:
        """Later roles win over earlier ones."""
        if roles not in self._styles:
            self._styles[roles] = Style.chain(self._base, *(self._roles[role] for role in roles.split()))
        return self._styles[roles]
