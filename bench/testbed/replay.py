"""Replay conversations through a headless coding agent, and report the bill and what was kept."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from bench.testbed.clock import Clock
from bench.testbed.player import Player
from bench.testbed.prompt import Json
from bench.testbed.report import PlayedTurn, Report, report_on
from bench.testbed.server import Reply, Server, asks_for_summary
from bench.testbed.shape import Shape, load_shape
from bench.testbed.verbatim import VerbatimMeter
from bench.testbed.workload import Workload

TURN_SECONDS = 900


def replay(
    shapes: list[Shape], agent: list[str], seed: int = 0, window: int | None = None, give_up: bool = False
) -> Report:
    """Play the shapes as one conversation, starting `agent` once for each of the user's turns.

    With `give_up`, the first turn that stops early is the last.
    """
    with tempfile.TemporaryDirectory(prefix="testbed-") as folder:
        root, home = Path(folder, "work"), Path(folder, "home")
        root.mkdir()
        home.mkdir()
        workload, clock, meter = Workload(shapes, root, seed), Clock(Path(folder)), VerbatimMeter()

        def pass_time(seconds: float) -> None:
            clock.advance(seconds)
            server.clock_offset = clock.seconds_ahead

        def respond(request: Json, tokens: int) -> Reply:
            reply = player(request, tokens)
            if not asks_for_summary(request):
                meter.measure(request)
                meter.model_said(reply.content)
            return reply

        player = Player(workload, root, pass_time)
        played: list[PlayedTurn] = []
        with Server(respond, window, keep_requests=False) as server:
            env = {"PATH": os.environ["PATH"], "HOME": str(home), "PWD": str(root), "LANG": "C.UTF-8"}
            env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy"} | clock.environment
            for number, turn in enumerate(workload.turns):
                pass_time(turn.steps[0].gap_s)
                player.pending.extend(turn.steps)
                meter.user_said(turn.prompt)
                launched, earlier = time.monotonic(), len(server.exchanges)
                output = _run([*agent, *(["--continue"] if number else []), turn.prompt], root, env)
                played.append(PlayedTurn(launched, server.exchanges[earlier:], len(player.pending)))
                if player.pending:
                    print(f"turn {number} stopped early: {output[-400:]}", file=sys.stderr)
                    player.pending.clear()
                    if give_up:
                        break
    return report_on(workload, player, played, meter.floor)


def _run(command: list[str], root: Path, env: dict[str, str]) -> str:
    run = subprocess.run(
        command,
        cwd=root,
        env=env,
        input="",
        capture_output=True,
        text=True,
        timeout=TURN_SECONDS,
        check=False,
    )
    return run.stdout + run.stderr


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.testbed.replay", description=__doc__)
    parser.add_argument("shapes", nargs="+", type=Path, help="played one after another, as one conversation")
    parser.add_argument(
        "--agent", required=True, help="runs one turn; --continue and the prompt are appended"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--window", type=int, help="the server's context window, in place of the model's")
    parser.add_argument("--contexts", action="store_true", help="also list the context size at each step")
    options = parser.parse_args()
    shapes = [load_shape(path) for path in options.shapes]
    figures = asdict(replay(shapes, shlex.split(options.agent), options.seed, options.window))
    if not options.contexts:
        del figures["contexts"]
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
