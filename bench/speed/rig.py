"""Where an agent is measured: a throw-away home and project, and the fake API in this process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from bench.bills import FOLDLINE
from bench.speed.terminal import Terminal
from bench.testbed import Json, Reply, Script, Server, call, say

MODEL = "claude-opus-5-5"
LAST_WORD = "FINISHED"
CLEAR_PROMPT = "\x15"
SETTLE_SECONDS = 3  # By then all that loads in the background has.
_SMALL_FILES = 400


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    read: Callable[[str], Json] = lambda path: call("Read", file_path=path)


OURS = Program([str(FOLDLINE)])
BARE_TEXTUAL = Program([sys.executable, str(Path(__file__).with_name("bare_app.py"))])


def pi(command: Sequence[str]) -> Program:
    return Program([*command, "--model", f"anthropic/{MODEL}"], lambda path: call("read", path=path))


class Rig:
    def __init__(self, home: Path, script: Script, server: Server) -> None:
        self.script, self.server = script, server
        self.project = home / "project"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LANG": "C.UTF-8",
            "FOLDLINE_HOME": str(home / "foldline"),
            "ANTHROPIC_API_KEY": "sk-dummy-0123456789abcdef",
            "ANTHROPIC_BASE_URL": server.url,
            "PI_OFFLINE": "1",
        }
        self.project.mkdir()
        (home / "foldline").mkdir()
        (home / "foldline/settings.toml").write_text(f'model = "{MODEL}"\n')
        (home / ".pi/agent").mkdir(parents=True)
        providers = {"providers": {"anthropic": {"baseUrl": server.url}}}
        (home / ".pi/agent/models.json").write_text(json.dumps(providers))

    def open(self, program: Program = OURS, *arguments: str) -> Terminal:
        return Terminal([*program.command, *arguments], self.project, self.env)

    @contextmanager
    def settled(self, program: Program = OURS, *arguments: str) -> Iterator[Terminal]:
        with self.open(program, *arguments) as terminal:
            terminal.time_to_typing()
            terminal.type(CLEAR_PROMPT)
            terminal.pause(SETTLE_SECONDS)
            yield terminal

    def run(self, *command: str) -> float:
        """Milliseconds until it exits."""
        began = time.perf_counter()
        subprocess.run(
            command, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        return 1000 * (time.perf_counter() - began)

    def script_reads(self, program: Program, steps: int) -> None:
        """Each step reads four small files."""
        for number in range(_SMALL_FILES):
            lines = (f"def handler_{number}_{line}(request): return {line}\n" for line in range(3))
            (self.project / f"module_{number}.py").write_text("".join(lines))
        for step in range(steps):
            reads = [program.read(f"module_{(4 * step + n) % _SMALL_FILES}.py") for n in range(4)]
            self.script.add(Reply([say(f"Step {step}."), *reads]))
        self.script.add(LAST_WORD)
        self.server.exchanges.clear()

    def work_on_screen(self, program: Program, steps: int) -> list[float]:
        self.script_reads(program, steps)
        with self.settled(program) as terminal:
            terminal.type("Read the modules.")
            terminal.pause(0.2)
            terminal.type("\r")
            terminal.wait_for(LAST_WORD, seconds=60 + steps)
            terminal.pause(0.5)
        return self.step_times()

    def work_headless(self, program: Program, steps: int) -> list[float]:
        self.script_reads(program, steps)
        self.run(*program.command, "-p", "Read the modules.")
        return self.step_times()

    def step_times(self) -> list[float]:
        """Milliseconds from each reply's end to the next request."""
        steps = [exchange for exchange in self.server.exchanges if exchange.kind == "step"]
        return [1000 * (after.started - before.ended) for before, after in pairwise(steps)]


@contextmanager
def new_rig() -> Iterator[Rig]:
    script = Script()

    def respond(request: Json, tokens: int) -> Reply:
        script.requests.clear()  # Thousands of whole histories would not fit in memory.
        script.summary_requests.clear()
        return script(request, tokens)

    with tempfile.TemporaryDirectory() as home, Server(respond, keep_requests=False) as server:
        yield Rig(Path(home).resolve(), script, server)
