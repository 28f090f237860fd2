"""Taking figures side by side, and printing them."""

from collections.abc import Callable, Sequence
from statistics import median


def in_turns(rounds: int, *measures: Callable[[], float]) -> list[float]:
    """The median of each. They take turns, so that a noisy minute falls on all alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(column) for column in zip(*samples, strict=True)]


def percentile(samples: Sequence[float], share: float) -> float:
    return sorted(samples)[int(share * len(samples))]


def heading(title: str, *columns: str) -> None:
    print()
    _print(title, *columns)


def row(label: str, *figures: float, unit: str = "ms", note: str = "") -> None:
    _print(f"  {label}", *(f"{figure:,.{int(figure < 100)}f} {unit}" for figure in figures), note=note)


def compared(label: str, figure: float, other: float, most: float | None = None, unit: str = "ms") -> None:
    """`most` is the target for the first figure over the second."""
    ratio = figure / other
    target = "" if most is None else verdict(ratio <= most, f"{most:g} x")
    row(label, figure, other, unit=unit, note=f"{ratio:6.2f} x  {target}")


def verdict(met: bool, target: str) -> str:
    return f"{'met' if met else 'MISSED'}: {target}"


def _print(label: str, *cells: str, note: str = "") -> None:
    print(f"{label:<48}{''.join(f'{cell:>13}' for cell in cells)}  {note}".rstrip(), flush=True)
