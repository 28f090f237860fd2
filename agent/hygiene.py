"""What must never reach a request, the log or the screen: lone surrogates, and our own credentials."""

from typing import Any

from agent.setup.environment import secrets
from tools.workspace import REDACTED


def well_formed(text: str) -> str:
    """Joins the halves of a pair that arrived apart, and replaces a half that stands alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cleaned(value: Any) -> Any:
    """The same JSON-like value, with every string in it safe."""
    hidden = secrets()

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            for secret in hidden:
                value = value.replace(secret, REDACTED)
            return well_formed(value)
        if isinstance(value, dict):
            return {clean(key): clean(entry) for key, entry in value.items()}
        return [clean(entry) for entry in value] if isinstance(value, list | tuple) else value

    return clean(value)
