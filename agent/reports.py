"""The figures that a front end shows. All of them come from the view, so they cannot disagree."""

from typing import Literal, get_args

from msgspec import Struct

from compaction.items import Item
from compaction.records import Prompt, Result, Usage
from compaction.situation import Situation
from compaction.view import View

Kind = Literal["instructions", "your words", "summaries", "tool results", "the rest"]


class Gauge(Struct, frozen=True):
    tokens: int
    by_kind: dict[Kind, int]
    window: int
    folds_at: int
    reserve: int
    estimated: bool
    summarising: bool
    cache_until: float  # On the wall clock; 0 when nothing is cached.
    dollars: float | None


class Bill(Struct, frozen=True):
    dollars: float | None
    by_kind: dict[str, float]
    by_purpose: dict[str, float]
    usage: Usage
    cache_hit_rate: float


def kind_of(item: Item) -> Kind:
    if isinstance(item.record, Result) or item.topic.startswith("file:"):
        return "tool results"
    if isinstance(item.record, Prompt):
        return "your words"
    if item.standing:
        return "instructions"
    return "summaries" if item.topic in ("summary", "ledger", "gap") else "the rest"


def gauge(situation: Situation, setup_size: int, streamed: int, summarising: bool, priced: bool) -> Gauge:
    view = situation.view
    by_kind: dict[Kind, int] = dict.fromkeys(get_args(Kind), 0)
    by_kind["instructions"], by_kind["the rest"] = setup_size, streamed
    for item in view.items:
        by_kind[kind_of(item)] += item.size
    longest = max(view.cache.live(situation.now), key=lambda entry: entry.length, default=None)
    return Gauge(
        tokens=sum(by_kind.values()),
        by_kind=by_kind,
        window=situation.window,
        folds_at=situation.folds_at,
        reserve=situation.reserve,
        estimated=bool(streamed) or not view.setup_measured or not all(item.measured for item in view.items),
        summarising=summarising,
        cache_until=longest.expires if longest else 0,
        dollars=view.spending.dollars if priced or view.steps else None,
    )


def bill(view: View) -> Bill:
    spending, usage = view.spending, view.spending.usage
    return Bill(
        spending.dollars,
        spending.by_kind,
        spending.by_purpose,
        usage,
        usage.cache_read / max(1, usage.prompt),
    )
