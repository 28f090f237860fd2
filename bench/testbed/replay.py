"""Replay real conversations through a coding agent, and report the bill and what was kept."""

import argparse
import json
import os
import shlex
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from bench.testbed.player import Player
from bench.testbed.prompt import Json
from bench.testbed.server import Exchange, Server
from bench.testbed.workload import Workload

TURN_SECONDS = 900


def replay(shapes: list[Path], agent: str, seed: int = 0, window: int | None = None) -> Json:
    with tempfile.TemporaryDirectory(prefix="testbed-") as folder:
        root, home = Path(folder, "work"), Path(folder, "home")
        home.mkdir()
        workload = Workload(shapes, root, seed)
        clock, shim = Path(folder, "clock"), Path(folder, "clock.so")
        clock.touch()
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("clock.c")], check=True
        )

        def pass_time(seconds: float) -> None:
            server.clock_offset += round(seconds)
            with clock.open("r+b") as file:
                file.write(struct.pack("q", int(server.clock_offset)))

        player = Player(workload, root, pass_time)
        server = Server(player, window, keep_requests=False)
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "PWD": str(root), "LANG": "C.UTF-8"}
        env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy"}
        env |= {"LD_PRELOAD": str(shim), "TESTBED_CLOCK": str(clock)}
        turns: list[list[Exchange]] = []
        starts, undone = [], 0
        for number, turn in enumerate(workload.turns):
            pass_time(turn.steps[0].gap_s)
            player.pending.extend(turn.steps)
            command = [*shlex.split(agent), *["--continue"] * (number > 0), turn.prompt]
            began, before = time.monotonic(), len(server.exchanges)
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
            turns.append(server.exchanges[before:])
            starts += [e.started - began for e in turns[-1][:1]]
            if player.pending:
                print(f"turn {number} stopped early: {(run.stdout + run.stderr)[-400:]}", file=sys.stderr)
                undone += len(player.pending)
                player.pending.clear()
        server.close()
    return _report(workload, player, turns) | {"undone_steps": undone, "start_ms": _median_ms(starts)}


def _report(workload: Workload, player: Player, turns: list[list[Exchange]]) -> Json:
    exchanges = [e for turn in turns for e in turn]
    kinds = Counter(e.kind for e in exchanges)
    bill: Counter[str] = Counter()
    for exchange in exchanges:
        bill.update(exchange.dollars)
    sizes = [e.tokens for e in exchanges if e.kind == "step"] or [0]
    gaps = [b.started - a.ended for turn in turns for a, b in pairwise(turn) if a.kind == b.kind == "step"]
    return {
        "dollars": round(sum(bill.values()), 2),
        "bill": {part: round(dollars, 2) for part, dollars in bill.items()},
        "steps": kinds["step"],
        "extra_calls": kinds["extra"],
        "summaries": kinds["summary"],
        "stalls": player.stalls,
        "mean_context": round(statistics.mean(sizes)),
        "peak_context": max(sizes),
        "rules_kept": [player.rules_kept(), len(workload.rules)],
        "notes_kept": [
            player.notes_kept(),
            sum(n not in workload.turns[-1].steps[-1].text for n in workload.notes),
        ],
        "thinking_kept": [sum(player.thinking_kept), len(player.thinking_kept)],
        "refused": dict(Counter(e.error[-60:] for e in exchanges if e.error)),
        "tool_errors": dict(Counter(player.tool_errors).most_common(3)),
        "step_ms": _median_ms(gaps),
    }


def _median_ms(seconds: list[float]) -> float:
    return round(1000 * statistics.median(seconds or [0]), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="+", type=Path, help="played one after another, as one conversation")
    parser.add_argument(
        "--agent", required=True, help="runs one turn; --continue and the prompt are appended"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--window", type=int, help="the server's context window, in place of the model's")
    print(json.dumps(replay(**vars(parser.parse_args()))))
