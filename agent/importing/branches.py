"""Finds the conversation in a file that holds a tree of them."""

from typing import Literal

from msgspec import Struct

from agent.importing.entries import Entry
from compaction.records import Prompt, Reply

Role = Literal["prompt", "reply", "other", "silent"]


class _Node(Struct, gc=False):
    offset: int
    parent: int | None
    role: Role
    group: int  # A hash, to keep nodes small.


class Tree:
    """Holds a few numbers for each line, and none of its text."""

    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        self._by_id: dict[str, int] = {}
        self._linked = False

    def __len__(self) -> int:
        return len(self._nodes)

    def __contains__(self, id: str) -> bool:
        return id in self._by_id

    def add(self, entry: Entry, offset: int) -> None:
        # Real files name parents that were never written. The line before is then the best guess.
        parent = len(self._nodes) - 1 if self._nodes else None
        if entry.parent:
            parent = self._by_id.get(entry.parent, parent)
            self._linked = True
        elif entry.place == "by parent" and entry.id:
            parent = None
        if entry.id:
            self._by_id[entry.id] = len(self._nodes)
        self._nodes.append(_Node(offset, parent, _role(entry), hash(entry.group or offset)))

    def main_branch(self, has_false_forks: bool) -> list[int]:
        """The offsets of the lines that lead to the newest message."""
        if not self._linked:
            return [node.offset for node in self._nodes]
        leaf = len(self._nodes) - 1
        while has_false_forks and leaf and self._nodes[leaf].role == "silent":
            leaf -= 1
        trunk: dict[int, Role] = {}  # For each node on the way, who speaks next.
        index: int | None = leaf
        speaker: Role = "silent"
        while index is not None:
            trunk[index] = speaker
            node = self._nodes[index]
            speaker = speaker if node.role == "silent" else node.role
            index = node.parent
        kept = self._with_false_forks(trunk) if has_false_forks else set(trunk)
        return [node.offset for index, node in enumerate(self._nodes) if index in kept]

    def _with_false_forks(self, trunk: dict[int, Role]) -> set[int]:
        """Claude Code's parallel calls and progress lines fork its tree. Only a rewind or a retry is real."""
        kept = set(trunk)
        for index, node in enumerate(self._nodes):
            if node.parent is None or node.parent not in kept or node.role == "prompt":
                continue
            starts_reply = node.role == "reply" and node.group != self._nodes[node.parent].group
            if not (starts_reply and trunk.get(node.parent) == "reply"):
                kept.add(index)
        return kept


def _role(entry: Entry) -> Role:
    if any(isinstance(record, Prompt) and not record.steering for record in entry.records):
        return "prompt"
    if any(isinstance(record, Reply) for record in entry.records):
        return "reply"
    return "other" if entry.records else "silent"
