"""The project that the demo works on: a small bookkeeping program with three real bugs, and a year of data."""

import csv
import random
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

_SOURCES = {
    "AGENTS.md": "Run the tests with `python3 -m unittest`.\n",
    "tally/__init__.py": "",
    "tally/money.py": '''\
from decimal import Decimal, InvalidOperation


def parse(text):
    """An amount as the bank writes it."""
    try:
        return Decimal(text)
    except InvalidOperation:
        return Decimal(0)
''',
    "tally/statement.py": '''\
import csv
from pathlib import Path

from tally.money import parse

MONTHS = sorted(Path("statements").glob("*.csv"))


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def payments(path):
    unique = {(row["date"], row["payee"], row["amount"]): row for row in rows(path)}
    return [(row["date"], row["payee"], parse(row["amount"])) for row in unique.values()]


def drift(path):
    """How far our total for the month is from the bank's."""
    opening, *_, closing = (parse(row["balance"]) for row in rows(path))
    return sum(amount for _, _, amount in payments(path)) - (closing - opening)
''',
    "tally/__main__.py": """\
from tally.statement import MONTHS, payments

for month in MONTHS:
    for date, payee, amount in payments(month):
        print(f"{date}  {payee:<24}{amount:>10}")
""",
    "tests/__init__.py": "",
    "tests/test_balances.py": """\
import unittest

from tally.statement import MONTHS, drift


class Balances(unittest.TestCase):
    def test_every_month_agrees_with_the_bank(self):
        wrong = [f"{month.stem} by {drift(month)}" for month in MONTHS if drift(month)]
        self.assertFalse(wrong)
""",
}
_PAYEES = ("Corner Grocer", "Metro Transit", "Harbour Coffee", "City Water", "Book Cellar", "Fuel Stop")
_PAYMENTS_A_MONTH = 64
_MONTHS_WITH_TWINS = (3, 8)
_MONTHS_WITH_REFUNDS = (5, 11)


class Payment(NamedTuple):
    date: str
    payee: str
    written: str  # As the bank writes the amount.
    amount: Decimal


def statement(month: int) -> str:
    return f"statements/2026-{month:02}.csv"


def payments(month: int) -> Iterator[Payment]:
    chance = random.Random(month)
    salary = Decimal("2850.00") + month
    yield Payment(f"2026-{month:02}-01", "Salary", f"{salary:,}", salary)
    for number in range(_PAYMENTS_A_MONTH):
        date, amount = (
            f"2026-{month:02}-{2 + number // 3:02}",
            Decimal(chance.randrange(150, 8000)).scaleb(-2),
        )
        payment = Payment(date, chance.choice(_PAYEES), f"-{amount}", -amount)
        yield payment
        if number == 20 and month in _MONTHS_WITH_TWINS:
            yield payment
        if number == 40 and month in _MONTHS_WITH_REFUNDS:
            yield Payment(date, payment.payee, f"{amount} CR", amount)


def lay_out(root: Path) -> None:
    for folder in ("tally", "tests", "statements"):
        (root / folder).mkdir(parents=True)
    for name, source in _SOURCES.items():
        (root / name).write_text(source)
    balance = Decimal("640.00")
    for month in range(1, 13):
        rows = [("date", "payee", "amount", "balance"), (f"2026-{month:02}-01", "Opening", "0", str(balance))]
        for payment in payments(month):
            balance += payment.amount
            rows.append((payment.date, payment.payee, payment.written, str(balance)))
        with (root / statement(month)).open("w") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
