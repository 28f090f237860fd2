"""What must not grow with a conversation's length, and the commands that may."""

import shutil
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from bench.bills import FOLDLINE
from bench.speed import transcripts
from bench.speed.figures import compared, heading, in_turns, row, verdict
from bench.speed.rig import LAST_WORD, OURS, Rig, new_rig
from bench.speed.rivals import openings
from bench.speed.terminal import Terminal

STEPS = 5_000
_AROUND = 50  # Steps on each side of the one in question.
_ESCAPE = "\x1b[27u"  # A bare escape is held back, in case a sequence follows.
_COMMANDS = {  # What each shows when it is done, and the keys that then close it.
    "/context": ("The next request", _ESCAPE),
    "/context, with its chart": ("since ", _ESCAPE),
    f"/recall {transcripts.RARE_WORD}": ("(Read", _ESCAPE),
    "/rewind": ("enter choose", _ESCAPE),
    "/uncompact": ("enter do it", _ESCAPE),
    "/cost": ("Cost so far", ""),
    "/export": ("Saved to", ""),
    "/fork": ("This is a fork", ""),
}


def steps() -> None:
    heading("From a reply's end to the next request", f"step {STEPS:,}", f"step {_AROUND}")
    for label, work in {"on screen": Rig.work_on_screen, "headless": Rig.work_headless}.items():
        with new_rig() as rig:
            times = work(rig, OURS, STEPS + _AROUND)
        compared(label, median(times[-2 * _AROUND :]), median(times[: 2 * _AROUND]), 1.2)


def large_transcript() -> None:
    with new_rig() as large, new_rig() as small:
        size = transcripts.worked(large, transcripts.TURNS_IN_250_MB).stat().st_size
        other = transcripts.worked(small, 2).stat().st_size
        heading("A long transcript", f"{size / 1e6:.0f} MB", f"{other / 1e6:.1f} MB")
        (slow, quick), (heavy, light) = openings(
            (large, OURS, ["-c"]), (small, OURS, ["-c"]), shown=LAST_WORD
        )
        compared("resume, until history and typing show", slow, quick, 1.5)
        compared("memory after resume", heavy, light, 1.5, "MB")
        with large.settled(OURS, "-c") as first, small.settled(OURS, "-c") as second:
            for label, (shown, closing) in _COMMANDS.items():
                times = [_time_command(t, label.partition(",")[0], shown, closing) for t in (first, second)]
                note = verdict(times[0] < 1_000, "1 s") if label.startswith("/recall") else ""
                row(label, *times, note=note)


def many_conversations() -> None:
    heading("Many conversations", "1,000", "10")
    with new_rig() as many, new_rig() as few:
        for rig, number in ((many, 1_000), (few, 10)):
            path = transcripts.talked(rig, 10)
            for copy in range(number - 1):
                shutil.copy(path, path.with_stem(f"{copy:012x}"))
        with many.settled() as first, few.settled() as second:
            pickers = (partial(_time_command, t, "/resume", "enter choose", _ESCAPE) for t in (first, second))
            slow, quick = in_turns(7, *pickers)
            compared("the picker opens", slow, quick, 1.2)
        row("foldline conversations", *in_turns(3, *(_running(rig, "conversations") for rig in (many, few))))


def command_line() -> None:
    with new_rig() as rig:
        heading("Importing", "20,000", "20")
        files = (transcripts.foreign(rig.project / f"{number}.jsonl", number) for number in (20_000, 20))
        row("messages of 2.7 kB", *in_turns(1, *(_running(rig, "import", str(file)) for file in files)))

        heading("The command line")
        for option in ("--version", "--help"):
            row(option, *in_turns(5, _running(rig, option)))
        row("doctor", *in_turns(3, _running(rig, "doctor")))
        runs = [_headless(rig) for _ in range(5)]
        row("headless, from the start to the first request", median(before for before, _ in runs))
        row("headless, from the last reply to the exit", median(after for _, after in runs))


def _time_command(terminal: Terminal, command: str, shown: str, closing: str) -> float:
    terminal.type(f"{command} ")
    terminal.pause(0.3)
    taken = terminal.time("\r", shown)
    terminal.pause(0.3 + taken / 1000)
    terminal.type(closing)
    terminal.pause(0.3)
    return taken


def _running(rig: Rig, *arguments: str) -> Callable[[], float]:
    return partial(rig.run, str(FOLDLINE), *arguments)


def _headless(rig: Rig) -> tuple[float, float]:
    began = time.monotonic()
    rig.run(*OURS.command, "-p", "Hello.")
    exchange = rig.server.exchanges[-1]
    return 1000 * (exchange.started - began), 1000 * (time.monotonic() - exchange.ended)
