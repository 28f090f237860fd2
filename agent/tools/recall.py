from typing import Annotated

from msgspec import Meta, Struct

from agent import archive
from agent.conversation import Conversation
from compaction.blocks import Media
from compaction.items import blocks_of
from tools.base import Attachment, Context, Output, Tool, ToolError
from tools.limits import inline_limit
from tools.workspace import Workspace


class RecallArguments(Struct):
    id: Annotated[int, Meta(description="A record's id, from a placeholder or a search")] = 0
    query: Annotated[str, Meta(description="Words that must all appear")] = ""
    offset: Annotated[int, Meta(ge=0, description="Characters to skip in a long record")] = 0


class Recall(Tool[RecallArguments]):
    name = "Recall"
    description = (
        "Fetch or search anything from earlier in this conversation, exactly as it was, including what was "
        "cleared, folded into notes or saved to disk. For a file's present content, use Read."
    )
    arguments = RecallArguments
    parallel = True

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def subject(self, args: RecallArguments, workspace: Workspace) -> str:
        return str(args.id or args.query)

    async def run(self, args: RecallArguments, context: Context) -> Output:
        record = await archive.fetch(self._conversation, args.id) if args.id else None
        if not record and args.query.strip():  # Small models fill in both, and make the id up.
            hits = await archive.search(self._conversation, args.query)
            return Output(archive.list_hits(hits), f"{len(hits)} found", empty=not hits)
        if not record:
            raise ToolError(f"No message has the id {args.id}. Give another, or search with a query.")
        text = await archive.read(self._conversation, record, args.offset, inline_limit(context.workspace))
        media = [block for block in blocks_of(record) if isinstance(block, Media)]
        return Output(
            text, media=tuple(Attachment(block.media_type, block.data, block.pages) for block in media)
        )
