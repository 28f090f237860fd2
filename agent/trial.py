"""Repairs on trial. One is recorded only once the server has accepted the request that it makes.

So a refusal whose cause lies elsewhere, however it is worded, costs the conversation nothing.
"""

import re
from collections.abc import Callable, Iterator, Sequence

from agent.caller import Caller, Feature
from agent.conversation import Conversation
from agent.events import Notice
from agent.failures import Failure
from compaction import policy
from compaction.layers import repair
from compaction.records import Boundary, Note, Prompt, Reply, Result
from compaction.situation import Layer, Situation
from compaction.view import View

_REJECTED = "the server rejected it"
_LEAST_CAP = 256
# The words in which a server objects to each feature. The more particular come first.
_OBJECTIONS: tuple[tuple[Feature, str], ...] = (
    ("task_budget", r"task.budget"),
    ("effort", r"\beffort\b"),
    ("display", r"\bdisplay\b"),
    ("ttl", r"\bttl\b"),
    ("cache_control", r"cache.?control|caching"),
    ("thinking", r"thinking|adaptive|reasoning"),
    ("task_budget", r"\bbetas?\b|_beta|output_config"),
    ("effort", r"output_config"),
)


class Trial:
    """Each repair removes its own cause and so cannot apply twice: every trial comes to an end."""

    def __init__(
        self, conversation: Conversation, caller: Caller, situation: Callable[[], Situation]
    ) -> None:
        self._conversation, self._caller, self._situation = conversation, caller, situation
        self._layers: list[Layer] = []
        self._boundary: Boundary | None = None
        self._asked_again = False
        self._guesses = _guesses()

    @property
    def view(self) -> View:
        view = self._conversation.view
        return view.edited(self._boundary.edits) if self._boundary else view

    def mend(self, failure: Failure, cap: int) -> bool:
        """True if there is another request worth trying."""
        said = str(failure).lower()
        if any(map(self.add, _remedies(failure, said))):
            return True
        if failure.kind == "too large":
            return False
        if self._leave_out_a_tool(said) or self._lower_the_cap(said, cap) or self._leave_out_a_feature(said):
            return True
        if not self._asked_again:  # Were it a passing fault, the first guess would get the credit.
            self._asked_again = True
            return True
        if self.add(repair.set_aside(repair.named_in(said), _REJECTED)):
            return True
        return any(map(self._try, self._guesses))

    def add(self, layer: Layer) -> bool:
        """Unlike a guess, it stays under whatever is tried next."""
        if changed := self._try([layer]):
            self._layers.append(layer)
        return changed

    def keep(self) -> None:
        if self._boundary:
            self._conversation.append(self._boundary)
        for what, value in self._caller.supposed.items():
            self._caller.learn(what, value)
            if what != "max_output":
                said = f"This server rejects `{what if value == 'rejected' else value}`, so it is left out from now on."
                self._conversation.emit(Notice(said, "warning"))
        self.drop()

    def drop(self) -> None:
        self._layers, self._boundary, self._caller.supposed = [], None, {}

    def _try(self, layers: Sequence[Layer]) -> bool:
        situation = self._situation()
        before, after = (policy.enact(situation, *self._layers, *more) for more in ((), layers))
        if not after or (before and before.edits == after.edits):
            return False
        self._boundary = after
        return True

    def _leave_out_a_tool(self, said: str) -> bool:
        """One bad schema from an MCP server would have every request refused."""
        caller, named = self._caller, re.search(r"\btools[.\[](\d+)", said)
        for tool in caller.setup.tools[int(named[1]) :][:1] if named else ():
            if tool.name.startswith("mcp__"):
                caller.supposed["rejected tools"] = f"{caller.learnt('rejected tools')} {tool.name}".strip()
                return True
        return False

    def _lower_the_cap(self, said: str, cap: int) -> bool:
        if "max_tokens" not in said or "budget_tokens" in said:
            return False
        named = (int(number) for number in re.findall(r"\d{3,}", said))
        allowed = max((number for number in named if _LEAST_CAP <= number < cap), default=cap // 2)
        if allowed < _LEAST_CAP:
            return False
        self._caller.supposed["max_output"] = allowed
        return True

    def _leave_out_a_feature(self, said: str) -> bool:
        for feature, words in _OBJECTIONS:
            if re.search(words, said) and self._caller.uses(feature):
                self._caller.supposed[feature] = "rejected"
                return True
        return False


def _remedies(failure: Failure, said: str) -> Iterator[Layer]:
    """For a cause that the server names."""
    if failure.kind == "thinking":
        yield repair.thinking
    elif failure.kind == "too large" or (
        failure.kind == "media" and re.search(r"too many|too much|many-image", said)
    ):
        yield repair.media(repair.answered, "the request was too large")
        yield repair.media(repair.unanswered, "the request was too large")  # The model has yet to see these.
    elif failure.kind == "media":
        for scope in (repair.named_in(said), repair.unanswered, repair.answered):
            yield repair.media(scope, _REJECTED)


def _guesses() -> Iterator[Sequence[Layer]]:
    """For a cause that it does not: what it has never accepted, one kind at a time and then all of it."""
    layers = [
        repair.foreign_blocks,
        repair.media(repair.unanswered, _REJECTED),
        *(repair.set_aside(repair.unanswered, _REJECTED, kind) for kind in (Result | Note, Prompt, Reply)),
    ]
    yield from ([layer] for layer in layers)
    yield layers
