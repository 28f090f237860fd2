"""What a replay cost, and what the model could still see."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from bench.testbed.player import Player
from bench.testbed.server import Exchange
from bench.testbed.workload import Workload


class Kept(NamedTuple):
    kept: int
    total: int


@dataclass(frozen=True)
class PlayedTurn:
    launched: float  # When the agent's process was started, on the monotonic clock.
    exchanges: list[Exchange]
    undone_steps: int


@dataclass(frozen=True)
class Report:
    dollars: float
    bill: dict[str, float]  # By what was paid for: read, write, uncached, output.
    steps: int
    extra_calls: int  # Spent fetching what was no longer in context.
    summaries: int
    stalls: int  # Summaries that the agent stood and waited for.
    mean_context: int
    peak_context: int
    rules_kept: Kept  # The user's rules that are verbatim in the last request.
    notes_kept: Kept  # The model's remarks that are in the last request, or reached it through summaries.
    thinking_kept: Kept  # Thinking blocks that came back in the next request.
    verbatim_floor: int | None  # See VerbatimMeter. None when nothing was ever left out.
    refused: dict[str, int]
    tool_errors: dict[str, int]
    step_ms: float  # Median time from a reply to the next request.
    undone_steps: int
    start_ms: float  # Median time from process start to the first request.
    contexts: list[int]  # The size of each step's request, in order.


def report_on(workload: Workload, player: Player, turns: list[PlayedTurn], floor: int | None) -> Report:
    exchanges = [exchange for turn in turns for exchange in turn.exchanges]
    kinds = Counter(exchange.kind for exchange in exchanges)
    bill: dict[str, float] = defaultdict(float)
    for exchange in exchanges:
        for part, dollars in exchange.dollars.items():
            bill[part] += dollars
    contexts = [exchange.tokens for exchange in exchanges if exchange.kind == "step"]
    between_steps = [
        later.started - earlier.ended
        for turn in turns
        for earlier, later in pairwise(turn.exchanges)
        if earlier.kind == later.kind == "step"
    ]
    last_words = workload.turns[-1].steps[-1].text  # No request comes after them to hold them.
    unplayed = workload.turns[len(turns) :]
    return Report(
        dollars=round(sum(bill.values()), 2),
        bill={part: round(dollars, 2) for part, dollars in bill.items()},
        steps=kinds["step"],
        extra_calls=kinds["extra"],
        summaries=kinds["summary"],
        stalls=player.stalls,
        mean_context=round(statistics.mean(contexts or [0])),
        peak_context=max(contexts, default=0),
        rules_kept=Kept(player.rules_kept(), len(workload.rules)),
        notes_kept=Kept(player.notes_kept(), sum(note not in last_words for note in workload.notes)),
        thinking_kept=Kept(sum(player.thinking_kept), len(player.thinking_kept)),
        verbatim_floor=floor,
        refused=dict(Counter(exchange.error[-60:] for exchange in exchanges if exchange.error)),
        tool_errors=dict(Counter(player.tool_errors).most_common(3)),
        step_ms=_median_ms(between_steps),
        undone_steps=sum(turn.undone_steps for turn in turns) + sum(len(turn.steps) for turn in unplayed),
        start_ms=_median_ms([turn.exchanges[0].started - turn.launched for turn in turns if turn.exchanges]),
        contexts=contexts,
    )


def _median_ms(seconds: list[float]) -> float:
    return round(1000 * statistics.median(seconds or [0]), 1)
