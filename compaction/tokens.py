"""Token counts: tiktoken's, and the scale that turns them into the server's."""

import gzip
import io
from binascii import a2b_base64
from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from compaction.blocks import Block, Call, Foreign, Media, Text, Thinking

if TYPE_CHECKING:
    import tiktoken

CHARACTERS_A_TOKEN = 3  # The server's, roughly: for where a count would cost more than it is worth.
TOOL_FRAMING = 30  # What the server puts around a call or a result.
MEDIA_PAGE = 1_300  # About 2,000 once scaled, until a reply measures it.
_SLICE = 65_536  # tiktoken's splitter panics on very long runs of one kind of character.
_SPLIT = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)


@cache
def encoding() -> "tiktoken.Encoding":
    """Built from the packaged vocabulary, as `tiktoken.get_encoding` would download it."""
    import tiktoken

    packed = (resources.files("compaction") / "vocabulary/cl100k_base.tiktoken.gz").read_bytes()
    lines = io.BytesIO(
        gzip.decompress(packed)
    )  # One at a time: a list of them would leave holes in the heap.
    ranks = {a2b_base64(line.partition(b" ")[0]): rank for rank, line in enumerate(lines)}
    return tiktoken.Encoding("cl100k_base", pat_str=_SPLIT, mergeable_ranks=ranks, special_tokens={})


def count_text(text: str) -> int:
    encode = encoding().encode_ordinary
    return sum(len(encode(text[start : start + _SLICE])) for start in range(0, len(text), _SLICE))


def count(blocks: Iterable[Block]) -> int:
    return sum(map(_count_block, blocks))


def _count_block(block: Block) -> int:
    match block:
        case Text():
            return count_text(block.text) + 1
        case Call():
            return count_text(msgspec.json.encode(block.input).decode()) + TOOL_FRAMING
        case Foreign():
            return count_text(msgspec.json.encode(block.wire).decode())
        case Media():
            return MEDIA_PAGE * block.pages
        case Thinking():
            return 0  # Its visible text says nothing of its size; the reply's usage does.


class Scale(Struct):
    """The server's tokens for each of tiktoken's: a running ratio that starts from Claude's usual 1.5."""

    served: float = 300.0
    counted: float = 200.0

    def __call__(self, tokens: int) -> int:
        return round(tokens * self.served / self.counted)

    def learn(self, served: int, counted: int) -> None:
        self.served = 0.95 * self.served + served
        self.counted = 0.95 * self.counted + counted
