"""The shape of a conversation: its sizes and timing, with none of its words."""

import json
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class CallShape:
    kind: str  # read, edit or write; any other is played as a command.
    file: int | None
    input_chars: int
    result_chars: int
    offset: int | None = None


@dataclass
class StepShape:
    """One reply of the model, with what the user typed before it."""

    gap_s: float  # Since the reply before.
    user_chars: int
    text_chars: int
    thinking_chars: int
    calls: list[CallShape] = field(default_factory=list)


Shape = list[StepShape]


def load_shape(path: Path) -> Shape:
    """Read a file of the form {"steps": [...]}, whose keys are the fields above."""
    return [
        StepShape(
            max(0, step["gap_s"] or 0),
            step["user_chars"],
            step["text_chars"],
            step["thinking_chars"],
            [
                CallShape(
                    call["kind"], call["file"], call["input_chars"], call["result_chars"], call["offset"]
                )
                for call in step["calls"]
            ],
        )
        for step in json.loads(path.read_bytes())["steps"]
    ]
