"""What tokens cost, and what has been spent."""

from msgspec import Struct, field

from compaction.records import Reply, Spend, Usage

WRITE_5M = 1.25  # Times the price of input.
WRITE_1H = 2.0
_SEARCH = 0.01


class Prices(Struct, frozen=True):
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    long_prompt: int = 0  # Past this size, the whole request costs five times as much.

    @property
    def rewrite(self) -> float:
        """What writing a token to the cache again costs, beyond reading it."""
        return WRITE_5M * self.input - self.cache_read

    def itemise(self, usage: Usage) -> dict[str, float]:
        scale = 5e-6 if 0 < self.long_prompt < usage.prompt else 1e-6
        parts = {
            "input": scale * self.input * usage.uncached,
            "cache reads": scale * self.cache_read * usage.cache_read,
            "cache writes": scale * self.input * (WRITE_5M * usage.written_5m + WRITE_1H * usage.written_1h),
            "output": scale * self.output * usage.output,
            "searches": _SEARCH * usage.searches,
        }
        return {kind: round(dollars, 8) for kind, dollars in parts.items() if dollars}


TYPICAL = Prices(input=1, output=5, cache_read=0.1)  # For weighing edits only; never shown as a price.


class Spending(Struct):
    usage: Usage = field(default_factory=Usage)
    by_purpose: dict[str, float] = field(default_factory=dict)
    by_kind: dict[str, float] = field(default_factory=dict)
    unpriced: bool = False

    @property
    def dollars(self) -> float | None:
        return None if self.unpriced else sum(self.by_purpose.values())

    def add(self, record: Reply | Spend) -> None:
        self.usage += record.usage
        if record.dollars is None:
            self.unpriced |= record.usage != Usage()
            return
        purpose = record.purpose if isinstance(record, Spend) else "replies"
        for kind, dollars in record.dollars.items():
            self.by_kind[kind] = self.by_kind.get(kind, 0) + dollars
            self.by_purpose[purpose] = self.by_purpose.get(purpose, 0) + dollars
