"""What the demo's model says. Only its words are scripted: the tools run, and the layers decide for themselves."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any, NamedTuple

from foldline.demo.project import payments, statement

PROMPT = "Our monthly totals don't match the bank's. Find out why and fix it. Never edit the statements."
GOAL = "Goal: make every month's total agree with the bank's."


class Call(NamedTuple):
    name: str
    input: dict[str, Any]


class Step:
    def __init__(self, text: str, *calls: Call, learnt: str = "") -> None:
        self.text, self.calls = text, calls
        self.learnt = learnt  # What a summary written after this step says of it.


def _call(name: str, **input: Any) -> Call:
    return Call(name, input)


def _read(month: int) -> Call:
    return _call("Read", file_path=statement(month))


def _edit(path: str, old: str, new: str) -> Call:
    return _call("Edit", file_path=path, old_string=old, new_string=new)


def _todos(done: int) -> Call:
    tasks = ("Reproduce the mismatch", "Fix each cause", "Add a regression test")
    statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(tasks)
    return _call(
        "TodoWrite", todos=[{"content": c, "status": s} for c, s in zip(tasks, statuses, strict=False)]
    )


def _regression_test() -> str:
    months = (1, 2, 3, 4, 5, 6, 8, 11)
    table = "".join(
        f'    ("{payment.date}", "{payment.written}", "{payment.amount}"),\n'
        for month in months
        for payment in payments(month)
    )
    return f"""\
import unittest

from tally.money import parse

AMOUNTS = [
{table}]


class Amounts(unittest.TestCase):
    def test_each_is_read_as_the_bank_means_it(self):
        for date, written, meant in AMOUNTS:
            self.assertEqual(str(parse(written)), meant, date)
"""


_TEST = _call("Bash", command="python3 -m unittest")
_TRY = """\
- `/context` lists what the model is sent now. Pin, drop or restore any of it.
- `/compact` folds the rest, and `/uncompact` takes that back.
- `/recall Salary` searches everything that has left the context."""


def steps() -> Iterator[Step]:
    yield Step("I'll reproduce it first.", _todos(0), _TEST)
    yield Step("Every month is out. Rounding, perhaps?", _call("Grep", pattern=r"float\(|round\("))
    yield Step(
        "No floats anywhere. I'll read the code.",
        _call("Read", file_path="tally/money.py"),
        _call("Read", file_path="tally/statement.py"),
        learnt="Findings: nothing uses floats, so it is not rounding.",
    )
    yield Step("Now what it makes of the whole year.", _call("Bash", command="python3 -m tally"))
    yield Step("The salary comes out as 0. Here is how the bank writes it.", _todos(1), _read(1))
    yield Step(
        "`2,851.00` has a comma, and `parse` turns whatever it cannot read into zero.",
        _edit("tally/money.py", "Decimal(text)", 'Decimal(text.replace(",", ""))'),
        _TEST,
        learnt="Done: `parse` in tally/money.py accepts thousands separators.",
    )
    yield Step("Four months are left. March first.", _read(3))
    yield Step("Two identical payments on one day. Is August the same?", _read(8))
    yield Step(
        "It is. The balance moves twice, so both are real, and `payments` drops one as a duplicate.",
        _edit(
            "tally/statement.py",
            """    unique = {(row["date"], row["payee"], row["amount"]): row for row in rows(path)}
    return [(row["date"], row["payee"], parse(row["amount"])) for row in unique.values()]""",
            """    return [(row["date"], row["payee"], parse(row["amount"])) for row in rows(path)]""",
        ),
        _TEST,
        learnt="Done: `payments` in tally/statement.py keeps identical rows, as March and August have real ones.",
    )
    yield Step("That leaves May and November.", _read(5), _read(11))
    yield Step("Each has a refund marked `CR`. For comparison, two months that agree.", _read(2), _read(4))
    yield Step("Neither has one. Does the bank use other marks?", _call("Grep", pattern=r"\d (DR|OD),"))
    yield Step(
        "None. I'll accept `CR`, and let anything else fail loudly.",
        _edit(
            "tally/money.py",
            """    try:
        return Decimal(text.replace(",", ""))
    except InvalidOperation:
        return Decimal(0)""",
            """    return Decimal(text.replace(",", "").removesuffix(" CR"))""",
        ),
        _edit("tally/money.py", "Decimal, InvalidOperation", "Decimal"),
        learnt="Done: `parse` accepts refunds marked `CR`, and raises on anything that it cannot read.",
    )
    yield Step("", _TEST, _todos(2))
    yield Step(
        "All twelve agree. I'll pin the awkward months in a test, and look over the last quarter.",
        _call("Write", file_path="tests/test_amounts.py", content=_regression_test()),
        *map(_read, (9, 10, 12)),
        learnt="Done: all twelve months agree, and tests/test_amounts.py pins eight of them.",
    )
    yield Step("Nothing new there. Now the summer.", _read(6), _read(7))
    yield Step("Nor there.", _TEST, _todos(3))
    yield Step(
        "Every month now matches the bank, and the statements are untouched. Salaries with a comma and refunds "
        f"marked `CR` were read as zero, and identical payments were dropped.\n\n**Your turn.**\n\n{_TRY}"
    )
    for month in cycle(range(1, 13)):
        yield Step(
            "I am only a script, so I cannot answer that. I can give you more to compact.", _read(month)
        )
        yield Step(f"That was `{statement(month)}`.\n\n{_TRY}")
