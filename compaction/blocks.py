"""The pieces that a message is made of."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct


class _Block(Struct, frozen=True, tag_field="type", omit_defaults=True):
    pass


class Text(_Block, frozen=True, tag="text"):
    text: str


class Media(_Block, frozen=True, tag="media"):
    """An image or a PDF."""

    media_type: str
    data: str  # Base64.
    pages: int = 1


class Thinking(_Block, frozen=True, tag="thinking"):
    text: str
    signature: str
    redacted: bool = False  # The signature is then the block's encrypted data.


class Call(_Block, frozen=True, tag="call"):
    id: str
    name: str
    input: dict[str, Any]


class Foreign(_Block, frozen=True, tag="foreign"):
    """A block that only the server understands, such as its own web search. It is sent back unchanged."""

    wire: dict[str, Any]


Block = Text | Media | Thinking | Call | Foreign


def text_of(blocks: Iterable[Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, Text))


def calls_in(blocks: Iterable[Block]) -> list[Call]:
    return [block for block in blocks if isinstance(block, Call)]
