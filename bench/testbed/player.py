"""A scripted model that knows only what the request shows it, and fetches back what it misses."""

import json
import re
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from bench.testbed.prompt import BYTES_PER_TOKEN, Json, blocks, text_of
from bench.testbed.server import SUMMARY_MARK, Reply, asks_for_summary, call, say
from bench.testbed.workload import Action, Step, Workload, lines_of

NOTE = re.compile(r"#note\d+;")
LINE_TAG = re.compile(r"#\w+\.\d+;")
STEP_SECONDS = 0.02
SUMMARY_STEPS = 10  # A real summary takes about as long as ten steps.
STALL_SECONDS = 1.0


class Player:
    """A `respond` for Server that works through `pending`, a turn's steps."""

    def __init__(self, workload: Workload, root: Path, pass_time: Callable[[float], None]) -> None:
        self.stalls = 0
        self.thinking_kept: list[bool] = []
        self.pending: deque[Step] = deque()
        self.tool_errors: list[str] = []
        self._workload, self._root = workload, root
        self._pass_time = pass_time
        self._calls = 0
        self._just_thought = False
        self._shown = ""
        self._ever_seen: set[str] = set()
        self._fetched_for: Step | None = None
        self._issued: set[str] = set()
        self._covers: dict[str, set[str]] = {}

    def __call__(self, request: Json, tokens: int) -> Reply:
        shown = json.dumps([request.get("system"), request["messages"]])
        if asks_for_summary(request):
            return self._summarise(shown, tokens, request["max_tokens"])
        self._shown = shown
        self._calls += 1
        if self._just_thought:
            last = [m for m in request["messages"] if m["role"] == "assistant"][-1:]
            self.thinking_kept.append(
                any(b["type"] == "thinking" for m in last for b in blocks(m["content"]))
            )
            self._just_thought = False
        self._note_results(request)
        if not self.pending:
            return Reply([say("Nothing is left to do.")], kind="extra")
        step = self.pending[0]
        missing = [need for need in step.needs if need.tag not in shown]
        if missing and self._fetched_for is not step:
            self._fetched_for = step
            again = dict.fromkeys(n.whole if n.tag in self._ever_seen else n.narrow for n in missing)
            return Reply([self._call(a, request) for a in again], hold=self._pause, kind="extra")
        self.pending.popleft()
        content = [say(step.text)] if step.text else []
        content += [self._call(action, request) for action in step.actions]
        self._just_thought = step.thinking_tokens > 0
        gap_s = self.pending[0].gap_s if self.pending else 0
        return Reply(content, step.thinking_tokens, hold=lambda: self._pause(gap_s))

    def _pause(self, gap_s: float = 0) -> None:
        time.sleep(STEP_SECONDS)
        self._pass_time(gap_s)

    def _hold_summary(self) -> None:
        """Until the agent has done SUMMARY_STEPS more, has ended its turn, or stands and waits."""
        until, calls, moved = self._calls + SUMMARY_STEPS, self._calls, time.monotonic()
        while self.pending and self._calls < until:
            if self._calls > calls:
                calls, moved = self._calls, time.monotonic()
            if time.monotonic() - moved > STALL_SECONDS:
                self.stalls += 1
                return
            time.sleep(0.002)

    def rules_kept(self) -> int:
        return sum(rule in self._shown for rule in self._workload.rules)

    def notes_kept(self) -> int:
        return len(self._notes_in(self._shown))

    def _notes_in(self, shown: str) -> set[str]:
        """The model's own remarks that are there word for word, or through a chain of summaries."""
        return set(NOTE.findall(shown)).union(*(self._covers[m] for m in SUMMARY_MARK.findall(shown)))

    def _summarise(self, shown: str, tokens: int, max_tokens: int) -> Reply:
        notes = self._notes_in(shown)
        if not notes and not LINE_TAG.search(shown):
            return Reply([say("A title")], kind="side")
        mark = f"#sum{len(self._covers)};"
        self._covers[mark] = notes
        # The worst case: 3% of its source, and none of the user's rules.
        size = min(max(600, tokens * 3 // 100), 5000) * BYTES_PER_TOKEN
        text = f"<summary>\n{'Work went on. ' * (size // 14)}{mark}\n</summary>"
        room = max_tokens * BYTES_PER_TOKEN
        stop_reason = "max_tokens" if len(text) > room else None
        return Reply([say(text[:room])], 0, stop_reason, self._hold_summary, "summary")

    def _note_results(self, request: Json) -> None:
        for message in request["messages"][-4:]:
            for block in blocks(message["content"]):
                if block.get("tool_use_id") in self._issued:
                    self._issued.remove(block["tool_use_id"])
                    text = text_of(block.get("content"))
                    self._ever_seen.update(LINE_TAG.findall(text))
                    if block.get("is_error"):
                        self.tool_errors.append(text[:70])

    def _call(self, action: Action, request: Json) -> Json:
        """The action in the words of whichever tool the agent offers for it."""
        tool = next(t for t in request["tools"] if t["name"].lower() == action.kind)
        path = self._root / action.path
        values: Json = dict.fromkeys(("file_path", "filePath", "path"), str(path))
        if action.kind == "bash":
            values = {"command": action.command}
        elif action.kind == "read":
            values |= {"offset": action.first, "limit": action.lines}
        elif action.kind == "write":
            values |= {"content": lines_of(action.path, action.lines)}
        else:
            lines = path.read_text().splitlines()[action.first - 1 :][: action.lines]
            old = "\n".join(lines)[3:]  # Past the part that edits change, so that they may overlap.
            new = old.replace("= ", "=  ", 1)
            values |= {"old_string": old, "oldString": old, "new_string": new, "newString": new}
            values |= {"edits": [{"oldText": old, "newText": new}]}
        schema = tool["input_schema"]
        arguments = {
            k: values.get(k) for k in schema["properties"] if k in values or k in schema.get("required", [])
        }
        block = call(tool["name"], **arguments)
        self._issued.add(block["id"])
        return block
