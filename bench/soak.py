"""One long conversation with the installed command, through every kind of fault and many a `kill -9`.

The seed fixes the model's choices and the plan of kills. Where exactly a kill lands is up to the scheduler.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from os import environ
from pathlib import Path

from bench.soak_model import INJECTED, FaultyModel, furnish
from bench.testbed import Server

KEY = "sk-dummy-soak-0123456789"
SETTINGS = 'model = "claude-opus-5-5"\npermission_mode = "bypassPermissions"\nsilence_seconds = 0.5\n'
WINDOW = 30_000  # The server's. Foldline has to learn it.
UNBROKEN_SHARE = 0.25  # Of the steps: the last run, in which a leak would show.
STUCK_SECONDS = 120
MOST_GROWTH = 1.15
SAMPLES = 20


class Stuck(Exception):
    pass


@dataclass
class Report:
    steps: int = 0
    kills: int = 0
    runs: int = 0
    records: int = 0
    commands: int = 0
    log_bytes: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    layers: Counter[str] = field(default_factory=Counter)
    at_kills: list[int] = field(default_factory=list)  # Resident kilobytes.
    unbroken: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Soak:
    def __init__(self, folder: Path, model: FaultyModel, server: Server, seed: int, seconds: float) -> None:
        self._folder, self._model, self._server = folder, model, server
        self._project, self._home = folder / "project", folder / "home"
        self._rng, self._deadline = random.Random(seed), time.monotonic() + seconds
        self._announced: set[int] = set()  # Hashes of the records that a run said it had written.
        self.report = Report()
        self._project.mkdir()
        self._home.mkdir()
        (self._home / "settings.toml").write_text(SETTINGS)
        furnish(self._project)

    def play(self, steps: int, kills: int) -> None:
        model, rng = self._model, self._rng
        self._run()
        for target in sorted(rng.choices(range(1, round(steps * (1 - UNBROKEN_SHARE))), k=kills)):
            model.answer_from = sys.maxsize
            while not self._run(kill_at=max(target, model.steps + 1)):
                pass
            if rng.random() < 0.15:
                self._harm_the_log()
        model.answer_from, model.calm = max(steps, model.steps + round(steps * UNBROKEN_SHARE)), True
        while model.steps < model.answer_from:
            self._run(sample_every=max(1, (model.answer_from - model.steps) // SAMPLES))

    def audit(self) -> None:
        report, log = self.report, self._log.read_bytes()
        lines = [line for line in log.split(b"\n") if line.endswith(b"}")]
        records = [json.loads(line) for line in lines]
        blocks = [block for record in records for block in record.get("blocks", [])]
        asked = {int(block["input"]["command"].split()[1]) for block in blocks if block.get("name") == "Bash"}
        ran = Counter(map(int, (self._project / "ran").read_text().split()))
        answered = Counter(record["call"] for record in records if record["type"] == "tool_result")
        refused = {exchange.error for exchange in self._server.exchanges if exchange.error}
        found = {
            "records lost": self._announced - set(map(hash, lines)),
            "commands run twice": [number for number, times in ran.items() if times > 1],
            "commands run unrecorded": ran.keys() - asked,
            "commands run from a void reply": ran.keys() & self._model.forbidden,
            "calls without one result": [b for b in blocks if b["type"] == "call" and answered[b["id"]] != 1],
            "invalid requests": [e for e in refused if INJECTED not in e and "too long" not in e],
            "copies of the key": [KEY] * log.count(KEY.encode()),
            "series of growing memory": [
                s for s in (report.at_kills, report.unbroken) if _growth(s) > MOST_GROWTH
            ],
        }
        report.problems += [
            f"{len(cases)} {name}: {list(cases)[:3]}" for name, cases in found.items() if cases
        ]
        report.steps, report.records, report.commands = self._model.steps, len(records), len(ran)
        report.log_bytes = len(log)
        report.faults += self._model.faults
        report.layers.update(layer for record in records for layer in record.get("layers", []))

    @property
    def _log(self) -> Path:
        return next(self._home.glob("conversations/*/*.jsonl"))

    def _harm_the_log(self) -> None:
        kind = self._rng.choice(["torn line", "NUL bytes", "full disk"])
        self.report.faults[kind] += 1
        if kind == "full disk":
            self._run(room=self._rng.randrange(5_000))
            return
        with self._log.open("ab") as log:
            log.write(b'{"type":"reply","id":' if kind == "torn line" else b"\0" * 4096)

    def _run(self, kill_at: int | None = None, sample_every: int = 0, room: int | None = None) -> bool:
        """One process. True if it was killed."""
        report = self.report
        command = [str(Path(sys.executable).with_name("foldline")), "-p", f"Go on, part {report.runs}."]
        command += ["--output-format", "stream-json", *["--continue"] * bool(report.runs)]
        if room is not None:
            blocks = (self._log.stat().st_size + room) // 512
            command = ["sh", "-c", f'ulimit -f {blocks}; exec "$@"', "sh", *command]
        report.runs += 1
        environment = {
            "PATH": environ["PATH"],
            "HOME": str(self._home),
            "FOLDLINE_HOME": str(self._home),
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self._server.url,
        }
        output = self._folder / "output"
        with output.open("wb") as file:
            process = subprocess.Popen(
                command,
                cwd=self._project,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        try:
            killed = self._watch(process, kill_at, sample_every)
        finally:
            process.kill()
            process.wait()
        printed = output.read_bytes().split(b"\n")[:-1]
        self._announced |= {hash(line) for line in printed if b'","id":' in line[:40]}
        report.kills += killed
        ending = b"\n".join(printed[-2:]).decode(errors="replace")
        excused = "The model declined" in ending or "kept being cut" in ending or room is not None
        if not killed and process.returncode and not excused:
            raise Stuck(f"run {report.runs} ended with {process.returncode}: {ending[-500:]}")
        return killed

    def _watch(self, process: subprocess.Popen[bytes], kill_at: int | None, sample_every: int) -> bool:
        model, report = self._model, self.report
        if kill_at and self._rng.random() < 0.1:  # While it starts and resumes.
            time.sleep(self._rng.uniform(0.1, 1))
            return process.poll() is None
        first = seen = model.steps
        moved = time.monotonic()
        while process.poll() is None:
            time.sleep(0.005)
            if model.steps != seen:
                if sample_every and model.steps // sample_every > seen // sample_every:
                    report.unbroken += _resident(process)
                seen, moved = model.steps, time.monotonic()
            if time.monotonic() > min(moved + STUCK_SECONDS, self._deadline):
                raise Stuck(f"run {report.runs} was still at step {seen} when time ran out")
            if kill_at and seen >= kill_at:
                report.at_kills += _resident(process) if seen - first >= 20 else []  # Once it has loaded all.
                time.sleep(self._rng.uniform(0, 0.03))
                return process.poll() is None
        return False


def _resident(process: subprocess.Popen[bytes]) -> list[int]:
    listed = subprocess.run(["ps", "-o", "rss=", "-p", str(process.pid)], capture_output=True, check=False)
    return [size for size in map(int, listed.stdout.split()) if size]


def _thirds(samples: list[int]) -> tuple[float, float]:
    third = max(1, len(samples) // 3)
    return statistics.median(samples[:third] or [1]), statistics.median(samples[-third:] or [1])


def _growth(samples: list[int]) -> float:
    early, late = _thirds(samples)
    return late / early


def soak(steps: int, kills: int, seed: int, seconds: float) -> Report:
    model = FaultyModel(seed)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        Server(model, WINDOW, keep_requests=False) as server,
    ):
        run = Soak(Path(folder), model, server, seed, seconds)
        try:
            run.play(steps, kills)
        except Stuck as stuck:
            run.report.problems.append(f"stuck: {stuck}")
        run.audit()
    return run.report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("steps", 10_000), ("kills", 100), ("seed", 1), ("minutes", 60)):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default {default}")
    options, began = parser.parse_args(), time.monotonic()
    report = soak(options.steps, options.kills, options.seed, 60 * options.minutes)
    print(
        f"{report.steps:,} steps, {report.kills} kills, {report.runs} runs, {time.monotonic() - began:.0f} s"
    )
    print(f"{report.records:,} records, {report.log_bytes / 1e6:.1f} MB; {report.commands:,} commands run")
    for title, counts in (("faults", report.faults), ("layers", report.layers)):
        print(f"{counts.total():,} {title}:", ", ".join(f"{name} {n}" for name, n in counts.most_common()))
    for title, samples in (("at the kills", report.at_kills), ("in the last run", report.unbroken)):
        early, late = _thirds(samples)
        print(f"memory {title}: {early / 1024:.0f} MB in the first third, {late / 1024:.0f} MB in the last")
    print("\n".join(report.problems) or "Nothing stuck, lost, run twice or leaked.")
    return bool(report.problems)


if __name__ == "__main__":
    sys.exit(main())
