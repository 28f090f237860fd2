"""One line of a foreign transcript, in terms that no longer depend on which program wrote it."""

import base64
import contextlib
import io
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from compaction.blocks import Block, Media, Text
from compaction.records import Message
from tools.base import ToolError
from tools.media import image

NOTE_TOPIC = "imported"
SUMMARY_TOPIC = "imported summary"


class Entry(Struct, kw_only=True):
    id: str = ""
    parent: str | None = None
    place: Literal["by parent", "after the last", "aside"] = "by parent"
    group: str = ""  # Shared by the lines that one reply was split into.
    records: list[Message] = []
    skipped: list[str] = []  # A reason for each part of it that is left out.

    def blocks(self, kind: str, text: str = "", data: str = "") -> list[Block]:
        """Text or an image, if it can be sent. Anything else is noted as skipped."""
        if kind == "text":
            return [Text(text)] if text.strip() else []
        if kind == "image":
            with contextlib.suppress(ToolError, ValueError):
                fitted = image(io.BytesIO(base64.b64decode(data)), "The image")
                return [Media(fitted.media_type, fitted.data)]
        if kind.endswith("thinking"):  # Its signature is bound to the other program's prompt and tools.
            self.skipped.append("thinking")
            return []
        self.skipped.append(f"{label(kind)} block")
        return [Text(f"[A block of type {label(kind)} was not imported.]")]


def label(kind: str) -> str:
    """A name from the file, fit to be shown."""
    return ascii(kind[:40])[1:-1] or "untyped"


def seconds(timestamp: Any) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except (TypeError, ValueError):
        return 0.0
