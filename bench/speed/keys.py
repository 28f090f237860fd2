"""From a key to the screen, while Foldline is busy with something else."""

import random
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from bench.speed import transcripts
from bench.speed.figures import compared, heading, in_turns, percentile, row, verdict
from bench.speed.rig import CLEAR_PROMPT, LAST_WORD, OURS, Rig, new_rig
from bench.speed.terminal import Terminal
from bench.testbed import Reply, say

_BLOCK = "".join(
    f"def f{n}(a: int, b='x') -> int:\n    return sum(range(a + {n}))  # note\n" for n in range(500)
)
_PAGE_UP, _PAGE_DOWN = "\x1b[5~", "\x1b[6~"
_KEYS_A_LINE = 40


def while_busy() -> None:
    heading("From a key to the screen", "median", "99th", "worst")
    for label, rounds, measure in (
        ("at rest", 1, _at_rest),
        ("while the SDK loads", 8, _loading),
        ("while a 1,000-line block streams", 2, _streaming),
        ("during a compaction", 3, _compacting),
    ):
        samples = []
        for _ in range(rounds):
            with new_rig() as rig:
                samples += measure(rig)
        middle, high = median(samples), percentile(samples, 0.99)
        note = f"{verdict(middle < 16 and high < 50, '16 and 50 ms')} ({len(samples)} keys)"
        row(label, middle, high, max(samples), note=note)


def long_scrollback() -> None:
    heading("Messages in the scrollback", "10,000", "10")
    with new_rig() as long, new_rig() as short:
        transcripts.talked(long, 10_000)
        transcripts.talked(short, 10)
        with long.settled(OURS, "-c") as first, short.settled(OURS, "-c") as second:
            for label, measure in {"typing": _one_key, "scrolling a page": _one_page}.items():
                slow, quick = in_turns(_KEYS_A_LINE, partial(measure, first), partial(measure, second))
                compared(label, slow, quick, 1.2)


def _one_key(terminal: Terminal) -> float:
    terminal.pause(0.03)
    return terminal.time_a_key()


def _one_page(terminal: Terminal) -> float:
    terminal.type(_PAGE_DOWN)
    terminal.pause(0.05)
    taken = terminal.time(_PAGE_UP, "▐")  # The thumb shows once the end is out of view.
    terminal.pause(0.05)
    return taken


def _typing(terminal: Terminal, goes_on: Callable[[], bool]) -> list[float]:
    rng, samples = random.Random(0), list[float]()
    while goes_on():
        samples.append(terminal.time_a_key())
        terminal.pause(rng.uniform(0.02, 0.05))
        if len(samples) % _KEYS_A_LINE == 0:
            terminal.type(CLEAR_PROMPT)
            terminal.pause(0.05)
    return samples


def _for(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


def _at_rest(rig: Rig) -> list[float]:
    with rig.settled() as terminal:
        return _typing(terminal, _for(5))


def _loading(rig: Rig) -> list[float]:
    with rig.open() as terminal:
        terminal.time_to_typing()
        return _typing(terminal, _for(2))


def _streaming(rig: Rig) -> list[float]:
    """From the moment that the first prompt is sent, so the tokenizer's and the lexer's loading count too."""
    rig.script.add(Reply([say(f"```python\n{_BLOCK}```\n{LAST_WORD}")], pace=0.02))
    with rig.settled() as terminal:
        terminal.type("Write it.\r")
        return _typing(terminal, _for(7))


def _compacting(rig: Rig) -> list[float]:
    transcripts.worked(rig, 2)
    rig.script.summary = Reply([say(f"<summary>{'The handlers are in order. ' * 200}</summary>")], pace=0.05)
    with rig.settled(OURS, "-c") as terminal:
        terminal.type("/compact \r")
        samples = _typing(terminal, _for(4))
    assert [exchange.kind for exchange in rig.server.exchanges] == ["summary"]
    return samples
