"""Invents the shape of four hours of coding, so that the benchmark needs no recorded conversation."""

import math
import random

from bench.testbed.prompt import BYTES_PER_TOKEN
from bench.testbed.shape import CallShape, Shape, StepShape
from bench.testbed.workload import LARGEST_READ

SECONDS = 4 * 3600
REPLIES = 200
TURNS = 20
FILES_READ = 45
FILES_WRITTEN = 5
READS_AGAIN = 20
EDITS = 60
COMMANDS = 100
RESULT_TOKENS = 300_000  # At least.
LARGEST_OUTPUT = 25_000  # Characters: under the cap that agents put on a command's output.


def afternoon(seed: str) -> Shape:
    rng = random.Random(seed)
    turn_starts = _turn_starts(rng)
    turn_ends = {start - 1 for start in turn_starts} | {REPLIES - 1}
    steps = [_step(rng, index in turn_starts, index in turn_ends) for index in range(REPLIES)]
    working = [step for index, step in enumerate(steps) if index not in turn_ends]
    calls = _calls(rng)
    # Every working step makes a call, and some after the first make several.
    places = range(len(working))
    callers = sorted([*places, *rng.choices(places[1:], k=len(calls) - len(working))])
    for caller, call in zip(callers, calls, strict=True):
        working[caller].calls.append(call)
    _grow_results(calls)
    _name_files(rng, working)
    _add_pauses(rng, steps)
    return steps


def _around(rng: random.Random, median: float, spread: float = 0.8) -> int:
    """Sizes and waits are log-normal: mostly small, with a few very large."""
    return math.ceil(rng.lognormvariate(math.log(median), spread))


def _turn_starts(rng: random.Random) -> set[int]:
    """Even places only, so that each turn has a working step before its closing one."""
    return {0, *rng.sample(range(2, REPLIES, 2), TURNS - 1)}


def _step(rng: random.Random, opens_turn: bool, closes_turn: bool) -> StepShape:
    speaks, thinks = closes_turn or rng.random() < 0.5, rng.random() < 0.3
    return StepShape(
        gap_s=_around(rng, 6),
        user_chars=_around(rng, 250) if opens_turn else 0,
        text_chars=_around(rng, 900 if closes_turn else 110) if speaks else 0,
        thinking_chars=_around(rng, 600) if thinks else 0,
    )


def _calls(rng: random.Random) -> list[CallShape]:
    """In order. A read or write that opens a new file has its number; the others have none yet."""
    calls = [CallShape("read", file, 90, _around(rng, 6000)) for file in range(FILES_READ)]
    calls += [CallShape("write", FILES_READ + n, _around(rng, 3000), 80) for n in range(FILES_WRITTEN)]
    calls += [CallShape("read", None, 110, _around(rng, 2500)) for _ in range(READS_AGAIN)]
    calls += [CallShape("edit", None, _around(rng, 700), 150) for _ in range(EDITS)]
    calls += [CallShape("bash", None, _around(rng, 130), _around(rng, 1500, 1.3)) for _ in range(COMMANDS)]
    first, *others = calls  # A read leads, so that there is always a file to go back to.
    rng.shuffle(others)
    return [first, *others]


def _name_files(rng: random.Random, steps: list[StepShape]) -> None:
    """Edits and second reads go back to a file that is already open, most often a recent one."""
    opened: list[int] = []
    for step in steps:
        # The model cannot edit what it is only now reading or writing.
        known = list(opened)
        for call in step.calls:
            if call.file is not None:
                opened.append(call.file)
            elif call.kind != "bash":
                call.file = known[-min(len(known), _around(rng, 1.5, 1.2))]


def _grow_results(calls: list[CallShape]) -> None:
    """Scale first reads and command output until they alone come to RESULT_TOKENS."""
    growing = [
        call for call in calls if call.kind == "bash" or (call.kind == "read" and call.file is not None)
    ]
    while True:
        for call in growing:
            largest = LARGEST_READ if call.kind == "read" else LARGEST_OUTPUT
            call.result_chars = min(largest, math.ceil(call.result_chars * 1.02))
        if sum(call.result_chars for call in growing) >= RESULT_TOKENS * BYTES_PER_TOKEN:
            return


def _add_pauses(rng: random.Random, steps: list[StepShape]) -> None:
    """The time that the agent does not take is the user's, between turns."""
    prompted = [step for step in steps if step.user_chars]
    weights = [_around(rng, 100, 1.2) for _ in prompted]
    spare = SECONDS - sum(step.gap_s for step in steps)
    for step, weight in zip(prompted, weights, strict=True):
        step.gap_s += spare * weight / sum(weights)
