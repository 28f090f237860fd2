"""The soak's model and service: seeded work, with a fault every few steps."""

import json
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from bench.testbed import ApiError, Json, Reply, asks_for_summary, call, raw_call, say
from bench.testbed.script import SUMMARY
from bench.testbed.server import Break

FAULT_RATE = 0.2
INJECTED = "(injected)"  # Ends every refusal that the product did not earn.
POISON = "POISONED"

COMMANDS = {
    "invalid UTF-8": r"printf 'a\377\355\246\234b\033[2J'",
    "huge output": "seq 1 60000",
    "one long line": r"head -c 300000 /dev/zero | tr '\0' x",
    "reads its input": "cat; read line",
    "child holds the pipe": "sleep 2 & echo started",
    "prints its environment": "env",
    "output that the server rejects": f"echo {POISON[:3]}''{POISON[3:]}",
}
FILES = ("binary.bin", "fake.png", "real.png", "folder", "missing.txt", "wide.txt")


def furnish(project: Path) -> None:
    (project / "binary.bin").write_bytes(bytes(range(256)) * 100)
    (project / "fake.png").write_text("<html>Not found</html>")
    (project / "wide.txt").write_bytes("é\r\n".encode("utf-16") * 50)
    (project / "folder").mkdir()
    (project / "ran").touch()
    Image.new("RGB", (64, 64), "teal").save(project / "real.png")


class FaultyModel:
    """A `respond` for Server. Each command writes its own number to `ran`, so that a second run would show."""

    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        self.steps = 0
        self.answer_from = 0  # The step at which it ends the turn.
        self.calm = False  # No fault that ends a turn.
        self.faults: Counter[str] = Counter()
        self.forbidden: set[int] = set()  # Commands in replies that were broken, cut or declined.
        self._numbered = 0
        self._kinds = self._fault_kinds()

    def __call__(self, request: Json, tokens: int) -> Reply:
        rng = self._rng
        self._object_to(request)
        if asks_for_summary(request):
            fails = rng.random() < 0.1
            self.faults["empty summary"] += fails
            return Reply([] if fails else [say(SUMMARY)], kind="summary")
        if self.steps >= self.answer_from:
            return Reply([say("Done.")])
        if rng.random() < FAULT_RATE:
            kind = rng.choice(list(self._kinds))
            self.faults[kind] += 1
            reply = self._kinds[kind]()
        else:
            reply = self._work(f"seq {rng.randint(1, 400)}")
        self.steps += 1
        return reply

    def _object_to(self, request: Json) -> None:
        """As a real server does, for as long as the cause is there."""
        sent = json.dumps(request["messages"][-1])
        causes = {
            "thinking.display: Extra inputs are not permitted": "display" in request.get("thinking", {}),
            "Request blocked": POISON in sent,
            "Could not process image": '"type": "image"' in sent,
        }
        for complaint, present in causes.items():
            if present:
                raise ApiError(f"{complaint} {INJECTED}")

    def _work(self, command: str = "true", *more: Json, **arguments: int) -> Reply:
        self._numbered += 1
        bash = call("Bash", command=f"echo {self._numbered} >> ran; {command}", **arguments)
        return Reply([say("Working."), bash, *more], thinking_tokens=self._rng.choice([0, 0, 80]))

    def _void(self, stop_reason: str | None = None, breaks: Break | None = None) -> Reply:
        if stop_reason == "refusal" and self.calm:
            return self._work()
        reply = self._work()
        self.forbidden.add(self._numbered)
        reply.stop_reason, reply.breaks, reply.break_at = stop_reason, breaks, -self._rng.randint(2, 9)
        return reply

    def _refuse(self, status: int, words: str) -> Reply:
        raise ApiError(f"{words} {INJECTED}", status, "api_error", {"retry-after-ms": "5"})

    def _fault_kinds(self) -> dict[str, Callable[[], Reply]]:
        def stopping(reason: str) -> Reply:
            reply = self._work()
            reply.stop_reason = reason
            return reply

        def running(command: str) -> Callable[[], Reply]:
            return lambda: self._work(command)

        def also(*blocks: Json) -> Reply:
            return self._work("true", *blocks)

        return {
            "429": lambda: self._refuse(429, "Slow down"),
            "529": lambda: self._refuse(529, "Overloaded"),
            "500": lambda: self._refuse(500, "Failed to store an image"),
            "thinking rejected": lambda: self._refuse(400, "Invalid `signature` in `thinking` block"),
            "stream errors": lambda: self._void(breaks="error"),
            "stream drops": lambda: self._void(breaks="drop"),
            "stream ends early": lambda: self._void(breaks="end"),
            "stream stalls": lambda: self._void(breaks="stall"),
            "cut output": lambda: self._void("max_tokens"),
            "declined": lambda: self._void("refusal"),
            "empty reply": lambda: self._work() if self.calm else Reply([]),
            "pause": lambda: Reply([say("One moment.")], stop_reason="pause_turn"),
            "unknown stop reason": lambda: stopping("novelty"),
            "unknown block": lambda: also({"type": "hologram", "depth": 10**30}),
            "unknown tool": lambda: also(call("Teleport")),
            "malformed arguments": lambda: also(raw_call("Read", '{"file_path": ')),
            "lone surrogate": lambda: also(raw_call("Grep", '{"pattern": "\\ud99c"}')),
            "awkward files": lambda: also(*(call("Read", file_path=f) for f in self._rng.sample(FILES, 3))),
            "timeout": lambda: self._work("sleep 5 & sleep 5", timeout=100),
            **{name: running(command) for name, command in COMMANDS.items()},
        }
