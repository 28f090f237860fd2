"""Writes imported records as a conversation of our own. The pipeline shrinks it before the first call."""

from pathlib import Path

from agent import conversations
from agent.conversation import Conversation
from agent.importing.reader import Imported


def adopt(imported: Imported, root: Path) -> tuple[str, int]:
    """Its id, and how many messages it has. It blocks, and leaves nothing behind if it fails."""
    path = conversations.new_path(root)
    conversation = Conversation(path, root, lambda event: None, origin=f"import from {imported.source}")
    messages = 0
    try:
        for record in imported.records:
            conversation.append(record)
            messages += 1
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    finally:
        conversation.close()
    return conversation.id, messages
