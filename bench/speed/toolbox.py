"""The tools, called in this process, and `@` completion in the terminal."""

import asyncio
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from bench.speed.figures import heading, in_turns, row, verdict
from bench.speed.rig import CLEAR_PROMPT, Rig, new_rig
from tools import ripgrep
from tools.base import Context
from tools.builtin import builtin_tools
from tools.workspace import Workspace

FILES = 100_000
_SEARCHES = [  # A call, and what asks the same of ripgrep.
    ("Grep", {"pattern": "handler_77777"}, ["-n", "handler_77777"]),
    ("Grep", {"pattern": "handler_7777", "glob": "*7.py"}, ["-n", "-g", "*7.py", "handler_7777"]),
    ("Grep", {"pattern": "handler"}, ["-n", "handler"]),
    ("Glob", {"pattern": "*_7777?.py"}, ["--files", "-g", "*_7777?.py"]),
    ("Glob", {"pattern": "**/part_7/*.py"}, ["--files", "-g", "**/part_7/*.py"]),
    ("Glob", {"pattern": "*.py"}, ["--files", "-g", "*.py"]),
]


class Tools:
    def __init__(self, rig: Rig, runner: asyncio.Runner) -> None:
        self._runner, self._tools = runner, {tool.name: tool for tool in builtin_tools()}
        self._workspace = Workspace(rig.project, rig.project, rig.project.with_name("store"), rig.env)

    def time(self, name: str, **arguments: object) -> float:
        tool, began = self._tools[name], time.perf_counter()
        self._runner.run(tool.run(tool.parse(arguments), Context(self._workspace, lambda text: None)))
        return 1000 * (time.perf_counter() - began)


@contextmanager
def _tools() -> Iterator[tuple[Rig, Tools]]:
    with new_rig() as rig, asyncio.Runner() as runner:
        yield rig, Tools(rig, runner)


def searching() -> None:
    heading(f"{FILES:,} files", "Foldline", "ripgrep")
    with _tools() as (rig, tools):
        _plant(rig.project)
        for name, arguments, options in _SEARCHES:
            rg = partial(rig.run, ripgrep.locate(), *options, ".")
            ours, bare = in_turns(9, partial(tools.time, name, **arguments), rg)
            note = f"{ours / bare:6.2f} x  {verdict(ours <= 1.2 * bare + 5, '1.2 x + 5 ms')}"
            row(f"{name} {' in '.join(arguments.values())}", ours, bare, note=note)
        _completing(rig)


def files_and_commands() -> None:
    heading("Tools, by lines in the file", "200,000", "20")
    with _tools() as (_, tools):
        rounds = [[_round(tools, f"{n}-{lines}.py", lines) for n in range(5)] for lines in (200_000, 20)]
    for label in rounds[0][0]:
        row(label, *(median(times[label] for times in size) for size in rounds))


def _round(tools: Tools, name: str, lines: int) -> dict[str, float]:
    content = "".join(f"value_{line} = compute({line})\n" for line in range(lines))
    return {
        "Write": tools.time("Write", file_path=name, content=content),
        "Read, from the start": tools.time("Read", file_path=name),
        "Read, the last line": tools.time("Read", file_path=name, offset=lines),
        "Edit": tools.time("Edit", file_path=name, old_string="compute(10)", new_string="10"),
        "Bash, printing them": tools.time("Bash", command=f"cat {name}"),
    }


def _plant(project: Path) -> None:
    subprocess.run(["git", "init", "--quiet"], cwd=project, check=True)
    (project / ".gitignore").write_text("build/\n*.pyc\n")
    for number in range(FILES):
        folder = project / f"package_{number // 1000}" / f"part_{number // 50 % 20}"
        if number % 50 == 0:
            folder.mkdir(parents=True)
        (folder / f"module_{number}.py").write_text(f"def handler_{number}(request):\n    return request\n")


def _completing(rig: Rig) -> None:
    with rig.settled() as terminal:
        row("@, the first time, which lists the files", terminal.time("@module_77777", "part_15/"))
        samples = []
        for number in range(12_345, FILES, 6_000):
            terminal.type(f"{CLEAR_PROMPT}@module_{number}x")  # Nothing matches until the x is deleted.
            terminal.pause(0.6)
            samples.append(terminal.time("\x7f", f"package_{number // 1000}/"))
        row("@, from a key to its matches", median(samples), note=verdict(median(samples) < 50, "50 ms"))
