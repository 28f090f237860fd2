"""The files that an auto compaction brings back, so that work goes on without reading them again."""

from pathlib import Path

from agent.conversation import Conversation
from compaction.layers.auto_compact import RESTORED_FILES
from compaction.records import Note
from compaction.tokens import count_text
from tools.base import Access, Context, ToolError
from tools.permissions import Permissions
from tools.read import Read
from tools.workspace import Workspace

_FILE_CHARACTERS = 30_000


async def recent_files(
    conversation: Conversation, workspace: Workspace, permissions: Permissions
) -> list[Note]:
    """Newest first, as they are on disk now. Nothing is read that Read would have to ask for."""
    # A scratch workspace: a file that is left out in the end must not count as read.
    scratch = Workspace(workspace.root, workspace.cwd, workspace.store, {}, max_characters=_FILE_CHARACTERS)
    read, notes = Read(), []
    for path in list(conversation.view.ledger.files)[: -RESTORED_FILES - 1 : -1]:
        if permissions.judge(read.name, Access(reads=Path(path)), workspace.cwd).decision != "allow":
            continue
        try:
            output = await read.run(read.parse({"file_path": path}), Context(scratch))
        except ToolError:
            continue
        if not output.media:
            text = f"As it was on disk when the context was compacted:\n{output.text}"
            notes.append(
                Note(topic=f"file:{workspace.label(Path(path))}", text=text, tokens=count_text(text))
            )
    return notes
