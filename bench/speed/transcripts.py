"""Long conversations to measure on, written by Foldline's own code."""

import json
import os
from pathlib import Path
from unittest.mock import patch

from agent import conversations
from agent.conversation import Conversation
from bench.speed.rig import LAST_WORD, MODEL, Rig
from compaction.blocks import Call, Text
from compaction.records import Boundary, Fold, Note, Prompt, Reply, Result, Setup, Usage

RARE_WORD = "quokka"  # Only the oldest result has it.
TURNS_IN_250_MB = 2_100

_CODE = "".join(f"\tdef handler_{line}(request): return request.field_{line} + 1\n" for line in range(48))
_ANSWER = (
    "I changed **two** things:\n\n- the `parser`\n- its test\n\n```python\nvalue = parse(text, 2)\n```\n"
)


def worked(rig: Rig, turns: int) -> Path:
    """Each turn is ten steps of four reads. All but the last have been folded, so the live context is the same."""
    conversation = _new(rig)
    for turn in range(turns):
        conversation.append(Prompt(blocks=(Text(f"Task {turn}: look over the handlers."),), tokens=10))
        for step in range(10):
            _step(conversation, RARE_WORD if turn == step == 0 else "")
        conversation.append(_reply(Text(_ANSWER + LAST_WORD)))
        if turn < turns - 1:
            _fold(conversation)
    conversation.close()
    return conversation.path


def talked(rig: Rig, messages: int) -> Path:
    conversation = _new(rig)
    for turn in range(messages // 2):
        if turn % 100 == 99:
            _fold(conversation)
        conversation.append(Prompt(blocks=(Text(f"Question {turn}"),), tokens=10))
        conversation.append(_reply(Text(f"{_ANSWER}\n" * 3 + LAST_WORD)))
    conversation.close()
    return conversation.path


def foreign(path: Path, messages: int) -> Path:
    """A transcript of pi's."""
    with path.open("w") as file:
        print(json.dumps({"type": "session", "version": 3, "id": "s", "cwd": "/project"}), file=file)
        for number in range(messages):
            message = {
                "role": "assistant" if number % 2 else "user",
                "content": [{"type": "text", "text": _CODE}],
            }
            parent = str(number - 1) if number else None
            entry = {"type": "message", "id": str(number), "parentId": parent, "message": message}
            print(json.dumps(entry), file=file)
    return path


def _new(rig: Rig) -> Conversation:
    with patch.dict(os.environ, rig.env):
        conversation = Conversation(conversations.new_path(rig.project), rig.project, lambda event: None)
    conversation.append(Setup(system="You are a coding agent.", tools=(), tokens=10))
    return conversation


def _reply(*blocks: Text | Call) -> Reply:
    stop_reason = "tool_use" if isinstance(blocks[-1], Call) else "end_turn"
    return Reply(model=MODEL, blocks=blocks, stop_reason=stop_reason, usage=Usage(9, output=99), tokens=99)


def _step(conversation: Conversation, extra: str) -> None:
    step = conversation.view.next_id
    calls = [Call(f"toolu_{step}_{n}", "Read", {"file_path": f"module_{n}.py"}) for n in range(4)]
    conversation.append(_reply(*calls))
    for call in calls:
        blocks, subject = (Text(_CODE + extra),), call.input["file_path"]
        conversation.append(
            Result(call=call.id, tool="Read", blocks=blocks, subject=subject, brief="48 lines", tokens=700)
        )


def _fold(conversation: Conversation) -> None:
    view = conversation.view
    ids = tuple(item.id for item in view.items)
    summary = Note(id=view.next_id + 1, topic="summary", text="The handlers are in order.", tokens=10)
    conversation.append(
        Boundary(
            layers=("collapse",),
            trigger="the working set is full",
            edits=(Fold(ids, (summary,)),),
            first=min(ids),
            last=max(ids),
            tokens_before=view.size,
            tokens_after=10,
            covers=max(ids),
        )
    )
