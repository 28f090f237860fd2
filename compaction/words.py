"""The user's own words, when the steps around them are folded away."""

from collections.abc import Sequence

from msgspec.structs import replace

from compaction import wording
from compaction.blocks import Block, Media, Text
from compaction.items import Item, replacement
from compaction.records import Prompt, Replace, Status
from compaction.situation import Situation
from compaction.tokens import CHARACTERS_A_TOKEN

LONG_PASTE = 4_000  # Characters. A longer message, once handled, keeps only its head and tail.
PASTE_KEPT = 2_000


def framed(item: Item, status: Status, whole: bool) -> Replace:
    """The message in a frame that says whether it still wants an answer."""
    *attached, last = item.blocks
    if not isinstance(last, Text):
        attached, last = [*attached, last], Text("")
    text = wording.unframe_words(last.text) if item.frame else last.text
    shown = text if whole or len(text) <= LONG_PASTE else wording.clip(text, PASTE_KEPT, item.id)
    gone = Text(wording.cleared_media(item.id, "to save room"))
    blocks: list[Block] = [gone if isinstance(block, Media) and not whole else block for block in attached]
    state = item.state if (shown, blocks) == (text, attached) else "cleared"
    blocks.append(Text(wording.frame_words(item.id, shown, status)))
    return replace(replacement(item, blocks, state), frame=status)


def stays_whole(situation: Situation, item: Item, bare: bool = False) -> bool:
    status = situation.view.requests.status(item.id)
    if status == "current" or item.id in situation.view.pins:
        return True
    return status != "handled" and not bare and item.size <= situation.room // 8


def kept_size(situation: Situation, item: Item) -> int:
    """About what a fold would leave of a message."""
    paste = situation.view.scale(PASTE_KEPT // CHARACTERS_A_TOKEN)
    is_long = item.has_media or any(isinstance(b, Text) and len(b.text) > LONG_PASTE for b in item.blocks)
    return min(item.size, paste) if is_long and not stays_whole(situation, item) else item.size


def crowded_out(situation: Situation, span: Sequence[Item], bare: bool = False) -> set[int]:
    """The oldest messages, past the budget for them."""
    left = 0 if bare else situation.words_limit
    lost = set()
    for item in reversed(span):
        if isinstance(item.record, Prompt) and not stays_whole(situation, item, bare):
            size = kept_size(situation, item)
            if size <= left:  # One large message must not push out the many short rules before it.
                left -= size
            else:
                lost.add(item.id)
    return lost
