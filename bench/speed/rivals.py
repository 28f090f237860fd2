"""Starting, stepping and resuming, beside pi."""

from functools import partial
from statistics import median

from bench.speed.figures import compared, heading, in_turns, row
from bench.speed.rig import BARE_TEXTUAL, LAST_WORD, OURS, Program, Rig, new_rig

ROUNDS = 15
STEPS = 600


def openings(*runs: tuple[Rig, Program, list[str]], shown: str = "") -> tuple[list[float], list[float]]:
    """For each, the milliseconds until typing shows, and the megabytes once all has loaded."""

    def time(rig: Rig, program: Program, arguments: list[str]) -> float:
        with rig.open(program, *arguments) as terminal:
            return terminal.time_to_typing(shown)

    memory = []
    for rig, program, arguments in runs:
        time(rig, program, arguments)  # A first start fills caches.
        with rig.settled(program, *arguments) as terminal:
            memory.append(terminal.megabytes())
    return in_turns(ROUNDS, *(partial(time, *run) for run in runs)), memory


def start(pi: Program | None) -> None:
    with new_rig() as rig:
        with_option = Program([*OURS.command, "--effort", "high"])
        programs = filter(None, [BARE_TEXTUAL, with_option, OURS, pi])
        (bare, parsed, *times), (_, _, *memory) = openings(*((rig, program, []) for program in programs))
    heading("Starting", "Foldline", "pi" if pi else "")
    _beside("until typing shows", times, 0.8)
    _beside("the same, given an option", [parsed, *times[1:]], 0.8)
    _beside("memory", memory, 1, "MB")
    compared("until typing shows, beside a bare Textual app", times[0], bare)


def conversation(pi: Program | None) -> None:
    heading(f"{STEPS} steps of four small reads", "Foldline", "pi" if pi else "")
    with new_rig() as ours, new_rig() as theirs:
        runs = [(ours, OURS), *([(theirs, pi)] if pi else [])]
        steps = [median(rig.work_on_screen(program, STEPS)) for rig, program in runs]
        _beside("from a reply's end to the next request", steps, 0.5)
        times, memory = openings(*((rig, program, ["-c"]) for rig, program in runs), shown=LAST_WORD)
    _beside("resume, until history and typing show", times, 0.6)
    _beside("memory after resume", memory, 1, "MB")


def _beside(label: str, figures: list[float], most: float, unit: str = "ms") -> None:
    ours, *theirs = figures
    if theirs:
        compared(label, ours, theirs[0], most, unit)
    else:
        row(label, ours, unit=unit)
