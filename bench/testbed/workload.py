"""Turns the shape of a conversation into a workspace and a script of work to do in it.

Every line of every file and command output ends in a unique tag, so whether the model can still
see a line is one substring test on the request.
"""

import math
import random
from dataclasses import dataclass, field
from pathlib import Path

from bench.testbed.prompt import BYTES_PER_TOKEN
from bench.testbed.shape import CallShape, Shape, StepShape

LINE_CHARS = 60
LARGEST_READ = 45_000  # Characters: under every agent's own cap, so all are asked for the same.
LOOK_BACK_SHARE = 0.25  # Of steps, that need a line from 2 to 128 steps back. An assumption.
RULES = ("never rename x{}", "x{} belongs to another team", "we still ship x{} to customers")
WORDS = (
    "parse", "row", "item", "limit", "cache", "index", "value", "token",
    "path", "config", "load", "merge", "field", "batch", "state",
)  # fmt: skip


@dataclass(frozen=True)
class Action:
    kind: str  # read, edit, write or bash
    path: str
    first: int = 1
    lines: int = 0
    command: str = ""


@dataclass(frozen=True)
class Need:
    """A line that the model must see before a step, and the ways to get it back."""

    tag: str
    whole: Action
    narrow: Action


@dataclass
class Step:
    text: str
    thinking_tokens: int
    gap_s: float = 0  # Since the call before.
    actions: list[Action] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)


@dataclass
class Turn:
    prompt: str
    steps: list[Step] = field(default_factory=list)


def tag(path: str, line: int) -> str:
    return f"#{Path(path).stem}.{line};"


def lines_of(path: str, total: int) -> str:
    rng = random.Random(path)
    calls = ("v0 = {}_{}({}, {}={})".format(*rng.choices(WORDS, k=5)) for _ in range(total))
    return "".join(f"{c:.<46} {tag(path, n)}\n" for n, c in enumerate(calls, 1))


class Workload:
    def __init__(self, shapes: list[Shape], root: Path, seed: int) -> None:
        self.turns: list[Turn] = []
        self.rules: list[str] = []
        self.notes: list[str] = []
        self._rng = random.Random(seed)
        self._on_disk: dict[str, int] = {}
        self._written: dict[str, Action] = {}
        self._last_seen: dict[str, Action] = {}
        self._results: list[list[Action]] = []
        self._serial = 0
        for part, shape in enumerate(shapes):
            for recorded in shape:
                self._add(recorded, part)
        self._end_turn()
        for path, total in self._on_disk.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(lines_of(path, total))

    def _add(self, recorded: StepShape, part: int) -> None:
        if recorded.user_chars or not self.turns or not self.turns[-1].steps[-1].actions:
            self._end_turn()
            self._start_turn(recorded)
        step = Step(self._prose(recorded.text_chars), recorded.thinking_chars // BYTES_PER_TOKEN)
        step.gap_s = recorded.gap_s
        if step.text or not recorded.calls:
            self.notes.append(f"#note{len(self.notes)};")
            step.text += self.notes[-1]
        if self._results:
            step.needs = [self._need(action) for action in self._results[-1]]
        age = round(2 ** self._rng.uniform(1, 7))
        if self._rng.random() < LOOK_BACK_SHARE and age <= len(self._results):
            step.needs += [self._need(action) for action in self._results[-age][:1]]
        step.actions = [self._action(c, f"p{part}f{c.file}", step) for c in recorded.calls]
        self._results.append([a for a in step.actions if a.kind in ("read", "bash") and a.lines])
        self.turns[-1].steps.append(step)

    def _start_turn(self, recorded: StepShape) -> None:
        words = self._prose(recorded.user_chars).split()
        if len(self.turns) % 3 == 0:
            self.rules.append(self._rng.choice(RULES).format(f"{self._rng.getrandbits(24):06x}"))
            # People put a rule anywhere in what they type, but before or after a long paste.
            places = range(len(words) + 1) if len(words) < 300 else (0, len(words))
            words.insert(self._rng.choice(places), self.rules[-1])
        self.turns.append(Turn(f"Task {len(self.turns)}: {' '.join(words)}"))

    def _end_turn(self) -> None:
        if self.turns and self.turns[-1].steps[-1].actions:
            self.turns[-1].steps.append(Step("Done.", 0))

    def _action(self, recorded: CallShape, file: str, step: Step) -> Action:
        self._serial += 1
        kind = recorded.kind
        asked = max(1, recorded.input_chars // LINE_CHARS)
        given = math.ceil(min(recorded.result_chars, LARGEST_READ) / LINE_CHARS)
        if kind == "write":
            action = Action(kind, f"src/w{self._serial}.py", 1, asked)
            self._written[file] = self._last_seen[file] = action
            return action
        if kind == "read":
            self._last_seen[file] = self._read(file, recorded.offset or 1, max(1, given))
            return self._last_seen[file]
        if kind == "edit":
            if file not in self._last_seen:
                self._last_seen[file] = self._read(file, 1, 60)
            seen = self._last_seen[file]
            lines = min(max(1, asked // 2), seen.lines)
            first = seen.first + self._rng.randrange(seen.lines - lines + 1)
            again = Action("read", seen.path, seen.first, seen.lines)
            step.needs.append(Need(tag(seen.path, first), again, again))
            return Action(kind, seen.path, first, lines)
        path = f"out/o{self._serial}.log"
        self._on_disk[path] = given
        command = f"cat {path} # {self._prose(recorded.input_chars - 40)}"
        return Action("bash", path, 1, given, command)

    def _read(self, file: str, first: int, lines: int) -> Action:
        if written := self._written.get(file):
            lines = min(lines, written.lines)
            return Action("read", written.path, min(first, written.lines - lines + 1), lines)
        path = f"src/{file}.py"
        self._on_disk[path] = max(self._on_disk.get(path, 0), first + lines - 1)
        return Action("read", path, first, lines)

    def _need(self, action: Action) -> Need:
        line = action.first + self._rng.randrange(action.lines)
        return Need(tag(action.path, line), action, Action("read", action.path, max(1, line - 20), 40))

    def _prose(self, characters: int) -> str:
        return "".join(f"{word} " for word in self._rng.choices(WORDS, k=max(0, characters) // 6))
