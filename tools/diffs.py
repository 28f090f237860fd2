"""Which lines differ, in time that stays bounded however large the change."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

CONTEXT_LINES = 3
MAX_ALIGNED_LINES = 2_000  # difflib is quadratic. Past this, lines are compared by position.


class Difference(NamedTuple):
    old: slice
    new: slice


class Diff(NamedTuple):
    text: str
    added: int
    removed: int


def differences(old: Sequence[str], new: Sequence[str]) -> list[Difference]:
    shorter = min(len(old), len(new))
    head = next((index for index in range(shorter) if old[index] != new[index]), shorter)
    tail = next((index for index in range(shorter - head) if old[~index] != new[~index]), shorter - head)
    spans = _spans(old[head : len(old) - tail], new[head : len(new) - tail])
    return [Difference(slice(head + a, head + b), slice(head + c, head + d)) for a, b, c, d in spans]


def _spans(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int, int]]:
    if max(len(old), len(new)) <= MAX_ALIGNED_LINES:
        from difflib import SequenceMatcher

        return [code[1:] for code in SequenceMatcher(None, old, new).get_opcodes() if code[0] != "equal"]
    if len(old) == len(new):
        return [(index, index + 1, index, index + 1) for index in range(len(old)) if old[index] != new[index]]
    return [(0, len(old), 0, len(new))]


def unified(name: str, before: str, after: str) -> Diff:
    old, new = _lines(before), _lines(after)
    changes = differences(old, new)
    out = [f"--- {name}\n+++ {name}\n"]
    for hunk in _hunks(changes):
        lead = min(CONTEXT_LINES, hunk[0].old.start)
        trail = min(CONTEXT_LINES, len(old) - hunk[-1].old.stop)
        done, end = hunk[0].old.start - lead, hunk[-1].old.stop + trail
        out.append(
            f"@@ -{_range(done, end)} +{_range(hunk[0].new.start - lead, hunk[-1].new.stop + trail)} @@\n"
        )
        for change in hunk:
            out += (f" {line}" for line in old[done : change.old.start])
            out += (f"-{line}" for line in old[change.old])
            out += (f"+{line}" for line in new[change.new])
            done = change.old.stop
        out += (f" {line}" for line in old[done:end])
    added = sum(change.new.stop - change.new.start for change in changes)
    return Diff("".join(out), added, removed=len(old) + added - len(new))


def _lines(text: str) -> list[str]:
    lines = io.StringIO(text, newline="\n").readlines()
    if lines and not text.endswith("\n"):
        lines[-1] += "\n\\ No newline at end of file\n"
    return lines


def _hunks(changes: list[Difference]) -> Iterator[list[Difference]]:
    hunk: list[Difference] = []
    for change in changes:
        if hunk and change.old.start - hunk[-1].old.stop > 2 * CONTEXT_LINES:
            yield hunk
            hunk = []
        hunk.append(change)
    if hunk:
        yield hunk


def _range(start: int, stop: int) -> str:
    return f"{start + (stop > start)},{stop - start}"
