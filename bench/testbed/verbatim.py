"""Measures how much of the newest history each request shows word for word."""

from collections.abc import Callable
from dataclasses import dataclass

from bench.testbed.prompt import THINKING, Json, blocks, count, text_of


@dataclass(frozen=True)
class _Item:
    tokens: int
    is_in: Callable[[Json], bool]  # Whether a block of a request holds this item unchanged.


class VerbatimMeter:
    """History is what the user typed, what the model replied, and each tool result as first sent.

    Thinking is neither counted nor missed. What the agent adds of its own, such as a summary or a
    reminder, is not counted and breaks nothing.
    """

    def __init__(self) -> None:
        self.floor: int | None = None  # The least shown by any request that left something out.
        self._history: list[_Item] = []
        self._unanswered: set[str] = set()

    def user_said(self, prompt: str) -> None:
        self._add({"type": "text", "text": prompt})

    def model_said(self, content: list[Json]) -> None:
        for block in content:
            if block["type"] not in THINKING:
                self._add(block)
            if block["type"] == "tool_use":
                self._unanswered.add(block["id"])

    def measure(self, request: Json) -> None:
        shown = [block for message in request["messages"] for block in blocks(message["content"])]
        for block in shown:
            if block.get("tool_use_id") in self._unanswered:
                self._unanswered.remove(block["tool_use_id"])
                self._add(block)
        tokens, position = 0, len(shown) - 1
        for item in reversed(self._history):
            while position >= 0 and not item.is_in(shown[position]):
                position -= 1
            if position < 0:
                self.floor = tokens if self.floor is None else min(self.floor, tokens)
                return
            tokens += item.tokens

    def _add(self, block: Json) -> None:
        self._history.append(_Item(count(block), _recogniser(block)))


def _recogniser(original: Json) -> Callable[[Json], bool]:
    if original["type"] == "tool_use":
        return lambda block: block.get("id") == original["id"] and block["input"] == original["input"]
    if original["type"] == "tool_result":
        call_id, result = original["tool_use_id"], text_of(original.get("content"))
        return lambda block: block.get("tool_use_id") == call_id and text_of(block.get("content")) == result
    words = original["text"].strip()  # An agent may trim a prompt, or wrap it in words of its own.
    return lambda block: words in block.get("text", "")
